from contextlib import contextmanager

from aceformer.cli.watching import watching
from aceformer.workflows.live.status import RunState, StatusWriter


def test_the_progress_bar_comes_with_the_first_progress_and_goes_once_the_run_is_live(tmp_path, monkeypatch):
    shown = []

    @contextmanager
    def progress_bar(label):
        shown.append(label)
        yield lambda share, status: None
        shown.clear()

    monkeypatch.setattr("aceformer.cli.watching.progress_bar", progress_bar)
    with watching(live=True, stoppable=False) as watcher:
        writer = StatusWriter(tmp_path, "EURUSD", watcher)
        writer.show(RunState.CATCHING_UP, None, [], [])
        assert not shown
        watcher.progress(0.5)
        assert shown
        writer.show(RunState.LIVE, None, [], [])
        watcher.progress(1)
        assert not shown
        writer.close(RunState.STOPPED, None, [], [])
