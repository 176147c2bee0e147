import json

import pytest

from aceformer.cli.app import run
from aceformer.compute.device import open_device
from aceformer.compute.opencl import probe


@pytest.mark.slow
def test_devices_lists_the_one_in_use_and_marks_the_choice_of_auto(device, capsys):
    assert run(["devices", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert list(rows[0]) == ["index", "name", "kind", "driver", "memory_bytes", "works", "problem", "auto"]
    assert [row["index"] for row in rows] == list(range(len(rows)))
    assert device.name in [row["name"] for row in rows if row["works"]]
    assert [row["name"] for row in rows if row["auto"]] == [open_device("auto").name]


def test_with_no_working_device_it_says_why_and_how_to_get_one(device, capsys, monkeypatch):
    monkeypatch.setattr(probe, "problem_with", lambda handle, fresh: "no linker")
    assert run(["devices"]) == 0
    printed = capsys.readouterr()
    assert device.name in printed.out
    assert "does not work: no linker" in printed.out
    assert "pocl-opencl-icd" in printed.err
