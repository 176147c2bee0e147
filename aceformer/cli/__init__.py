"""The command line: parse, call a workflow, print."""

import gc
import io
import sys


def main() -> None:
    gc.set_threshold(20_000)  # at Python's own, imports and backtests spend a fifth of their time on collections
    from aceformer.cli.app import run

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows a pipe or a file would get a code page of 256 characters
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    status = run()
    gc.freeze()  # the last collection would take a third of a second, for memory that the system frees anyway
    raise SystemExit(status)
