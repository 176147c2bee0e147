"""What `denoise` prints."""

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.report.denoised import denoising_advice
from aceformer.report.notices import say
from aceformer.report.terminal.plain import note, print_notices
from aceformer.workflows.denoise import FILES, Denoised


def print_denoised(result: Denoised, run: RunOptions) -> None:
    print_notices(result.notices)
    note(denoising_advice(result.options.causal))
    for name in FILES:
        echo(run.path / name)
    note(f"Note: {say(result.hindsight)}")
