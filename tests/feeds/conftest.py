import time

import pandas as pd
import pytest

from aceformer.feeds import cache
from aceformer.workflows.request import Request
from tests.feeds.redirect import redirect
from tests.feeds.services import Services

NOW = pd.Timestamp("2026-03-18 22:00", tz="UTC")  # a Wednesday, after New York's close


@pytest.fixture
def prices_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache" / "prices"


@pytest.fixture
def services(monkeypatch, tmp_path, prices_folder):
    """Yahoo and Binance. Their `now` is the program's too."""
    import yfinance

    served = Services(NOW)
    redirect(lambda: served.port, monkeypatch.setattr, monkeypatch.setenv)
    monkeypatch.setattr(time, "time_ns", lambda: served.now.value)
    yfinance.set_tz_cache_location(str(tmp_path / "yfinance"))
    yfinance.data.YfData.cache_get.cache_clear()
    yield served
    served.close()


@pytest.fixture
def read():
    """Gives the instruments that a command would work on."""
    return lambda data, command="risk", model=None, **options: Request.of(command, data, **options).read(model)


@pytest.fixture
def stored(prices_folder):
    """Gives the bytes of each file in the cache."""
    return lambda: {file: file.read_bytes() for file in prices_folder.rglob("*") if file.is_file()}
