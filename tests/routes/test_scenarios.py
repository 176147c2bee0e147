"""One table of stories for both routes: what the market, the broker and a person do, and what must hold afterwards."""

import pytest

from aceformer.errors import AceformerError
from aceformer.report.terminal.live import signal_line
from tests.routes.route import DAY, EQUITY, HOUR, POINT, PRICE, RISK, SPREAD

pytestmark = pytest.mark.slow

SIDES = pytest.mark.parametrize("side", [1, -1], ids=["long", "short"])
ACCOUNTS = pytest.mark.parametrize("hedging", [True, False], ids=["hedging", "netting"])
MARKET_CLOSED, REJECTED, INVALID_STOPS, NO_MONEY, TIMEOUT = 10018, 10006, 10016, 10019, 10012


def opened(route, side=1):
    route.bar(side)
    assert route.position.lots == side / abs(side) * route.signal["lots"]
    assert route.position.stop == route.signal["stop_loss"] > 0
    return route.position


def count(route, words):
    """How often aceformer has said them."""
    return sum(words in line for line in route.warnings)


# A strategy's own levels


@SIDES
def test_own_levels_reach_the_broker_and_size_the_position(route, side):
    route.levels = PRICE + side * 0.003, None
    route.bar(side)
    assert not route.requests and route.signal["reason"] == "wrong_levels"
    route.levels = stop, target = round(PRICE - side * 0.003, 5), round(PRICE + side * 0.005, 5)
    position = opened(route, side)
    assert (position.stop, position.target) == (stop, target) and 0.99 * RISK < route.risk < 1.001 * RISK
    route.levels = float("nan"), 0
    route.bar()
    assert route.position == position


# Gaps


def test_a_lasting_gap_is_real_and_trading_goes_on(route):
    route.bar(open=PRICE / 2)
    route.bar()
    route.restart()
    route.bar()
    assert opened(route).price == pytest.approx(PRICE / 2, abs=0.001) and not route.status["trouble"]


def test_a_stop_goes_back_while_a_bar_is_held_back(route):
    position = opened(route)
    route.tick(PRICE * 1.5, after=HOUR - 60)
    route.bar(open=PRICE)  # the wild close is not borne out
    assert route.signal["timestamp"] == route.now // HOUR * HOUR - 2 * HOUR
    route.set_levels(0, 0)
    route.wait(15)
    assert route.position == position


@SIDES
def test_a_gap_before_the_entry_cuts_the_lots_for_good(route, side):
    route.bar(side, open=PRICE * (1 + 0.012 * side))
    lots = route.position.lots
    assert 0.9 * RISK < route.risk < 1.01 * RISK and abs(lots) < route.signal["lots"] / 2
    route.tick(PRICE)
    route.wait(30)
    route.bar()
    assert route.position.lots == lots


def test_an_entry_that_a_gap_overtook_is_no_stop_out(route):
    route.bar(1, open=PRICE * 0.992)
    assert route.signal["action"] == "open" and not route.positions
    opened(route)


def test_an_entry_that_was_refused_is_no_stop_out(route):
    route.answer(NO_MONEY)
    route.bar(1)
    route.answer(0)
    opened(route)


@pytest.mark.parametrize("bars_held", [0, 1])
def test_a_stop_out_is_followed_by_a_rest(route, bars_held):
    stop = opened(route).stop
    for _ in range(bars_held):
        route.bar()
    route.tick(stop - POINT)
    route.bar()
    assert not route.positions and route.signal["reason"] == "resting"


# The size


@pytest.mark.parametrize(("cash", "share"), [(5000, 0.05), (10 * EQUITY, 1)])
def test_the_size_is_on_the_smaller_of_cash_and_equity(build, cash, share):
    route = build()
    route.costs["cash"] = cash
    route.start()
    opened(route)
    assert 0.9 * share * RISK < route.risk < 1.01 * share * RISK and route.signal["equity"] == EQUITY


def test_a_resumed_run_keeps_its_cash_until_another_is_given(build):
    route = build()
    route.costs["cash"] = 5000
    route.start()
    for cash, side, share in [(None, 1, 0.05), (20_000, -1, 0.2), (None, 1, 0.2)]:
        route.costs["cash"] = cash
        route.restart()
        opened(route, side)
        assert 0.9 * share * RISK < route.risk < 1.01 * share * RISK
    assert count(route, "became") == count(route, "--cash 5000 became --cash 20000") == 1
    assert sum(note.startswith("The run keeps --cash") for note in route.notes) == 2


def test_the_equity_at_which_a_run_began_is_no_cap(route):
    opened(route)
    route.tick(PRICE * 1.03, after=HOUR // 2)
    route.bar(0)
    route.bar()
    route.restart()
    opened(route)
    assert route.signal["equity"] > 1.05 * EQUITY and not count(route, "--cash")
    assert route.risk * EQUITY == pytest.approx(RISK * route.signal["equity"], rel=0.02)


@pytest.mark.parametrize(("limit", "value"), [("daily_loss", 0.005), ("min_equity", 4975)])
def test_the_loss_limits_are_those_of_an_account_of_that_cash(build, limit, value):
    route = build()
    route.costs["cash"], route.policy[limit] = 5000, value
    route.start()
    stop = opened(route).stop
    route.bar(open=PRICE + 0.3 * (stop - PRICE))  # it has lost some 15 of the 25 that it may
    route.restart()
    assert route.positions
    route.bar(open=PRICE + 0.7 * (stop - PRICE))
    assert not route.positions and route.signal["reason"] == limit


@pytest.mark.parametrize("symbol", ["EURUSD", "GBPUSD"])
def test_leverage_caps_the_whole_account(build, symbol):
    route = build()
    route.policy["leverage"] = 2
    route.start()
    route.open_by_hand(-1, symbol=symbol)
    route.bar(1)
    assert route.signal["lots"] == route.positions[-1].lots == 0.66  # 200,000 at 1.2, less their lot
    route.bar(0)
    route.open_by_hand(0.7, symbol=symbol)
    route.bar(1)
    assert (route.signal["action"], route.signal["reason"]) == ("wait", "leverage")


def test_a_reversal_is_not_cut_by_the_run_s_own_position(build):
    route = build()
    route.policy["leverage"] = 1
    route.start()
    assert opened(route).lots == 0.83 == -opened(route, -1).lots


def test_real_money_needs_a_leverage(build):
    route = build()
    route.use_real_money()
    route.bar()
    del route.policy["leverage"]
    with pytest.raises(AceformerError, match="give --leverage"):
        route.start()
    route.policy["leverage"] = 5
    route.start()
    opened(route)


def test_a_demo_account_needs_none_and_sizes_are_told_with_their_unit(build):
    route = build()
    del route.policy["leverage"]
    route.start()
    size = f"{opened(route).lots:.2f} lots of 100,000 EUR"
    assert f"open long {size}, stop" in signal_line(route.signals[-1]) and f"long {size}," in repr(route.signals[-1])
    route.bar()
    assert sum(note.startswith(f"Bought {size} at 1.2001 (open)") for note in route.notes) == 1


# The spread


@SIDES
def test_an_entry_waits_for_an_ordinary_spread_and_is_not_planned_on_the_wide_one(route, side):
    route.bar(side, spread=300, seconds=60)
    assert not route.requests and count(route, "spread")
    route.wait(15)
    assert abs(route.position.lots) == route.signal["lots"] and 0.95 * RISK < route.risk < 1.01 * RISK


def test_nothing_opens_if_the_spread_stays_wide_and_a_close_does_not_wait(route):
    opened(route)
    route.bar(-1, spread=300)
    assert not route.positions
    route.wait(1200, every=60, spread=300)
    route.wait(60)
    assert not route.positions and count(route, "spread")
    opened(route, -1)


def test_a_daily_entry_outlasts_the_rollover(build):
    route = build(DAY)
    route.start()
    route.bar(1, spread=10 * SPREAD)
    route.wait(HOUR + 600, every=300, spread=10 * SPREAD)
    assert not route.requests
    route.wait(15)
    assert route.position.price == pytest.approx(PRICE + SPREAD * POINT)


# Levels that a person changes


@SIDES
def test_a_tightened_stop_stays(route, side):
    tighter = round(opened(route, side).stop + side * 100 * POINT, 5)
    route.set_levels(tighter, 0)
    route.wait(30)
    assert "tighter" in route.status["notice"]
    route.bar()
    assert count(route, "tighter") == 1
    route.restart()
    assert route.position.stop == tighter and len(route.requests) == 1
    route.set_levels(0, 0)
    route.wait(15)
    assert route.position.stop == tighter


@SIDES
def test_a_loosened_stop_goes_back_though_a_bar_closes_on_it(route, side):
    position = opened(route, side)
    route.set_levels(position.stop - side * 100 * POINT, 0)
    route.bar()
    assert route.position == position and route.signal["stop_loss"] == position.stop


@pytest.mark.parametrize("target_odds", [None, 0.05])
def test_a_nearer_take_profit_stays(build, target_odds):
    route = build()
    route.policy["target_odds"] = target_odds
    route.start()
    position = opened(route)
    route.set_levels(position.stop, 1.201)
    route.wait(30)
    route.bar()
    route.set_levels(0, 1.201)
    route.wait(15)
    assert route.position == position._replace(target=1.201) and count(route, "take-profit") == 1


@ACCOUNTS
def test_an_addition_keeps_the_levels_that_a_person_set(build, hedging):
    route = build(hedging=hedging)
    route.start()
    half = opened(route, 0.5)
    levels = round(half.stop + 50 * POINT, 5), 1.21
    route.set_levels(*levels)
    route.bar(1)
    assert sum(each.lots for each in route.positions) > 1.5 * half.lots
    assert {each[-2:] for each in route.positions} == {levels}


# Keeping the stop up


def test_a_stop_goes_back_after_a_restart(route):
    position = opened(route)
    route.kill()
    route.set_levels(0, 0)
    route.bar()
    route.bar()
    route.restart()
    assert route.position == position


def test_a_position_is_closed_if_the_price_passed_its_missing_stop(route):
    stop = opened(route).stop
    route.set_levels(0, 0)
    route.tick(stop - 20 * POINT)
    route.wait(15)
    assert not route.positions


def test_levels_that_are_lost_overnight_go_back_when_the_session_opens(build):
    route = build()
    route.policy["target_odds"] = 0.05
    route.start()
    position = opened(route)
    route.lose_levels_overnight()
    route.set_session(1800)
    route.tick(after=DAY - route.now % DAY)
    route.wait(1770, every=30)
    assert route.position == position._replace(stop=0, target=0)
    route.wait(60)
    assert route.position == position


def night_passes(route, opens):
    """The levels are cleared at midnight, and quotes come while the market is closed. It has `opens` seconds to go."""
    route.lose_levels_overnight()
    route.set_session(opens)
    route.tick(after=DAY - route.now % DAY)


@pytest.mark.parametrize("opens", [2240, pytest.param(2 * HOUR + 300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("passed", [False, True], ids=["stop", "close"])
def test_a_position_is_protected_within_a_minute_of_an_opening_at_any_time(route, opens, passed):
    position = opened(route)
    night_passes(route, opens)
    route.tick(position.stop - 50 * POINT if passed else None, after=0)
    route.wait(opens - 1, every=60)
    assert route.position.stop == 0
    route.wait(80, every=20)
    assert route.positions == ([] if passed else [position])


def test_prices_after_a_silence_are_taken_for_an_opening(route):
    position = opened(route)
    night_passes(route, 8 * HOUR + 120)
    route.wait(7 * HOUR, every=150)
    route.tick(after=HOUR)
    route.wait(120, every=20)
    assert route.position == position


def test_a_person_s_take_profit_outlasts_the_night_and_a_restart_and_can_be_taken_off(route):
    position = opened(route)
    route.set_levels(position.stop, 1.21)
    route.wait(30)
    night_passes(route, 600)
    route.restart()
    route.wait(420, every=30)
    assert route.position == position._replace(target=1.21)
    route.set_levels(position.stop, 0)
    route.wait(30)
    assert route.position == position


def test_levels_that_a_person_set_within_the_bar_outlast_a_kill_and_the_night(route):
    position = opened(route)
    tighter = round(position.stop + 150 * POINT, 5)
    route.set_levels(tighter, 1.21)
    route.wait(60)
    route.kill()
    night_passes(route, 600)
    route.restart()
    route.wait(600, every=30)
    assert route.position == position._replace(stop=tighter, target=1.21)


@pytest.mark.parametrize("code", [MARKET_CLOSED, 10017, 10021, 10026, 10027, 10031])
def test_a_broker_that_takes_no_requests_costs_no_position(route, code):
    position = opened(route)
    route.answer(code)
    route.set_levels(0, 0)
    route.wait(1800, every=30)
    route.answer(0)
    route.wait(330, every=30)
    assert route.position == position and "close" not in {request.kind for request in route.requests}


def test_a_stop_goes_back_as_soon_as_algo_trading_is_on_again(route):
    position = opened(route)
    route.set_algo_trading(False)
    route.set_levels(0, 0)
    route.wait(1800, every=60)
    route.set_algo_trading(True)
    route.wait(15)
    assert route.position == position and len(route.requests) == 2
    assert any("Algo Trading" in line for line in route.said)


def test_a_position_whose_stop_is_refused_is_to_close(route):
    opened(route)
    route.answer(INVALID_STOPS)
    route.set_levels(0, 0)
    route.wait(120)
    assert [request.kind for request in route.requests[1:5]] == ["levels"] * 3 + ["close"]


def test_a_stop_goes_back_while_a_close_is_refused(route):
    position = opened(route)
    route.answer(REJECTED)
    route.bar(0)
    route.set_levels(0, 0)
    route.wait(15)
    assert route.position.ticket == position.ticket and "levels" in {request.kind for request in route.requests}


def test_refused_entries_do_not_hold_up_a_stop(route):
    position = opened(route, 0.5)
    route.answer(NO_MONEY)
    route.bar(1)
    route.wait(840, every=20)
    route.answer(0)
    route.set_levels(0, 0)
    route.wait(5)
    assert route.positions[0] == position


# Requests


@pytest.mark.parametrize(
    "code", [REJECTED, *(pytest.param(code, marks=pytest.mark.slow) for code in (10004, 10018, TIMEOUT))]
)
@pytest.mark.parametrize("wanted", ["exit", pytest.param("entry", marks=pytest.mark.slow)])
def test_a_day_of_refusals_has_250_requests_at_most(route, wanted, code):
    if wanted == "exit":
        opened(route)
        route.set_levels(0, 0)
    route.answer(code)
    route.side, start = -1, route.now
    route.wait(120, every=2)
    route.wait(900, every=30)
    while route.now < start + DAY:
        route.wait(DAY // 4, every=150)
        route.restart(0)
    assert 20 < sum(start <= request.time < start + DAY for request in route.requests) <= 250
    route.answer(0)
    route.wait(900, every=60)
    assert all(position.stop for position in route.positions)


def test_so_has_a_day_on_which_the_refusals_change(route):
    opened(route)
    route.set_levels(0, 0)
    route.side, start = -1, route.now
    for code in [MARKET_CLOSED, REJECTED] * 6:
        route.answer(code)
        route.wait(2 * HOUR, every=60)
    assert 100 < sum(start <= request.time < start + DAY for request in route.requests) <= 250


# Whose position it is


@ACCOUNTS
def test_a_new_run_leaves_the_position_of_an_earlier_one_alone(build, hedging):
    route = build(hedging=hedging)
    route.start()
    position = opened(route)
    route.kill()
    route.bar(0)
    route.change_out()
    route.restart()
    for side in (0, -1, 1):
        route.bar(side)
    assert route.position == position and len(route.requests) == 1 and "did not open" in route.status["trouble"]
    route.tick(position.stop - POINT)
    opened(route)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("restarted", [False, True], ids=["running", "restarted"])
def test_so_does_one_that_starts_within_the_bar_of_that_entry(route, side, restarted):
    position = opened(route)
    route.kill()
    route.change_out()
    route.side = side
    (route.restart if restarted else route.start)()
    for side in (None, 0):
        route.bar(side)
    assert route.position == position and len(route.requests) == 1 and "did not open" in route.status["trouble"]


def test_the_stop_out_of_such_a_position_is_not_the_new_run_s(route):
    stop = opened(route).stop
    route.kill()
    route.change_out()
    route.notes.clear()
    route.start()
    route.tick(stop - POINT)
    route.bar(0)
    assert not any(note.startswith(("Bought", "Sold")) for note in route.notes)
    opened(route)


def test_a_position_that_only_bears_the_magic_number_is_left_alone(route):
    own = opened(route)
    route.open_by_hand(0.3, route.magic)
    theirs = route.positions[1]
    route.bar()
    assert route.positions == [own, theirs]
    route.bar(-1)
    assert route.positions == [theirs] and "did not open" in route.status["trouble"]


def test_a_run_knows_its_position_after_a_kill(route):
    opened(route)
    route.restart()
    route.bar(0)
    assert not route.positions
