"""What `denoise` prints."""

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.report.terminal.plain import print_notices
from aceformer.workflows.denoise import FILES, Denoised


def print_denoised(result: Denoised, run: RunOptions) -> None:
    print_notices([result.hindsight, *result.notices])
    for name in FILES:
        echo(run.path / name)
