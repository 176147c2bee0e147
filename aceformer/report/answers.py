"""A summary in a trader's words, for the page and the terminal alike: questions with answers, and odds that held."""

from collections.abc import Mapping
from typing import NamedTuple

from aceformer.evaluation.advice import RangeUse, could_not_trade, range_use
from aceformer.evaluation.calibration import Reading, reading
from aceformer.evaluation.verdict import Claim, Inconclusive, Outcome, Topic, is_level
from aceformer.report.figures import LABELS, Figures, Table, against, counted, percent, symbols_of
from aceformer.report.verdict import MOMENTS, halves, trading_words

QUESTIONS = {
    "trading": "Did trading pay?",
    "range": "Does the range beat simple methods?",
    "direction": "Can the model tell up from down?",
    "learning": "Did online learning help?",
}
ANSWERS = {"better": "Yes", "worse": "No", "unproven": "Not proven"}
LEVEL_NAMES = {
    "coverage_90": "The 90% band held",
    "coverage_50": "The 50% band held",
    "low_q05": "A buyer's 5% stop level was hit",
    "high_q95": "A seller's 5% stop level was hit",
}
BAND_WORDS = {"below": "too narrow", "above": "too wide"}  # first the side that costs money
STOP_WORDS = {"above": "more often than stated", "below": "less often than stated"}
VAGUEST = 0.5  # where chance allows a wider range than this, nearly any share would be "about right"
READINGS = {
    Reading.RIGHT: "about right",
    Reading.UNSURE: "off, but that may be chance",
    Reading.UNTESTED: "too few to judge",
}
MOMENT_WORDS = {
    RangeUse.TOO_NARROW: ("too narrow", Outcome.WORSE),
    RangeUse.TOO_WIDE: ("too wide", Outcome.UNPROVEN),
    RangeUse.UNTESTED: ("too few to tell", Outcome.UNPROVEN),
    RangeUse.GOOD: ("about right", Outcome.BETTER),
}
HARMLESS = {  # a range of any other use costs money, and the verdict's own words say how
    RangeUse.GOOD: "good for stops and sizes",
    RangeUse.UNTESTED_AT_MOMENTS: "good for stops and sizes on ordinary bars",
    RangeUse.TOO_WIDE: "wider than it needed to be",
    RangeUse.UNTESTED: "too short a test to trust it for stops",
}
MOMENTS_NOTE = (
    "A pause is a night, a weekend or a holiday, and news is that of --events. "
    "A forecast counts there if it was made at the last close before one."
)


class Answer(NamedTuple):
    """A card of the page."""

    topic: str
    question: str
    short: str
    reason: str
    claim: Figures


class Odds(NamedTuple):
    """A hit rate, as in "The 90% band held 91%: about right"."""

    fact: str
    words: str
    chance: str
    tone: Outcome
    rate: Figures


class MomentOdds(NamedTuple):
    """How the range held at one kind of moment, as in "Before a pause: too narrow"."""

    label: str
    words: str
    tone: Outcome
    forecasts: int
    lines: list[Odds]


def is_of_signal(summary: Figures) -> bool:
    """Whether the user's own signal was traded. The run is then about that, and the forecast only set its stops."""
    return summary["settings"].get("signal") is not None


def headline(summary: Figures) -> str:
    """The advice. That on a signal speaks of the forecast only where its stops cannot be trusted."""
    verdict = summary["verdict"]
    return (
        halves(verdict["advice"])[0]
        if is_of_signal(summary) and verdict["range_use"] in HARMLESS
        else verdict["advice"]
    )


def answers(summary: Figures) -> list[Answer]:
    """One for each claim of the verdict. A claim over several symbols is told by its own words."""
    claims, told = summary["verdict"]["claims"], []
    for topic in sorted(claims, key=list(QUESTIONS).index):
        claim, short = claims[topic], ANSWERS[claims[topic]["outcome"]]
        if topic == "trading" and "trading" in summary:
            short, reason = trading_answer(summary), _trading_reason(summary)
        elif topic != "trading" and "scores" in summary:
            reason = _forecast_reason(topic, summary)
        else:
            if claim["outcome"] == Outcome.BETTER and not _on_all(summary, topic):
                short = "On some"
            reason = f"{claim['words'][0].upper()}{claim['words'][1:]}."
        told.append(Answer(topic, QUESTIONS[topic], short, reason, claim))
    return told


def trading_answer(own: Figures) -> str:
    """Whether an account's trading paid, in a word or two."""
    trading = own["trading"]
    if trading["net_profit"] > 0:
        return ANSWERS[own["verdict"]["claims"]["trading"]["outcome"]]
    return "No" if trading["trades"] else "Could not trade" if could_not_trade(trading) else "No trades"


def odds(label: str, rate: Figures, sides: Mapping[str, str] = STOP_WORDS) -> Odds:
    """A hit rate in words. `sides` has those for a rate that is above its odds or below them."""
    read = reading(rate)
    if read in (Reading.RIGHT, Reading.UNSURE) and rate["high"] - rate["low"] > VAGUEST:
        read = Reading.UNTESTED
    slight = read in (Reading.SLIGHTLY_ABOVE, Reading.SLIGHTLY_BELOW)
    words = READINGS.get(read) or (f"a little {sides[rate['outcome']]}" if slight else sides[rate["outcome"]])
    digits = 1 if rate["stated"] < 0.2 or slight else 0  # a slight miss must not round away
    chance = f"chance allows {percent(rate['low'], digits)} to {percent(rate['high'], digits)}"
    tone = Outcome.BETTER if read is Reading.RIGHT else Outcome.WORSE if read == next(iter(sides)) else Outcome.UNPROVEN
    return Odds(
        f"{label} {percent(rate['seen'], digits)}", words, "" if read is Reading.UNTESTED else chance, tone, rate
    )


def range_odds(summary: Figures) -> list[Odds]:
    return _level_odds(summary["calibration"])


def moment_odds(summary: Figures) -> list[MomentOdds]:
    return [
        MomentOdds(MOMENTS[moment].capitalize(), *MOMENT_WORDS[range_use(own)], own["forecasts"], _level_odds(own))
        for moment, own in summary["moments"].items()
    ]


def moment_table(summary: Figures) -> Table:
    """The same in short. It is empty where there was neither a pause nor news."""
    header = ["", "Forecasts", "90% band", "Buyer's", "Seller's", "Range"]
    body = [
        [own.label, f"{own.forecasts:,}", *(percent(line.rate["seen"]) for line in own.lines), own.words]
        for own in moment_odds(summary)
    ]
    return [header, *body] if body else []


def _level_odds(rates: Figures) -> list[Odds]:
    return [
        odds(label, rates[key], BAND_WORDS if key.startswith("coverage") else STOP_WORDS)
        for key, label in LEVEL_NAMES.items()
        if key in rates and rates[key]["count"]
    ]


def _on_all(summary: Figures, topic: str) -> bool:
    return all(own["verdict"]["claims"][topic]["significant"] for own in symbols_of(summary).values())


def _trading_reason(summary: Figures) -> str:
    trading, told = summary["trading"], summary["verdict"]["claims"]["trading"]
    if not trading["trades"]:
        return told["detail"]
    inconclusive, held = (
        told["inconclusive"] and Inconclusive(told["inconclusive"]),
        summary["buy_and_hold"]["total_return"],
    )
    claim = Claim(Topic.TRADING, inconclusive=inconclusive, outcome=Outcome(told["outcome"]), costless=told["costless"])
    holding = f"Buy-and-hold {'made' if held >= 0 else 'lost'} {percent(abs(held))}."
    return f"It {trading_words(claim, trading)}. It took {counted(trading['trades'], 'trade')}. {holding}"


def _forecast_reason(topic: str, summary: Figures) -> str:
    claim, scores = summary["verdict"]["claims"][topic], summary["scores"]["model"]
    untested = claim["inconclusive"] in (Inconclusive.FEW_BARS, Inconclusive.STILL_PRICE)
    if untested or (topic == Topic.DIRECTION and scores["accuracy"] is None):
        return claim["detail"]
    if topic == Topic.DIRECTION:
        right, up = scores["accuracy"], scores["always_up_on_calls"]
        line = f"It was right in {percent(right)} of its calls, and saying up every time gets {percent(up)}."
        differs = right > up
    else:
        baseline = "frozen" if topic == Topic.LEARNING else summary["best_baseline"]
        ratio = summary["comparisons"][baseline]["pinball"]["ratio"] or 1.0
        other = "the frozen model's" if baseline == "frozen" else f"that of the best simple method, {LABELS[baseline]}"
        line = f"The range was {against(ratio, 'more accurate than', 'less accurate than')} {other}."
        differs = not is_level(ratio)
    return f"{line} That may be luck." if differs and claim["outcome"] == Outcome.UNPROVEN else line
