"""What `devices` prints."""

from collections.abc import Sequence
from dataclasses import asdict

from typer import echo

from aceformer.compute.device import DeviceReport, how_to_get_a_device
from aceformer.config.commands import RunOptions
from aceformer.report.terminal.plain import note, print_json


def print_devices(reports: Sequence[DeviceReport], run: RunOptions) -> None:
    if not any(report.auto for report in reports):
        note(f"No OpenCL device works here, so commands run on the far slower NumPy reference. {how_to_get_a_device()}")
    if run.json:
        print_json([asdict(report) for report in reports])
    else:
        for report in reports:
            state = "works" if report.works else f"does not work: {report.problem}"
            if report.auto:
                state += ", and is what --device auto takes"
            if report.works and report.problem:
                state += f". It trains in float32, which is slower, since in mixed precision {report.problem}"
            details = f"{report.kind.upper()}, {report.memory_bytes / 2**30:.1f} GB, driver {report.driver}"
            echo(f"{report.index}  {report.name}\n   {details}\n   {state}")
