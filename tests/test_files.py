"""Atomic writing."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

from aceformer.files import write_atomically


def test_threads_that_save_to_one_path_leave_one_whole_file(tmp_path, monkeypatch):
    contents, all_written = [b"a" * 10, b"b" * 1000, b"c" * 100], threading.Barrier(3)
    monkeypatch.setattr(os, "fsync", lambda descriptor: all_written.wait(30))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda content: write_atomically(tmp_path / "model", content), contents))
    [saved] = tmp_path.iterdir()
    assert saved.read_bytes() in contents
