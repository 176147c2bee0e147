"""The package as a user gets it, from a wheel or from git, outside the checkout. It borrows our dependencies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from platformdirs import user_cache_path

from tests.feeds import redirect
from tests.feeds.services import Listing, Services

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What a wheel is built from, with the changes that are not committed yet."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("aceformer", "kernels"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for words in ("init", "add .", "-c user.name=Test -c user.email=test@localhost commit --message Test"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def yahoo():
    services = Services(pd.Timestamp.now("UTC"))
    earnings = pd.date_range(end=services.now.date() + pd.Timedelta(days=30), periods=9, freq="91D")
    services.listings["AAPL"] = Listing.daily(services.now.date(), 250, earnings=earnings + pd.Timedelta(hours=16))
    yield services
    services.close()


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_ticker_gives_a_sized_trade_and_its_page(origin, repository, yahoo, tmp_path, device):
    site, caches, source = tmp_path / "site", tmp_path / "caches", f"git+{repository.as_uri()}"
    if origin == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository], check=True)
        source = f"{next(tmp_path.glob('*.whl'))}[data]"
    subprocess.run([*PIP, "install", "--no-deps", "--no-compile", "--target", site, source], check=True)

    shutil.copy(redirect.__file__, site / "sitecustomize.py")
    (caches / "aceformer").mkdir(parents=True)
    for kept in user_cache_path("aceformer", appauthor=False).glob("pro*"):  # the probes and programs, but no prices
        (caches / "aceformer" / kept.name).symlink_to(kept)
    # An error in sitecustomize does not stop Python, and the requests would go out. So it is imported again first.
    script = f"""if True:
        import aceformer, runpy, sitecustomize
        assert all(module.__file__.startswith({str(site)!r}) for module in (aceformer, sitecustomize))
        runpy.run_path({str(site / "bin" / "aceformer")!r}, run_name="__main__")"""
    variables = {"PYTHONPATH": str(site), "SERVICES_PORT": str(yahoo.port)}
    done = subprocess.run(
        [sys.executable, "-c", script, "risk", "yahoo:AAPL", "--out", "page.html"],
        cwd=tmp_path,
        env=os.environ | variables | {"XDG_CACHE_HOME": str(caches)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert all(words in done.stdout for words in ("AAPL", "shares", "the pretrained model", "Earnings"))
    assert device.name in done.stderr and "yfinance" not in done.stderr
    assert (caches / "aceformer/prices/yahoo/D1_AAPL.parquet").exists()
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("AAPL", "shares", "Earnings"))
