"""The commands, as functions. The command line calls them, and `aceformer` itself exports them.

Each takes its command's options as keywords, or as `costs`, `policy`, `reading` and `config`: see `Request.of`.
Each imports its workflow when it is called, so that a quick command loads nothing that it does not need.
"""

import inspect as introspection
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import pandas as pd

from aceformer.arguments import check_arguments
from aceformer.compute.device import DeviceReport, survey
from aceformer.config.commands import COMMANDS, PRINTING, Comparing
from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError
from aceformer.model.model import Model
from aceformer.storage.files import write_atomically
from aceformer.workflows.console import Console
from aceformer.workflows.outputs import is_page
from aceformer.workflows.request import Data, ManyData, Request

if TYPE_CHECKING:
    from aceformer.rl.experience import Experience
    from aceformer.rl.learned import LearnedPolicy
    from aceformer.workflows.compare import Run
    from aceformer.workflows.deals import DealsReview
    from aceformer.workflows.denoise import Denoised
    from aceformer.workflows.inspect import Inspected
    from aceformer.workflows.live.signals import Signal
    from aceformer.workflows.result import Assessment, Comparison, WalkForward

AnyModel: TypeAlias = Model | Path | str | None  # or its file; None for the pretrained one
Function = TypeVar("Function", bound=Callable[..., Any])


def command(function: Function) -> Function:
    """Show the command's options in place of `**options`, for `help` and for notebooks."""
    signature = introspection.signature(function)
    *own, _ = signature.parameters.values()
    options = COMMANDS[function.__name__.replace("_", "-")].options
    defaults = {name: each.default for name, each in options.items() if name not in (*signature.parameters, *PRINTING)}
    keywords = defaults | dict.fromkeys(("costs", "policy", "reading", "config"))
    shown = [introspection.Parameter(name, own[0].KEYWORD_ONLY, default=value) for name, value in keywords.items()]
    function.__signature__ = signature.replace(parameters=own + shown)  # type: ignore[attr-defined]
    return function


@command
def train(data: ManyData, **options: Any) -> Model:
    """Train a model on the earlier bars of one instrument, or of many.

    It takes the bars up to `until`, or all but the last share `holdout` (0.2). Several instruments give one general
    model. Training starts from the pretrained model, or from `base`, where the shape and the dates allow.
    """
    from aceformer.workflows.train import run

    request = Request.of("train", data, **options)
    result = run(request)
    request.console.show(result, [*result.model.notices, *result.notices])
    return result.model


@command
def test(data: ManyData, model: AnyModel = None, **options: Any) -> "Assessment":
    """Backtest a model or your own signal, on one symbol or a portfolio.

    The weights are frozen, and the test starts at the bar after the model's last. Warnings are in the `summary`.
    """
    from aceformer.workflows.test import run

    request = Request.of("test", data, model=model, **options)
    result = run(request)
    request.console.show(result)
    return result


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it from the test files that import it


@command
def study_online(data: ManyData, model: AnyModel = None, **options: Any) -> "Assessment | None":
    """Forecast, trade and learn bar by bar, on history or a live file.

    It is as `test`, but the model learns from each bar once its outcome is known. The result's `model` is the new one;
    of several symbols it has `models` instead. With `out` the run keeps a checkpoint there, and can `follow` a file.
    """
    from aceformer.workflows.live.command import run

    request = Request.of("study-online", data, model=model, **options)
    result = run(request)
    request.console.show(result)
    return result.result


@command
def live(
    symbol: str,
    model: AnyModel = None,
    *,
    on_signal: Callable[["Signal"], Any] = lambda signal: None,
    stop: Callable[[], bool] = lambda: False,
    **options: Any,
) -> "Assessment | None":
    """Forecast, trade and learn on a running MetaTrader 5 terminal.

    It runs until `stop`, which is asked at each poll, says so. The trades are on paper without `trade`. The broker's
    terms replace those in `costs`. It needs `out`. The result is None if no bar has been forecast.
    """
    from aceformer.workflows.live.metatrader import run

    if not (callable(on_signal) and callable(stop)):
        raise AceformerError("`on_signal` and `stop` must be functions. Give those, or leave them out.")
    request = Request.of("live", model=model, **{"console": Console(stop, on_signal), **options})
    outcome = run(request, symbol)
    request.console.show(outcome)
    return outcome.result


@command
def predict(data: ManyData, model: AnyModel = None, **options: Any) -> pd.DataFrame:
    """Forecast the bars after the last, of one symbol or many.

    The table has a row for each symbol and step, with the columns of forecasts.csv. With `start` or `end` it has them
    for every bar of that period, as `test` forecasts it. With `paths` it is that of `simulate`. An `out` that ends
    in .html gets a page with each symbol's chart.
    """
    from aceformer.workflows.predict import run

    request = Request.of("predict", data, model=model, **options)
    result = run(request)
    if request.out and is_page(request.out):
        from aceformer.report.watchlist import render_predictions

        write_atomically(request.out, render_predictions(result))
    request.console.show(result, result.notices)
    return result.table()


def simulate(data: ManyData, model: AnyModel = None, *, paths: int = 1000, **options: Any) -> pd.DataFrame:
    """Simulated bars after the last, which agree with the forecast. It takes the options of `predict`.

    The table has a row for each symbol, path and step. The symbols' paths of one number happen together.
    """
    check_arguments(simulate, {"paths": paths})
    return predict(data, model, paths=paths, **options)


@command
def risk(data: ManyData, model: AnyModel = None, **options: Any) -> pd.DataFrame:
    """Size a trade, give its odds, or the risk of open positions.

    The table has a row for each symbol and side. `side`, `entry`, `stop` and `target` are those of your own trade: a
    level is a price, or a distance such as "25pips" or "1.5%". With `positions`, a DataFrame, a file or "mt5", it has a
    row for each position and for that trade, and a last one, `account`, for all together.

    With `out`, a page with each symbol's chart is written to that .html file.
    """
    from aceformer.workflows.risk.command import run

    request = Request.of("risk", data, model=model, **options)
    result = run(request)
    if request.out:
        from aceformer.report.watchlist import render_risks

        write_atomically(request.out, render_risks(result))
    request.console.show(result, result.notices)
    return result.table()


@command
def walk_forward(data: ManyData, **options: Any) -> "WalkForward":
    """Retrain and test over folds, seeds and symbols.

    With `out`, finished jobs are kept there for `resume`, and the results are written there. A job that fails draws a
    warning and is listed in the result's `summary["failures"]`.
    """
    from aceformer.workflows.walk_forward.command import run

    request = Request.of("walk-forward", data, **options)
    result, failures = run(request)
    request.console.show(result, failures)
    return result


@command
def research(data: ManyData, model: AnyModel = None, **options: Any) -> "Experience | None":
    """Collect trading experience for a policy, and review your own deals.

    It takes the bars up to `until`, or all but the last share `holdout` (0.2). `deals` is an account history, or a
    table like that of `read_deals`. With `out`, the experience is written there.
    """
    from aceformer.workflows.research import run

    request = Request.of("research", data, model=model, **options)
    result = run(request)
    request.console.show(result, result.experience.notices if result.experience else ())
    return result.experience


def review_deals(data: ManyData, deals: Data, model: AnyModel = None, **options: Any) -> "DealsReview":
    """What each position of an account history risked, and what its entry would have made with our stop and size.

    It takes the options of `research`. Warnings are in the result's `summary`.
    """
    from aceformer.workflows.deals import history_of, run

    check_arguments(history_of, {"deals": deals})
    return run(Request.of("research", data, model=model, deals=deals, **options))


@command
def train_policy(
    data: ManyData, experience: "Experience | Path | str | None" = None, **options: Any
) -> "LearnedPolicy":
    """Learn a trading policy from the experience that research collected.

    The experience is of this `data`, and its costs and limits hold. If the policy fails validation it draws a warning,
    and the rule or staying flat trades in its place unless `keep` is set.
    """
    from aceformer.workflows.policy_caveats import failed_validation
    from aceformer.workflows.train_policy import run, training_notices

    request = Request.of("train-policy", data, experience=experience, **options)
    result = run(request)
    request.console.show(result, failed_validation(result) + training_notices(result))
    return result


def compare(*runs: "Run | Sequence[Run] | Mapping[str, Run]", **options: Any) -> "Comparison":
    """Set finished runs side by side, and say whether one is better.

    They are folders or results, given one by one, as a list, or by name in a mapping. `tried` is how many runs were
    tried in all, if these are only some of them.
    """
    from aceformer.workflows.compare import compare_runs

    request = Request.of("compare", **options)
    given = runs[0] if len(runs) == 1 and isinstance(runs[0], Mapping | list | tuple) else runs
    with request.console.stage("Reading") as progress:
        result = compare_runs(given, request.config[Comparing].tried, progress)
    request.console.show(result)
    return result


def denoise(data: Path, **options: Any) -> "Denoised":
    """Denoise a file's closes, with a picture."""
    from aceformer.workflows.denoise import run

    request = Request.of("denoise", data, **options)
    result = run(request, data)
    request.console.show(result)
    return result


def inspect(data: Path | None = None, **options: Any) -> "Inspected":
    """Show what was read from a file: columns, time frame, span, gaps and cleaning. Or describe a model or policy."""
    from aceformer.workflows.inspect import run

    request = Request.of("inspect", **options)
    result = run(request, data)
    request.console.show(result)
    return result


def devices(**options: Any) -> list[DeviceReport]:
    """Show which OpenCL devices work, and how to get one."""
    console = Request.of("devices", **options).console
    with console.stage("Trying devices") as progress:
        reports = survey(progress)
    console.show(reports)
    return reports


def read_deals(
    path: Data, *, date_format: str | None = None, decimal: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """The closed positions of an account history, oldest first. The options settle what the file leaves in doubt."""
    from aceformer.deals.read import read_history

    check_arguments(read_deals, locals())
    history = read_history(path, ReadOptions(date_format=date_format, decimal=decimal, encoding=encoding))
    Console().warn(history.notices)
    return history.positions


def load_model(path: Path | str) -> Model:
    """Read a file that `aceformer train` or `Model.save` wrote."""
    check_arguments(load_model, locals())
    return Model.load(path)


def load_policy(path: Path | str) -> "LearnedPolicy":
    """Read a file that `aceformer train-policy` or `LearnedPolicy.save` wrote."""
    from aceformer.rl.learned import LearnedPolicy

    check_arguments(load_model, {"path": path})
    return LearnedPolicy.load(path)
