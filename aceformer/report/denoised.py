"""denoised.html: the closes before and after denoising."""

from collections.abc import Sequence

import pandas as pd

from aceformer.market.bars import Bars
from aceformer.market.timeframe import timeframe_name
from aceformer.notices import Notice
from aceformer.report.figures import when
from aceformer.report.notices import say, say_all
from aceformer.report.page import render_page
from aceformer.report.plotting import BLUE, GREY, ORANGE, chart, line
from aceformer.report.tables import iso_times
from aceformer.report.timeline import held_bars, offsets, timeline

RECENT_BARS = 120
MOST_BARS = 200_000  # in the page, at about 20 bytes each


def denoising_advice(causal: bool) -> str:
    """What the result is good for, in one sentence."""
    usable = (
        "only the causal line could have been drawn at the time"
        if causal
        else "it looks better than anything you could have drawn at the time"
    )
    return f"Good for seeing past trends, not for trading: the denoised line uses later bars, so {usable}."


def render_denoised(
    bars: Bars, table: pd.DataFrame, method: str, device: str, hindsight: Notice, notices: Sequence[Notice]
) -> str:
    """`table` has the columns of denoised.csv."""
    recent, timeframe = table.tail(RECENT_BARS), timeframe_name(bars.timeframe)
    labels = [when(time, timeframe) for time in iso_times(recent["time"], utc=False)]
    lines = [
        line("Raw close", labels, recent["close"], GREY, width=1.2),
        line("Denoised, with later bars", labels, recent["denoised"], BLUE, width=2.2),
    ]
    if "causal" in table:
        lines.append(line("Causal", labels, recent["causal"], ORANGE))
    close = table["close"].to_numpy()
    held = held_bars(close, MOST_BARS)
    whole = timeline(bars, table["time"].to_numpy(), close, held)
    whole["offsets"] = {
        name: offsets(table[name].to_numpy()[held], close[held], whole["digits"])
        for name in table.columns.intersection(["denoised", "causal"])
    }
    return render_page(
        "denoised.html",
        {"recent": chart(lines, height=380, xaxis={"type": "category", "nticks": 4})},
        whole=whole,
        name=bars.name,
        method=method,
        timeframe=timeframe,
        device=device,
        advice=denoising_advice("causal" in table),
        warnings=[say(hindsight).replace("`", '"'), *say_all(notices)],
        all_bars=len(table),
        recent_bars=len(recent),
        held_bars=len(held),
    )
