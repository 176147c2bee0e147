import sys

import pytest

from tests.metatrader.broker import Broker, hourly_rates
from tests.metatrader.standin import StandIn


@pytest.fixture(params=[True, False], ids=["hedging", "netting"])
def hedging(request):
    return request.param


@pytest.fixture
def install(monkeypatch):
    """Gives a function that makes a stand-in the MetaTrader5 package. Prices stand still unless `rates` are given."""

    def installed(rates=None, bar=5, odds=0.0, seed=0, **broker):
        if rates is None:
            rates = hourly_rates(150)
            for name in ("open", "high", "low", "close"):
                rates[name] = 1.2
        package = StandIn(Broker(rates, bar, **broker), odds, seed)
        monkeypatch.setitem(sys.modules, "MetaTrader5", package)
        return package

    monkeypatch.setattr("os.fsync", lambda file: None)  # no test cuts the power, and the disk is slow
    return installed
