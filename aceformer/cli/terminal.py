"""The command line's console: results on standard output; the device, warnings and progress on standard error."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

from aceformer.cli.progress import progress_bar
from aceformer.cli.watching import watching
from aceformer.config.commands import Following, RunOptions
from aceformer.config.run import RunConfig
from aceformer.notices import Notice
from aceformer.progress import Progress
from aceformer.report.notices import say
from aceformer.report.terminal.plain import note, print_notices
from aceformer.workflows.console import Console, Watcher

SOME_JOBS_FAILED = 1
UNFINISHED = 130  # a replay was stopped
PRINTERS = {  # in report/terminal, imported when needed. Each takes the result, and the `RunOptions`
    "train": "models.print_trained",
    "test": "verdict.print_assessment",
    "study-online": "live.print_outcome",
    "live": "live.print_outcome",
    "predict": "predict.print_predictions",
    "risk": "risk.print_risks",
    "walk-forward": "verdict.print_assessment",
    "research": "policy.print_researched",
    "train-policy": "policy.print_policy",
    "compare": "comparison.print_comparison",
    "denoise": "denoise.print_denoised",
    "inspect": "inspect.print_inspected",
    "devices": "devices.print_devices",
}


class TerminalConsole(Console):
    """Prints what one command tells and gives, and keeps its exit code."""

    def __init__(self, command: str, config: RunConfig) -> None:
        self.command, self.config, self.exit_code = command, config, 0

    @property
    def is_brief(self) -> bool:
        return not (self.config[RunOptions].verbose or self.config[RunOptions].json)

    def stage(self, label: str) -> AbstractContextManager[Progress]:
        return progress_bar(label)

    def watching(self, live: bool, stoppable: bool = True) -> AbstractContextManager[Watcher]:
        return watching(live, stoppable, self.config[RunOptions].verbose)

    def note(self, notice: Notice) -> None:
        note(say(notice))

    def warn(self, notices: Iterable[Notice]) -> None:
        takes_verbose = "verbose" in self.config.options
        print_notices(notices, self.config[RunOptions].verbose or not takes_verbose)

    def show(self, result: Any, notices: Iterable[Notice] = ()) -> None:
        """Each printer shows its result's notices too, where they read best."""
        run, (module, name) = self.config[RunOptions], PRINTERS[self.command].split(".")
        printer = getattr(import_module(f"aceformer.report.terminal.{module}"), name)
        printer(result, run)
        if self.command == "walk-forward" and result.summary["failures"]:
            self.exit_code = SOME_JOBS_FAILED
        if self.command == "study-online" and result.state == "stopped" and not self.config[Following].follow:
            self.exit_code = UNFINISHED
