"""The package's layers: each imports only from those below it."""

import ast
from pathlib import Path

import aceformer

LAYERS = (
    "cli",
    "report.terminal",  # it prints the workflows' results
    "stream",
    "api",
    "report.watchlist",  # these three word the results of `risk` and `predict`, for their page too
    "report.risk",
    "report.basis",
    "workflows",
    "report",
    "rl",
    "evaluation",
    "feeds",
    "metatrader",
    "deals",
    "trading",
    "model",
    "features",
    "compute",
    "storage",
    "market",
)
BASE = ("notices", "parallel", "progress", "config", "arguments", "errors", "version")
ROOT = Path(aceformer.__file__).parent


def imports():
    """Each file's path within the package, with each name that it imports, in functions too."""
    for path in ROOT.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path.relative_to(ROOT).with_suffix("").parts, (prefix + alias.name).split(".")


def rank(module):
    """Of a module's layer, from its path within the package."""
    order = ("__main__", "__init__", *LAYERS, *BASE)
    inner = ".".join(module[:2])
    return order.index(inner if inner in order else module[0])


def test_imports_point_down():
    own = [(file, name) for file, name in imports() if name[0] == "aceformer"]
    assert own and [(file, name) for file, name in own if rank(name[1:]) < rank(file)] == []


def test_pyopencl_and_the_libraries_of_prices_each_have_one_home():
    homes = {"pyopencl": ("compute", "opencl"), "yfinance": ("feeds", "yahoo"), "ccxt": ("feeds", "exchanges")}
    assert {(name[0], file[:2]) for file, name in imports() if name[0] in homes} == set(homes.items())
