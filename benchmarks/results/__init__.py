"""Forecast quality, written to docs/results.md: `python -m benchmarks.results PANELS SERIES EVENTS`."""
