"""The operations that kernels/ offers, read from their signatures."""

import re
from functools import cache

from aceformer.compute.opencl.runtime import KERNELS

FILES = (  # in the order of the program, where "mixed" ones are for NVIDIA's devices alone
    "common random rows transfer activation product product_{product} linear add layer_norm max_pool shift experts "
    "{attention} relative_bias loss mixed_strips mixed_dense mixed_residual mixed_heads "
    "mixed_attention tape adamw mixed_weights"
)
SHORT_FILES = ("transfer", "add", "shift", "loss", "mixed")  # whose operations compile quickly
TENSOR_KINDS = ("In", "Out", "Sum")
WORDS = 20  # int4 in an instruction

Signature = dict[str, str]  # each parameter's type, such as In, float or const int


def files(product: str) -> list[str]:
    attention = "selection attention_cpu" if product == "cpu" else "queries selection attention"
    names = FILES.format(product=product, attention=attention).split()
    return [f"{name}.cl" for name in names if product == "nvidia" or not name.startswith("mixed")]


@cache
def signatures(product: str | None = None, among: str | tuple[str, ...] = "") -> dict[str, Signature]:
    """Those of one kind of device, or of all, in the files whose names begin so."""
    names = files(product) if product else files("nvidia") + files("cpu")
    source = "".join((KERNELS / file).read_text(encoding="utf-8") for file in names if file.startswith(among))
    return {
        name: {words[-1]: " ".join(words[:-1]) for words in map(str.split, parameters.split(","))}
        for name, parameters in re.findall(r"^OPERATION (\w+)\(Team \*team,([^)]*)\)", source, re.MULTILINE)
    }
