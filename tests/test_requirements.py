"""The declared versions, where lower ones are known not to work."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
CPU = [Requirement(line) for line in PROJECT["optional-dependencies"]["cpu"]]
BASE = [Requirement(line) for line in PROJECT["dependencies"]]


@pytest.mark.parametrize(
    ("declared", "name", "broken"),
    [
        (BASE, "pyopencl", "2026.1.2"),  # takes no null buffer as a kernel's argument
        (CPU, "pyopencl", "2026.1.4"),  # does not find Intel's runtime
        (BASE, "EMD-signal", "1.6.3"),
        (BASE, "pandas", "2.2.1"),
        (BASE, "rich", "13.7.1"),
    ],
)
def test_a_version_that_does_not_work_is_ruled_out(declared, name, broken):
    assert any(each.name == name and broken not in each.specifier for each in declared)


@pytest.mark.parametrize(
    ("system", "machine", "wanted"),
    [("linux", "x86_64", True), ("win32", "AMD64", True), ("darwin", "x86_64", False), ("linux", "aarch64", False)],
)
def test_the_cpu_extra_asks_only_for_wheels_that_exist(system, machine, wanted):
    assert {each.marker.evaluate({"sys_platform": system, "platform_machine": machine}) for each in CPU} == {wanted}
