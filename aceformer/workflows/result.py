"""What a run gives its caller: a summary, its notices and its tables, and the files that hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from aceformer.arguments import check_arguments
from aceformer.errors import listed
from aceformer.model.model import Model
from aceformer.notices import Notice
from aceformer.report import notebook
from aceformer.report.evidence import Evidence
from aceformer.report.tables import to_json, write_table
from aceformer.storage.files import write_atomically
from aceformer.storage.folders import JOBS, SUMMARY, written_together
from aceformer.workflows.outputs import (
    MODEL,
    ONLINE_FILES,
    POLICY,
    SIGNAL,
    TEST_FILES,
    WALK_FORWARD_FILES,
    Inputs,
    model_files,
    protect_folder,
    save_models,
)

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from aceformer.rl.learned import LearnedPolicy

PAGE = "report.html"


@dataclass(frozen=True, repr=False)
class Result:
    """Figures, and the notices that go with them."""

    summary: dict[str, Any]  # in JSON's own types

    @property
    def notices(self) -> list[Notice]:
        """What `summary["warnings"]` says in words, each with a `code`, a `symbol` and `facts`."""
        return [Notice(**form) for form in self.summary["notices"]]


@dataclass(frozen=True, repr=False)
class Assessment(Result):
    """A run's results. The tables have the columns of the CSV files of the same names."""

    forecasts: pd.DataFrame
    trades: pd.DataFrame
    equity: pd.DataFrame
    orders: pd.DataFrame
    _evidence: Evidence
    _inputs: Inputs = field(default_factory=dict, kw_only=True)
    _resumes_from: ClassVar[str | None] = None  # what this kind of run may find of its own in the folder

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {notebook.scope(self.summary)}\n {self.summary['verdict']['advice']}>"

    def _repr_html_(self) -> str:
        return notebook.run_html(self.summary, traded=len(self.trades) > 0)

    def plot(self, what: str | None = None, symbol: str | None = None) -> "Figure":
        """`what` is "equity" or "forecasts": by default the first, if there were trades."""
        what = what if what is not None else "equity" if len(self.trades) else "forecasts"
        return notebook.run_figure(self.summary, self._evidence, what, symbol)

    def write(self, out_dir: Path | str) -> None:
        """Write the tables, summary.json, report.html and any models. They replace older ones together."""
        check_arguments(self.write, locals())
        protect_folder(self._inputs, Path(out_dir), self._files(), own=self._resumes_from)
        self.write_own(Path(out_dir))

    def write_own(self, folder: Path, *, same_run: bool = False) -> None:
        """For a command that has taken the folder. `same_run` is as for `written_together`."""
        from aceformer.report.page import render_report

        fault = None
        with written_together(folder, same_run=same_run) as draft:
            self._write_files(draft)
            try:
                page = render_report(self.summary, self._evidence)
            except Exception as error:  # a fault in the page costs no other file
                fault = error
            else:
                write_atomically(draft / PAGE, page)
        if fault:
            (folder / PAGE).unlink(missing_ok=True)  # an older run's
            raise fault

    def _files(self) -> Sequence[str]:
        return TEST_FILES

    def _write_files(self, folder: Path) -> None:
        """All but the page."""
        write_table(folder / "forecasts.csv", self.forecasts, self._evidence.clocks)
        for name in ("trades", "equity", "orders"):
            write_table(folder / f"{name}.csv", getattr(self, name), self._evidence.account_clocks)
        write_atomically(folder / SUMMARY, to_json(self.summary))


@dataclass(frozen=True, repr=False)
class OnlineAssessment(Assessment):
    """An `Assessment` with what was learnt: one symbol's adapted model and policy, or several symbols' `models`."""

    model: Model | None = None
    policy: "LearnedPolicy | None" = None
    models: Mapping[str, Model] = field(default_factory=dict)
    _signal: str = ""  # the text of a finished run's signal.json

    def _files(self) -> Sequence[str]:
        return ONLINE_FILES if self.model else [*TEST_FILES, *model_files(self.models)]

    def _write_files(self, folder: Path) -> None:
        super()._write_files(folder)
        save_models(folder, self.models)
        if self.model:
            self.model.save(folder / MODEL)
        if self.policy:
            self.policy.save(folder / POLICY)
        if self._signal:
            write_atomically(folder / SIGNAL, self._signal)


@dataclass(frozen=True, repr=False)
class WalkForward(Assessment):
    """An `Assessment` of several folds and seeds. Its `forecasts` are each seed's."""

    ensemble: pd.DataFrame  # the seeds' mean, which is what gets judged and traded
    models: Mapping[str, Model]  # by symbol: trained up to its last bar, to use from there on
    _resumes_from = JOBS

    def _files(self) -> Sequence[str]:
        return [*WALK_FORWARD_FILES, *model_files(self.models)]

    def _write_files(self, folder: Path) -> None:
        super()._write_files(folder)
        write_table(folder / "ensemble.csv", self.ensemble, self._evidence.clocks)
        save_models(folder, self.models)


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """Runs side by side. Its summary is what `compare --json` prints."""

    figures: pd.DataFrame  # a row for each run
    differences: pd.DataFrame  # a row for each setting that differs, and a column for each run
    equity: pd.DataFrame  # at the shared times, as a multiple of the first; a column for each run

    def __repr__(self) -> str:
        return f"<Comparison of {listed(list(self.summary['runs']))}\n {self.summary['headline']}>"

    def _repr_html_(self) -> str:
        return notebook.comparison_html(self.summary)

    def plot(self) -> "Figure":
        """Each run's equity on the shared bars."""
        return notebook.comparison_figure(self.equity)
