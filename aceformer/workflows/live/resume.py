"""Whether a checkpoint may be gone on from: with these options, these bars and this model."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aceformer.config.commands import SHARED
from aceformer.config.model import Learning
from aceformer.errors import AceformerError
from aceformer.market.bars import STOP, Bars
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import BAND
from aceformer.model.model import PRETRAINED, Model
from aceformer.notices import Code, Notice
from aceformer.progress import Progress
from aceformer.report.notices.online import given_as
from aceformer.storage import migrations
from aceformer.trading.account import Account
from aceformer.trading.terms import Terms
from aceformer.workflows.live.checkpoint import RunLog, Saved, layout_of, read_checkpoint
from aceformer.workflows.live.run import Run, with_columns_for, without_new_volume
from aceformer.workflows.live.session import Study
from aceformer.workflows.outputs import FITTED, STATE

MAY_CHANGE = {name for name, each in (SHARED | Learning.declared()).items() if each.may_change} | {"cash_cap"}
SIZES = ("lot_size", "lot_step", "leverage")
KEPT = (*SIZES, "currency", "quote_currency", "cash")  # their defaults may change, and a run keeps what it began with
OTHER_DEVICE = 0.02  # of the band: how far one model's forecasts may differ between devices


def with_kept_cap(given: Terms, out: Path, resume: bool, note: Callable[[Notice], None]) -> Terms:
    """On a broker's account --cash caps the sizes, and holds until another is given."""
    saved = read_checkpoint(out / STATE) if resume and given.costs.cash is None else None
    if not (saved and (cap := saved[0]["stamp"].get("cash_cap"))):
        return given
    note(Notice(Code.CASH_KEPT, cash=cap))
    return given.filled({"cash": cap})


def saved_run(out: Path, study: Study) -> Saved | None:
    """The checkpoint in this folder, if there is one, in today's form."""
    if not (saved := read_checkpoint(out / STATE)):
        return None
    model = study.model
    given: dict[str, Any] = {
        "horizon": model.settings.shape.horizon,
        "digest": model.digest(),
        "last_time": model.last_time.value,
    }
    given["weights"] = model.weights.astype("<f4").tobytes()
    return migrations.online_checkpoint(saved[0], study.symbol, given), saved[1]


def as_started(study: Study, header: dict[str, Any]) -> tuple[Study, dict[str, Any]]:
    """The study with the checkpoint's values for options that are not given now; and its sizes that are unusual."""
    stamp, symbol = header["stamp"], study.symbol
    terms = study.terms.filled({name: stamp.get(name) for name in KEPT if name not in study.from_broker})
    fresh, kept = (each.settled([symbol]).settings() for each in (study.terms, terms))
    differing = {name: kept[name] for name in SIZES if kept[name] != fresh[name]}
    return replace(study, terms=terms), differing


def changed_options(out: Path, study: Study, now: dict[str, Any], header: dict[str, Any]) -> dict[str, list[Any]]:
    """The settings that differ from the checkpoint's, old and new. Those that may not differ are refused."""
    # An option that a release did not have was at its default. It had --point, but kept no note of it.
    then = Terms().settings() | {"point": now["point"], "account": "", "cash_cap": None} | header["stamp"]
    then |= Learning().flat() | then
    unsaid = [name for name in KEPT if study.terms.settings()[name] is None]  # a file's new name may suggest one
    free = [*study.from_broker, *unsaid, *([] if header["live"] else ["account"])]
    changed = [name for name in then if name in now and then[name] != now[name] and name not in free]
    if refused := [_option(name, then[name]) for name in changed if name not in MAY_CHANGE]:
        raise AceformerError(
            f"The run in {out} was started with {', '.join(refused)}. Give the same as then, or another --out."
        )
    return {name.removesuffix("_cap"): [then[name], now[name]] for name in changed}


def resumed(
    study: Study, out: Path, saved: Saved, bars: Bars, account: Account | None, live: bool, progress: Progress
) -> tuple[Run, Bars, list[Notice]]:
    """The run as it was saved, the source's history `bars` at the run's own prices, and what has changed."""
    (header, arrays), first = saved, saved[0]["first"]
    log = RunLog(out / STATE, header)
    past = replace(log.bars(bars.name), events=bars.events, real=bars.real)
    bars = without_new_volume(bars, log).priced_like(past.table)
    if layout_of(with_columns_for(study, bars, levels=STOP in past.table)) != log.layout:
        raise AceformerError(
            f"{bars.name} has other columns, another time frame or another clock than the run in {out}. "
            "Give the same file and reading options as then, or another --out."
        )
    notices = differences(past, bars)
    study = replace(study, model=_own_model(out, study.model, bars).fitted(past, first))
    prices = log.forecasts(study.model, past.part(first))
    log.events()  # damage should show now, not months on in the report
    if header["model_in_doubt"] and len(prices):
        _check_frozen(out, study, past, prices[-1, 1, :, : 1 + len(BAND)])
    run = Run(study, log, past, first, account, live, progress)
    run.load(header, arrays, past, prices[:, 0])
    return run, bars, notices


def differences(past: Bars, bars: Bars) -> list[Notice]:
    """How a file differs from the bars that a run has used. Another instrument's is refused."""
    shared = past.table.index.intersection(bars.table.index)
    if not len(shared):
        return [Notice(Code.PAST_BARS_GONE, name=bars.name, time=str(past.table.index[-1]))]
    then, now = past.table.loc[shared, bars.table.columns], bars.table.loc[shared]
    if (then["close"] != now["close"]).mean() > 0.5 and len(shared) > 1:
        raise AceformerError(
            f"Most closes of {bars.name} differ from those that the run has used: it is another instrument, or its "
            "prices were adjusted. Give the same file as then, or another --out."
        )
    changed = shared[((then != now) & then.notna() & now.notna()).any(axis=1)]
    if not len(changed):
        return []
    return [Notice(Code.PAST_BARS_CHANGED, name=bars.name, time=changed[0].isoformat(), count=len(changed))]


def _own_model(out: Path, given: Model, bars: Bars) -> Model:
    if given.profile:
        return given
    model = replace(Model.load(out / STATE / FITTED), name=given.name)
    if (model.instrument.news is None) != (bars.events is None):
        then = "with" if model.instrument.news else "without"
        raise AceformerError(f"The run in {out} was started {then} --events. Do the same, or give another --out.")
    return model


def _check_frozen(out: Path, study: Study, past: Bars, then: np.ndarray) -> None:
    """Untrained networks share their weights, but only the run's own model gives its last forecast again."""
    returns = Forecaster(study.model, past, study.device).uncorrected(np.array([len(past) - 1]))  # as they were then
    now = past.table["close"].iloc[-1] * np.exp(returns[0, :, : then.shape[1]])
    if np.abs(now - then).max() > OTHER_DEVICE * np.ptp(then):
        raise AceformerError(
            f"The run in {out} was started with another --model. Give the same as then, or another --out."
        )


def _option(name: str, value: Any) -> str:
    name = name.removesuffix("_cap")
    if name == "model":
        return "--pretrained" if value == PRETRAINED else "another --model"
    if name == "policy":
        return "another --policy" if value else "no --policy"
    if name == "account":
        return value or "a simulated account"
    if name == "signal" and (value is None or value.endswith("()")):
        return f"--strategy FILE:{value[:-2]}" if value else "no --signal or --strategy"
    return given_as(name, value)
