"""A verdict in words: the first sentence, and what each claim found. They say no more than the verdict shows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from aceformer.errors import listed
from aceformer.evaluation.advice import RangeUse, Rating, moments_with, trading_claims
from aceformer.evaluation.calibration import STOPS
from aceformer.evaluation.moments import Moment
from aceformer.evaluation.significance import FEWEST_HORIZONS, LEVEL
from aceformer.evaluation.verdict import Claim, Inconclusive, Outcome, Topic, Verdict, is_level
from aceformer.report.figures import LABELS, WAITS, Figures, against, counted, fine_percent, p_text

RATINGS = {  # the short answer, and its reason
    Rating.IN_SAMPLE: (
        "Do not trade on this result",
        "the model has already seen these dates, so only a test on later ones can tell what it is good for",
    ),
    Rating.COULD_NOT_TRADE: ("It could not trade", "every order came to less than one lot step"),
    Rating.NO_TRADES: ("Nothing to trade here", "{why}"),
    Rating.HALTED: ("Not worth trading", "{made} and had to stop"),
    Rating.FEW_TRADES: ("Not worth trading on this evidence", "{made} in {trades}, too short a record to judge"),
    Rating.LOSS: ("Not worth trading", "{made}"),
    Rating.MAY_BE_LUCK: ("Not worth trading on this evidence", "{lucky}"),
    Rating.MAY_LEAK: ("Too good to trust yet", "{proven}, but the data may give the future away (see the warning)"),
    Rating.LEANS_ON_ROLLOVER: (
        "Too good to trust yet",
        "{proven}, but mostly around the rollover, when real spreads are far wider",
    ),
    Rating.COSTS_MISSING: ("Not proven until you add your costs", "{proven}, but paid next to nothing to trade"),
    Rating.WORTH_A_TRIAL: ("Worth a trial on a demo account", "{proven}"),
}
NO_TRADES = {  # by the commonest reason for waiting
    "no_move": "the model saw no direction, so it made no trades",
    "below_cost": "no forecast move was large enough to pay the costs, so it made no trades",
    "policy": "the learned policy stayed flat",
    "no_signal": "your signal asked for no trade that could be made",
}
USES = {
    RangeUse.TOO_NARROW: "{range} was too narrow, so stops set by it will be hit more often than it says",
    RangeUse.NARROW_AT_MOMENTS: (
        "{range} was too narrow {when}, where its 5% stop levels were hit up to {most:.1%} of the time, so do not rely "
        "on them there"
    ),
    RangeUse.HIT_AT_ENTRIES: (
        "on these trades the forecast's stops were hit {seen:.1%} of the time instead of {stated:.3g}%, so give them "
        "more room"
    ),
    RangeUse.TOO_WIDE: "{range} was wider than it needed to be, so it is only a cautious guide to {uses}",
    RangeUse.UNTESTED: "the test is too short to tell whether {range} can be trusted for {uses}",
    RangeUse.UNTESTED_AT_MOMENTS: (
        "{range} held about as often as it said, so it is good for {uses} on ordinary bars, but the test is too short "
        "to tell whether its stops hold {when}"
    ),
    RangeUse.GOOD: "{range} held about as often as it said, so it is good for {uses}",
}
MOMENTS = {Moment.BEFORE_PAUSE: "before a pause", Moment.NEWS: "on news", Moment.ELSEWHERE: "on ordinary bars"}
TALLIES = {  # what some of several symbols showed, for each outcome in turn
    Topic.DIRECTION: ("an edge", "worse than no-change", "no edge"),
    Topic.RANGE: (
        "better than every baseline",
        "worse than the best baseline",
        "no proven edge over the best baseline",
    ),
    Topic.TRADING: ("a profit beyond luck", "a loss beyond bad luck", "no proven profit"),
    Topic.LEARNING: ("better than the frozen model", "worse than the frozen model", "no clear effect"),
}
FLATTERED = "looks good, but in-sample that proves nothing"
NAMED_SYMBOLS = 6  # in a sentence, at most


def advice(
    rating: Rating,
    use: RangeUse,
    verdict: Verdict,
    accounts: Sequence[Figures],
    entries: Figures | None,
    moments: Figures,
    signal: bool,
) -> str:
    """The first sentence. `accounts`, `entries` and `moments` were rated, and `signal` is if the user's traded."""
    short, reason = RATINGS[rating]
    if rating is Rating.IN_SAMPLE:
        return f"{short}: {reason}."
    reason = reason.format(**_results(trading_claims(verdict), accounts, signal))
    subject = "the forecast range over all the symbols" if len(verdict.symbols) > 1 else "the forecast range"
    hits = {"seen": entries["seen"], "stated": 100 * entries["stated"]} if entries else {}
    good_for = USES[use].format(range=subject, uses="placing stops and sizing positions", **hits, **_at(use, moments))
    if use in (RangeUse.GOOD, RangeUse.UNTESTED_AT_MOMENTS) and verdict.outcome(Topic.RANGE) is Outcome.WORSE:
        good_for += f", {'though' if use is RangeUse.GOOD else 'and'} a simpler method did better"
    return f"{short}: {reason}; {good_for}."


def halves(said: str) -> tuple[str, str]:
    """An `advice` as two sentences, to be quoted: on the trading, and on the range. In-sample, the second is empty."""
    trading, _, use = said.partition("; ")
    return f"{trading.removesuffix('.')}.", use[:1].upper() + use[1:]


def worded(claim: Claim, own: Figures) -> dict[str, Any]:
    """A claim as summary.json has it. `own` are the figures of its symbol or account."""
    words, detail = _trading(claim, own) if claim.topic is Topic.TRADING else _forecasts(claim, own)
    if claim.outcome is not Outcome.UNPROVEN:
        words += f" ({p_text(claim.p_better if claim.outcome is Outcome.BETTER else claim.p_worse)})"
    return {
        "words": FLATTERED if claim.inconclusive is Inconclusive.IN_SAMPLE else words,
        "outcome": claim.outcome,
        "significant": claim.outcome is Outcome.BETTER,
        "p_value": claim.p_better,
        "detail": detail,
        "inconclusive": claim.inconclusive,
        **({"costless": claim.costless} if claim.topic is Topic.TRADING else {}),
    }


def tallied(verdict: Verdict, topic: Topic) -> dict[str, Any]:
    """Several symbols' claims on a topic, as one."""
    groups = {
        outcome: [symbol for symbol, own in verdict.symbols.items() if own[topic].outcome is outcome]
        for outcome in Outcome
    }
    phrases, count = dict(zip(Outcome, TALLIES[topic], strict=True)), len(verdict.symbols)
    found = [outcome for outcome in Outcome if groups[outcome]]
    proven = [
        f"{phrases[own]} on {len(groups[own])} of {count} symbols" for own in found if own is not Outcome.UNPROVEN
    ]
    return {
        "words": ", and ".join(proven) or f"{phrases[Outcome.UNPROVEN]} on any of {count} symbols",
        "outcome": verdict.outcome(topic),
        "significant": bool(groups[Outcome.BETTER]),
        "p_value": min(claim.p_better for claim in verdict.claims(topic)),
        "detail": " ".join(f"{phrases[own].capitalize()}: {listed(groups[own], NAMED_SYMBOLS)}." for own in found),
        "inconclusive": None,
    }


def headed(verdict: Verdict, claims: Mapping[Topic, Figures]) -> dict[str, Any]:
    """Worded claims under their headline: a `verdict` of summary.json."""
    lines = [f"{topic.capitalize()}: {claim['words']}." for topic, claim in claims.items()]
    headline = " ".join(["IN-SAMPLE.", *lines] if verdict.in_sample else lines)
    return {"headline": headline, "level": LEVEL, "claims_tested": verdict.claims_tested, "claims": claims}


def trading_words(claim: Claim, trading: Figures) -> str:
    """What an account that traded made, and whether that is more than luck."""
    result = f"{_made(trading['total_return'])} {'with little or no cost charged' if claim.costless else 'after costs'}"
    if claim.inconclusive is Inconclusive.IN_SAMPLE:
        return FLATTERED
    if claim.inconclusive is Inconclusive.HALTED:
        cause = "the account was ruined" if trading["halted"] == "ruin" else "equity fell to --min-equity"
        return f"{result} and stopped, as {cause}"
    if claim.inconclusive is Inconclusive.FEW_TRADES:
        return f"{result}, in too few trades to judge"
    if claim.outcome is not Outcome.UNPROVEN:
        return f"{result}, more than {'luck' if claim.outcome is Outcome.BETTER else 'bad luck'}"
    if trading["net_profit"] <= 0:
        return result
    doubt = "the market's drift" if trading["p_profit"] < LEVEL <= trading["p_excess"] else "luck"
    return f"{result}, which may be {doubt}"


def _at(use: RangeUse, moments: Figures) -> dict[str, Any]:
    """What fills the sentences of USES that name moments."""
    named = moments_with(RangeUse.TOO_NARROW if use is RangeUse.NARROW_AT_MOMENTS else RangeUse.UNTESTED, moments)
    most = max((moments[moment][stop.column]["seen"] for moment in named for stop in STOPS), default=None)
    return {"when": " and ".join(MOMENTS[moment] for moment in named), "most": most}


def _results(claims: Sequence[Claim], accounts: Sequence[Figures], signal: bool) -> dict[str, str]:
    """The phrases that fill the reasons of RATINGS."""
    waits = {max(trading["waits"], key=trading["waits"].get, default="") for trading in accounts}
    why = NO_TRADES.get(waits.pop() if len(waits) == 1 else "", "it found no trade to make")
    if len(accounts) > 1:
        winners = sum(claim.outcome is Outcome.BETTER for claim in claims)
        count = f"{winners or 'none'} of the {len(accounts)} symbols made more than luck explains"
        return {"why": why, "lucky": count, "proven": count}
    [trading], [claim] = accounts, claims
    made = f"{'your signal' if signal else 'it'} {'made' if trading['net_profit'] > 0 else 'lost'} "
    made += fine_percent(abs(trading["total_return"])) + ("" if claim.costless else " after costs")
    return {
        "why": why,
        "made": made,
        "trades": counted(trading["trades"], "trade"),
        "lucky": f"{made}, which luck or the market's own trend could explain",
        "proven": f"{made}, more than luck explains",
    }


def _trading(claim: Claim, own: Figures) -> tuple[str, str]:
    trading, held = own["trading"], f"Buy-and-hold {_made(own['buy_and_hold']['total_return'])}."
    if claim.inconclusive is Inconclusive.NO_TRADES:
        causes = sorted(trading["waits"].items(), key=lambda item: -item[1])
        why = "; ".join(f"on {counted(count, 'bar')} {WAITS[reason]}" for reason, count in causes)
        why = why or "the period ended before the first order could fill"
        return "no trades", f"No position was opened: {why}. {held}"
    detail = counted(trading["trades"], "trade")
    if interval := trading["sharpe_interval"]:
        low, high = interval
        detail += f", with a Sharpe ratio of {trading['sharpe']:z.2f} (95% interval {low:z.2f} to {high:z.2f})"
    exposure = f"{abs(trading['net_exposure']):,.0%} {'short' if trading['net_exposure'] < 0 else 'long'}"
    detail += f". Holding the same average exposure, {exposure}, {_made(trading['same_exposure_return'])}. {held}"
    return trading_words(claim, trading), detail


def _forecasts(claim: Claim, own: Figures) -> tuple[str, str]:
    """The words and the detail of any claim but the account's."""
    scores, comparisons = own["scores"]["model"], own["comparisons"]
    if claim.inconclusive is Inconclusive.FEW_BARS:
        needed, count = FEWEST_HORIZONS * len(scores["steps"]), scores["steps"][-1]["count"]
        words = "too few bars to judge"
        detail = f"A test needs {needed} forecasts whose outcome is known, and there are {count}."
    elif claim.inconclusive is Inconclusive.STILL_PRICE:
        words, detail = "nothing to judge", "The price never moved in this period."
    else:
        describe = {Topic.DIRECTION: _direction, Topic.RANGE: _range, Topic.LEARNING: _learning}[claim.topic]
        words, detail = describe(claim, scores, comparisons)
    if claim.corrected is None:
        return words, detail
    subject = "The frozen model's range" if "frozen" in comparisons else "The range"
    source = "the fitted seasonal volatility model"
    if claim.corrected:
        return words, f"{subject} comes from the transformer and {source} together. {detail}"
    source += ", not from the transformer, which did not improve it in validation"
    return words, f"{subject} comes from {source}. {detail}"


def _direction(claim: Claim, scores: Figures, comparisons: Figures) -> tuple[str, str]:
    words = "no edge"
    if claim.outcome is Outcome.BETTER:
        saved = fine_percent(1 - scores["steps"][claim.step - 1]["mse_ratio"])
        words = f"an edge, with {saved} less squared error than no-change at step {claim.step}"
    if math.isnan(scores["accuracy"]):
        return words, "The model forecast no change on every bar, so it called no direction."
    errors = [
        f"{against(comparisons[name]['squared']['ratio'], 'below', 'above')} {LABELS[name]}"
        for name in ("no_change", "drift", "ridge")
        if name in comparisons
    ]
    return words, (
        f"The model called a direction in {scores['calls']:,} of {scores['count']:,} forecasts and was right in "
        f"{scores['accuracy']:.1%} of those; always-up is right in {scores['always_up_on_calls']:.1%} of the same. "
        f"Its squared error is {', '.join(errors)}."
    )


def _range(claim: Claim, scores: Figures, comparisons: Figures) -> tuple[str, str]:
    ratios = {name: own["pinball"]["ratio"] for name, own in comparisons.items() if name in LABELS}
    gaps = {name: against(ratio, "better than", "worse than") for name, ratio in ratios.items()}
    baseline, label = claim.baseline, LABELS[claim.baseline]
    detail = f"Pinball loss is {gaps[baseline]} that of {label}, the best of {len(ratios)} baselines"
    garch = max(
        (name for name in ("garch", "hourly_garch") if name in ratios), key=ratios.__getitem__, default=baseline
    )
    if garch != baseline:
        detail += f", and {gaps[garch]} that of {LABELS[garch]}"
    detail += f". The 90% band held {scores['coverage_90']:.1%} of outcomes."
    if claim.outcome is not Outcome.UNPROVEN:
        return f"{gaps[baseline]} {label}", detail
    leads = ratios[baseline] < 1 and not is_level(ratios[baseline])
    return f"{gaps[baseline]} {label}, which may be luck" if leads else f"no edge over {label}", detail


def _learning(claim: Claim, _: Figures, comparisons: Figures) -> tuple[str, str]:
    pinball, squared = (comparisons["frozen"][loss]["ratio"] for loss in ("pinball", "squared"))
    words = "no clear effect"
    if claim.outcome is not Outcome.UNPROVEN:
        words = f"{against(pinball, 'better than', 'worse than')} the frozen model"
    if pinball == 1:
        return words, "Every forecast is the frozen model's: the learner was off, or never clearly did better."
    return words, (
        f"Pinball loss is {against(pinball, 'below', 'above')} the frozen model's, "
        f"and squared error {against(squared, 'below', 'above')} it."
    )


def _made(total_return: float) -> str:
    return f"{'made' if total_return >= 0 else 'lost'} {fine_percent(abs(total_return))}"
