"""The page around its sections: what the figures are for, and the method."""

from collections.abc import Sequence

from aceformer.market.timeframe import timeframe_name
from aceformer.model.forecasts import LEVELS
from aceformer.model.model import shipped
from benchmarks.results import chronos, recent
from benchmarks.results.data import Panel
from benchmarks.results.text import Section, bullets, paragraph, table

COMMANDS = f"""```sh
pip install {chronos.PACKAGES}
python -m benchmarks.results.timing panels/fx_H1.parquet
python -m benchmarks.results recent panels series events.csv --corpus corpus
```"""


def make_page(sections: Sequence[Section], cases: recent.Cases, panels: Sequence[Panel], device: str) -> str:
    blocks = [*_opening(), *(block for section in sections for block in section), *_method(cases, panels, device)]
    return "\n\n".join(blocks) + "\n"


def _opening() -> list[str]:
    return [
        "# Results",
        "How well aceformer forecasts on dates that it never saw, the most recent first.",
        bullets(
            "Before you place a stop or size a position, see [whether the odds held](#do-the-odds-hold) in a market "
            "and at a moment like yours. Place a stop by the lows and highs, and not by the band.",
            "The range is [close to the best simple method's](#against-the-baselines), and says nothing of which way "
            "the price goes. [Direction](#direction) is measured apart, and so is the profit of "
            "[a learned policy](#a-learned-policy).",
            "Before you spend time on it, see what [training](#training-on-your-own-bars) and a "
            "[calendar of news](#news-and-your-own-inputs) add. Then run [walk-forward](forecast.md#walk-forward) "
            "on your own data.",
            "For research, there is [the paper's experiment](#the-papers-experiment), with and without its look-ahead.",
        ),
        paragraph("""
            **Loss** is the pinball loss, which charges a range both for being wide and for being missed. It is given
            over a baseline's, so below 1 is better: 0.99 is 1% less loss. A figure after ± is the margin of chance, 19
            times in 20. Figures in brackets are the least and the greatest among a panel's symbols."""),
    ]


def _method(cases: recent.Cases, panels: Sequence[Panel], device: str) -> list[str]:
    rows = []
    for name, source, trials in [*recent.sources(cases), *((own.name, own.source, own.trials()) for own in panels)]:
        times = [time.date() for trial in trials for time in trial.bars.table.index[trial.origins[[0, -1]]]]
        labels = source, timeframe_name(trials[0].bars.timeframe), f"{min(times)} to {max(times)}"
        rows.append([name, *labels, str(len(trials)), f"{sum(len(trial.origins) for trial in trials):,}"])
    return [
        "## How it was measured",
        table(["", "Source", "Bars", "Tested", "Symbols", "Forecasts"], rows, labels=4),
        bullets(
            f"The pretrained model learnt from a **corpus** of other files, up to {shipped().last_time.date()}. "
            "It holds no crypto, and it holds earlier years of some of the panels' pairs and stocks. A symbol's "
            "seasonal model and the other baselines are fitted once, on its bars before the test.",
            "The pretrained model's settings and seed were chosen on the corpus's validation dates, and those for news "
            "on GBPUSD, USDJPY and the first four fifths of EURUSD and XAUUSD. Three things flatter the figures a "
            "little. The design followed earlier trials that were compared on the panels' dates. The caution with "
            "which `train` leaves the pretrained weights answers an overfitted stock of the panel. And the last fifth "
            "of EURUSD had been scored once before the method for news was settled.",
            "The sizes of pauses and the running correction, of the tails and of the median highs and lows, were built "
            "because the odds failed on the recent dates. Their settings were chosen on earlier bars, but those dates "
            "are no untouched test of them.",
            "The dates of results are those filed with the SEC, from AlbertPerez7/stocks-earnings-dates. They have no "
            "time of day, so results count as due at the close before that date and at its own.",
            "The stocks and coins are survivors: those that were delisted are missing.",
            f"Loss is in log returns, over all steps and {len(LEVELS)} quantiles of the closes, or five of the highs "
            "or lows; [method.md](method.md#judging-a-run) defines it and the baselines. A ratio is the geometric "
            "mean over the symbols, and a panel's share is their plain mean. A margin is two standard errors, from "
            "leaving out one month at a time.",
            "GARCH is GJR-GARCH(1, 1). Below daily bars it is also tried with an hour-of-day profile, and each symbol "
            "is set against whichever did better in the test.",
        ),
        paragraph(f"""
            These commands wrote the page, on {device}. `timing` is short, and needs a quiet machine.
            The data is not in this repository."""),
        COMMANDS,
        paragraph("""
            Finished runs are kept in `build/results/`, and used again with the same bars, settings, model, device
            and source code. After a change of code that cannot alter them, `--keep models` uses the trained models
            again, and `--keep all` the scores too. Chronos-2's forecasts are kept whatever the code or the device,
            and only they need PyTorch. The models with a stage taken out are read from the folder `--models`. A
            missing one is trained on the corpus, which takes about a minute on a large GPU; these were trained on
            an NVIDIA H100."""),
    ]
