"""The stand-in refuses what a terminal does. Otherwise the tests that run against it would show nothing."""

from datetime import datetime

import pytest

from tests.metatrader.broker import SYMBOL
from tests.metatrader.definitions import C

BUY = {"action": C.TRADE_ACTION_DEAL, "symbol": SYMBOL, "type": C.ORDER_TYPE_BUY, "volume": 1.0, "price": 1.2001}
BUY |= {"type_filling": C.ORDER_FILLING_IOC}
SELL = BUY | {"type": C.ORDER_TYPE_SELL, "price": 1.2}


@pytest.fixture
def package(install, hedging):
    package = install(hedging=hedging)
    assert package.account_info() is None and package.last_error()[0] == C.RES_E_INTERNAL_FAIL_CONNECT
    assert package.initialize() and package.symbol_info(SYMBOL) is None and package.symbol_select(SYMBOL)
    return package


def test_a_wrong_call_gives_none(package):
    assert package.positions_get(symbol=SYMBOL) == ()
    assert package.copy_rates_from_pos(SYMBOL, C.TIMEFRAME_H1, 0, 2)["time"][-1] == package.broker.time  # still forming
    assert package.copy_rates_from_pos(SYMBOL, 60, 0, 2) is None
    assert package.copy_rates_from_pos(SYMBOL, C.TIMEFRAME_H1, 0, package.maxbars) is None
    assert package.history_deals_get(datetime(2021, 1, 1), datetime(2022, 1, 1)) is None
    assert package.order_send(BUY | {"comment": "x" * 30}) is None and package.order_send(BUY | {"volume": 1}) is None


def test_a_wrong_request_gets_its_code(package):
    assert package.order_check(BUY | {"sl": 1.19995}).retcode == 0
    for wrong, code in [
        ({"type_filling": package.broker.symbol.filling_mode}, C.INVALID_FILL),
        ({"sl": 1.19996}, C.INVALID_STOPS),  # far enough from the ask, but not from the bid
        ({"sl": 1.190005}, C.INVALID_STOPS),
        ({"volume": 0.015}, C.INVALID_VOLUME),
        ({"volume": 101.0}, C.INVALID_VOLUME),
        ({"volume": 100.0}, C.NO_MONEY),
        ({"price": 1.2}, C.REQUOTE),
        ({"position": 7}, C.POSITION_CLOSED),
    ]:
        assert package.order_send(BUY | wrong).retcode == code
    assert not package.broker.deals


def test_a_sale_without_the_ticket_closes_only_on_a_netting_account(package, hedging):
    assert package.order_send(BUY).retcode == package.order_send(SELL).retcode == C.DONE
    assert len(package.positions_get(symbol=SYMBOL)) == 2 * hedging


def test_a_timeout_leaves_open_whether_the_order_was_filled(package):
    package.script = ["lost", "unanswered"]
    for positions in (0, 1):
        assert package.order_send(BUY).retcode == C.TIMEOUT and len(package.positions_get(symbol=SYMBOL)) == positions
