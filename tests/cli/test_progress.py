import io
import time

import pytest

from aceformer.cli import progress


class Screen(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while text not in self.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def terminal(monkeypatch):
    """Call it in the test, after pytest has set its own standard error."""
    monkeypatch.setenv("TERM", "xterm")
    return lambda: monkeypatch.setattr("sys.stderr", screen := Screen()) or screen


def test_a_bar_shows_over_work_that_tells_of_no_progress(terminal, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    screen = terminal()
    with progress.progress_bar("Trying [the] device") as show:
        screen.wait_for("Trying [the] device")
        assert "left" not in screen.getvalue()
        show(0.5, "epoch [2]")
        screen.wait_for("left  epoch [2]")
        assert "\x1b[?25h" in screen.getvalue()  # the cursor shows
    assert screen.getvalue().endswith("\x1b[2K")  # it is erased


def test_quick_work_shows_no_bar(terminal, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    screen = terminal()
    with progress.progress_bar("Reading") as show:
        show(0.5)
    assert screen.getvalue() == ""


def test_a_log_gets_lines_in_place_of_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    with progress.progress_bar("Training") as show:
        show(0.25, "epoch 1")
        show(1)
    assert capsys.readouterr().err == "Training: 25%. epoch 1\n"
