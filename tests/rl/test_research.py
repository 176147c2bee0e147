"""From bars and deals to experience, and from that to a policy."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import aceformer
from aceformer import AceformerError, Costs, Policy
from aceformer.cli.app import run
from aceformer.market.read.bars import bars_from_frame
from aceformer.report.notices import say
from aceformer.rl.experience import Experience
from aceformer.rl.rewards import outcomes
from aceformer.trading.strategy import EXITS, FLAT, fixed_plans
from aceformer.trading.terms import Terms
from aceformer.workflows.instruments import Instruments
from aceformer.workflows.learned import planned_backtest
from aceformer.workflows.train_policy import reward_miss
from tests.model.series import ticking
from tests.model.test_format1 import KEPT as FORMAT_1
from tests.report.browsing import DESKTOP, PHONE, browser, opened, unfold  # noqa: F401
from tests.rl.markets import SMALL, autoregressive, deals_of, hourly
from tests.rl.released import FILES

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore::UserWarning")]
MODEL = FILES / "format1/model.safetensors"  # it has seen 400 bars
BARS = hourly(1500, 0)
COSTS = Costs(fee=1e-4, commission=0.002, slippage=0.003, swap_long=0.02, swap_short=-0.01, rollover_spread=3)


@pytest.fixture(scope="module")
def experience(device):
    return aceformer.research(BARS, MODEL, costs=COSTS, passes=2)


def test_it_stores_losing_passes_over_training_bars_that_the_model_has_not_seen(experience, tmp_path):
    assert experience.states.time.tolist() == BARS.index[400:1200].tolist()
    passes = experience.passes.groupby("pass")
    assert (passes.reward.sum() < 0).any() and experience.passes.side.nunique() == 3
    np.testing.assert_allclose(passes.equity.diff().dropna(), passes.reward.shift().dropna(), atol=1e-6)
    experience.write(tmp_path)
    assert_frame_equal(Experience.load(tmp_path).passes, experience.passes)
    assert_frame_equal(pd.read_parquet(tmp_path / "states.parquet"), experience.states)


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "twin"), [(7500, False), (6100, True)])
def test_a_policy_learns_on_a_format_1_model(stop, twin, tmp_path):
    bars, model = ticking(14_000, 0)[stop - 1600 : stop], FORMAT_1 / "ticks.safetensors"
    assert aceformer.research(bars, model, passes=1, out=tmp_path).forecaster.is_twin == twin
    learned = aceformer.train_policy(bars, tmp_path, model=model, keep=True)
    learned.save(tmp_path / "policy")
    policy = Policy(learned=tmp_path / "policy")
    assert aceformer.test(bars, model, policy=policy).summary["settings"]["policy"]


def test_the_computed_rewards_are_the_brokers(experience):
    tables = experience.tables()
    assert reward_miss(experience, tables) < 0.005
    assert reward_miss(experience, {name: own.assign(fee=0.0) for name, own in tables.items()}) > 0.1


@pytest.mark.usefixtures("uncorrected")  # with which no open lies past a level, so that every entry is filled
@pytest.mark.parametrize("side", [1, -1])
def test_what_an_exit_adds_is_what_the_broker_pays_for_it(side):
    """A position opens every five bars, and is held for the horizon's three."""
    tables = aceformer.research(BARS, MODEL, passes=1).tables()
    table, instruments = tables["data"], Instruments({"data": bars_from_frame(BARS)}, Terms())
    shares, places = FLAT + 2 * side * (np.arange(len(table)) % 5 < 3), np.arange(0, len(table) - 5, 5)
    results = []
    for exits in range(len(EXITS)):
        book = planned_backtest(instruments, tables, 3, {"data": fixed_plans(table.index, shares, exits)}).books["data"]
        trades = pd.DataFrame(book.trades).set_index("entry_time").loc[table.index[places + 1].asi8]
        early = trades.exit_time < table.index[places + 4].asi8
        results.append((side * trades.exit_price - early * table["spread"].to_numpy()[places + 1]).to_numpy())
        assert early.any() and not early.all()
    gains = outcomes(table, 3)[2].reshape(2, len(EXITS), -1)[int(side < 0)][:, places]
    np.testing.assert_allclose(gains * table["unit"].to_numpy()[places], results - results[0], atol=1e-9)


@pytest.mark.slow
def test_later_bars_and_deals_change_no_earlier_state_or_action():
    sides, cut = np.sign(BARS["close"].diff(5)).fillna(0).astype(int).to_numpy(), BARS.index[900]
    altered = BARS.copy()
    altered.loc[cut:] = hourly(1500, 1)[cut:] * BARS["open"][cut] / hourly(1500, 1)["open"][cut]
    turned = np.where(BARS.index < cut, sides, -sides)
    one, other = (
        aceformer.research(data, MODEL, passes=1, deals=deals_of(own, data))
        for data, own in ((BARS, sides), (altered, turned))
    )
    assert_frame_equal(*(own.states[own.states.time < cut] for own in (one, other)), check_exact=True)
    known = [own.passes[own.passes.time < cut].drop(columns="reward").reset_index(drop=True) for own in (one, other)]
    assert_frame_equal(*known, check_exact=True)
    assert known[0].query("`pass` == 'deals'").side.tolist() == sides[400:900].tolist()
    assert not one.passes.equals(other.passes)


def test_costs_in_the_wrong_unit_draw_a_warning(experience):
    wrong = aceformer.research(BARS, MODEL, costs=Costs(commission=3.5), passes=1)
    assert "Check the units" in " ".join(map(say, wrong.notices)) and "Check the units" not in " ".join(
        map(say, experience.notices)
    )


@pytest.mark.slow
def test_early_deals_are_explored_and_those_out_of_reach_are_counted():
    data = autoregressive(5000, 1, memory=0.6)
    sides = np.where(np.arange(len(data)) % 20 < 10, 1, -1) * (data.index >= data.index[300])
    experience = aceformer.research(data, pretrained=True, deals=deals_of(sides, data), passes=1)
    assert experience.passes.query("`pass` == 'deals'").time.tolist() == data.index[500:4000].tolist()
    early, late = (warning for warning in map(say, experience.notices) if "cannot lean" in warning)
    assert "200 of the" in early and "earlier bars" in early and "later --until" in late
    with pytest.warns(UserWarning, match="validated without costs"):
        assert aceformer.train_policy(data, experience, keep=True).validation["symbols"] == ["data"]


@pytest.mark.slow
def test_neither_held_out_nor_validation_bars_reach_the_weights():
    data, weights = autoregressive(3000, 1, memory=0.6), []
    for cut in (3000, 1900, 1500):  # validation begins at bar 1,900
        altered = pd.concat([data[:cut], autoregressive(3000, 2)[cut:]])
        altered[cut:] *= data["close"].iloc[cut - 1] / altered["open"].iloc[cut % 3000]
        policy = aceformer.train_policy(altered, aceformer.research(altered, MODEL, passes=1))
        weights.append(np.concatenate(list(policy.weights.networks.values())))
    assert np.array_equal(weights[0], weights[1]) and not np.array_equal(weights[0], weights[2])


@pytest.mark.slow
def test_a_model_that_saw_the_bars_is_replaced_by_an_earlier_twin():
    data = autoregressive(2000, 1)
    experience = aceformer.research(data, aceformer.train(data, **SMALL | {"epochs": 1}), passes=1)
    assert experience.forecaster.is_twin and experience.forecaster.frozen.last_time < experience.states.time.min()


@pytest.mark.parametrize(
    ("data", "options", "problem"),
    [
        (BARS * 1.01, {}, "does not hold the bars"),
        (BARS, {"lean": 0.5}, "--lean needs deals"),
        (BARS, {"lean": 2}, "lean"),
        (BARS, {"pretrained": True}, "belongs to another --model"),
        (BARS, {"config": {"fee": 0.5}}, "collected with another --fee"),
    ],
)
def test_training_refuses_what_does_not_fit_the_experience(data, options, problem, experience):
    with pytest.raises(AceformerError, match=problem):
        aceformer.train_policy(data, experience, **options)


@pytest.mark.slow
def test_the_commands_learn_on_two_symbols_and_report_beside_the_rule(tmp_path, monkeypatch, capsys, browser):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("AB"):
        autoregressive(2400, seed, memory=0.6).to_csv(f"{name}.csv")
    given = "A.csv B.csv --pretrained --fee 0.0002"
    assert run(f"research {given} --holdout 0.4".split()) == 0 and "of 2 symbols" in capsys.readouterr().out
    assert run(["train-policy", "A.csv", "B.csv"]) == 0 and "so it is kept" in " ".join(capsys.readouterr().out.split())
    assert run(["train-policy", "A.csv", "B.csv", "--policy", "A.csv"]) == 2
    for command in ("test", "study-online", "walk-forward --portfolio --folds 2"):
        assert run(f"{command} {given} --policy policy.safetensors --verbose --out {command.split()[0]}".split()) == 0
        printed = capsys.readouterr().out
        assert "Learned policy: Here it made" in printed and "IN-SAMPLE" not in printed
        for screen in (DESKTOP, PHONE):
            with opened(browser, tmp_path / command.split()[0] / "report.html", **screen) as page:
                drawn = unfold(page)
                assert all(drawn[f"policy-by_{way}"] for way in ("forecast", "hour", "cost"))


@pytest.mark.slow
def test_in_a_walk_forward_later_bars_change_no_earlier_order():
    data = autoregressive(3000, 3, memory=0.6)
    policy = aceformer.train_policy(data, aceformer.research(data, pretrained=True, holdout=0.5, passes=1))
    cut, altered = data.index[2400], data.copy()
    altered.loc[cut:] = data[cut:].to_numpy()[::-1] * data["open"][cut] / data["open"].iloc[-1]
    one, other = (
        aceformer.walk_forward(own, pretrained=True, folds=3, policy=Policy(learned=policy)) for own in (data, altered)
    )
    assert_frame_equal(*(own.orders[own.orders.time < cut] for own in (one, other)))
    assert (one.orders.time > data.index[2100]).sum() > 50 and not one.orders.equals(other.orders)
