"""A long watchlist's fits and odds are shared with other processes."""

import pandas as pd
import pytest

import aceformer
from tests.model.series import market


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
def test_other_processes_give_the_same_figures(monkeypatch):
    frames = {name: market(600, seed=seed) for seed, name in enumerate(["QXA", "QXB", "QXC", "QXD", "QXE"])}
    alone = aceformer.risk(frames)
    monkeypatch.setattr("aceformer.workflows.predict.MANY_SYMBOLS", 1)
    monkeypatch.setattr("aceformer.workflows.predict.spare_cores", lambda: 1)
    pd.testing.assert_frame_equal(aceformer.risk(frames), alone, check_exact=True)
