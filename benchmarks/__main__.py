"""Runs the benchmarks, and writes their rows to build/bench.json."""

import argparse
import json
import os
from importlib import import_module
from pathlib import Path

from aceformer.compute.device import open_device
from aceformer.storage.files import write_atomically
from benchmarks.avx2 import open_held_to_avx2
from benchmarks.workload import FORECAST_CASES, TRAINING_CASES

SUITES = ("network", "aceemd", "attention", "online", "startup")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", default=SUITES, help=f"any of {', '.join(SUITES)}; all by default")
parser.add_argument("--device")
parser.add_argument("--cases", nargs="+", choices=[*TRAINING_CASES, *FORECAST_CASES], help="of the network suite")
parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2, on a CPU with AVX-512")
parser.add_argument("--out", type=Path, default=Path("build/bench.json"))
options = parser.parse_args()
if unknown := set(options.suites) - set(SUITES):
    parser.error(f"no such suite: {', '.join(unknown)}")
if options.device:
    os.environ["ACEFORMER_DEVICE"] = options.device  # for the commands that the suites start, too

device, rows = (open_held_to_avx2 if options.avx2 else open_device)(options.device), []
print(f"{device.name}\n{'case':32}{'ours ms':>11}{'peer ms':>11}{'ratio':>10}{'of ceiling':>12}  peer")
for suite in options.suites:
    chosen = [options.cases] if options.cases and suite == "network" else []
    for row in import_module(f"benchmarks.{suite}").cases(device, *chosen):
        ours, peer = row["ours_ms"], row["peer_ms"]
        share = f"{row['ceiling_ms'] / ours:.0%}" if row.get("ceiling_ms") else ""
        print(f"{row['case']:32}{ours:11.4g}{peer:11.4g}{peer / ours:9,.2f}×{share:>12}  {row['peer']}", flush=True)
        rows.append(row)
        write_atomically(options.out, json.dumps(rows, indent=1))
