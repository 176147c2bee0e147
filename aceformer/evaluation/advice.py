"""What to make of a verdict: is the run worth trading, and what is its range good for?"""

from collections.abc import Collection, Sequence
from enum import StrEnum, auto

from aceformer.evaluation.calibration import STOPS, HitRate, Reading, reading
from aceformer.evaluation.moments import Moment
from aceformer.evaluation.verdict import Claim, Figures, Inconclusive, Outcome, Topic, Verdict
from aceformer.notices import Code

WEAKEST_BAND = 0.8  # a test that would pass a 90% band that held less is too short to vouch for it


class Rating(StrEnum):
    """Whether a run is worth trading, or the first reason why not."""

    IN_SAMPLE = auto()
    COULD_NOT_TRADE = auto()
    NO_TRADES = auto()
    HALTED = auto()
    FEW_TRADES = auto()
    LOSS = auto()
    MAY_BE_LUCK = auto()
    MAY_LEAK = auto()
    LEANS_ON_ROLLOVER = auto()
    COSTS_MISSING = auto()
    WORTH_A_TRIAL = auto()


class RangeUse(StrEnum):
    """Whether the forecast range is good for stops and sizes, or the first reason why not."""

    TOO_NARROW = auto()
    NARROW_AT_MOMENTS = auto()
    HIT_AT_ENTRIES = auto()
    TOO_WIDE = auto()
    UNTESTED = auto()
    UNTESTED_AT_MOMENTS = auto()
    GOOD = auto()


DOUBTS = {  # on a profit beyond luck, the gravest first, and the notices that raise each
    Rating.MAY_LEAK: {Code.SUSPECT_ACCURACY, Code.SUSPECT_SIGNAL, Code.SUSPECT_LEVELS},
    Rating.LEANS_ON_ROLLOVER: {Code.ROLLOVER_PROFIT},
    Rating.COSTS_MISSING: {Code.NO_COSTS, Code.SPREAD_MOSTLY_ZERO},
}


def trading_claims(verdict: Verdict) -> list[Claim]:
    """Those of the accounts that traded, or of all if none did."""
    claims = verdict.claims(Topic.TRADING)
    return [claim for claim in claims if claim.inconclusive is not Inconclusive.NO_TRADES] or list(claims)


def rate(verdict: Verdict, accounts: Sequence[Figures], codes: Collection[Code]) -> Rating:
    """Whether the run is worth trading.

    `accounts` are the trading figures of the one account, or of each symbol that traded on its own. `codes` are those
    of the notices about the accounts and about the symbols that traded.
    """
    claims = trading_claims(verdict)
    if verdict.in_sample:
        return Rating.IN_SAMPLE
    if all(claim.inconclusive is Inconclusive.NO_TRADES for claim in claims):
        return Rating.COULD_NOT_TRADE if any(map(could_not_trade, accounts)) else Rating.NO_TRADES
    if any(claim.outcome is Outcome.BETTER for claim in claims):
        return next((doubt for doubt, raised in DOUBTS.items() if not raised.isdisjoint(codes)), Rating.WORTH_A_TRIAL)
    if len(claims) > 1:
        return Rating.MAY_BE_LUCK
    if inconclusive := claims[0].inconclusive:
        return Rating.HALTED if inconclusive is Inconclusive.HALTED else Rating.FEW_TRADES
    return Rating.LOSS if accounts[0]["net_profit"] <= 0 else Rating.MAY_BE_LUCK


def range_use(calibration: Figures, entries: HitRate | None = None, moments: Figures | None = None) -> RangeUse:
    """What the range is good for.

    `calibration` comes from `calibrate`, and `entries` is how often the stops were hit at an account's entries.
    `moments` come from `calibrate_moments`.
    """
    band, stops = reading(calibration["coverage_90"]), [reading(calibration[stop.column]) for stop in STOPS]
    if band is Reading.BELOW or Reading.ABOVE in stops:
        return RangeUse.TOO_NARROW
    if moments_with(RangeUse.TOO_NARROW, moments or {}):
        return RangeUse.NARROW_AT_MOMENTS
    if entries and reading(entries) is Reading.ABOVE:
        return RangeUse.HIT_AT_ENTRIES
    if band is Reading.ABOVE or Reading.BELOW in stops:
        return RangeUse.TOO_WIDE
    if {band, *stops} & {Reading.UNTESTED, Reading.UNSURE} or calibration["coverage_90"]["low"] < WEAKEST_BAND:
        return RangeUse.UNTESTED
    if untested := moments_with(RangeUse.UNTESTED, moments or {}):
        return RangeUse.UNTESTED if Moment.ELSEWHERE in untested else RangeUse.UNTESTED_AT_MOMENTS
    return RangeUse.GOOD


def moments_with(use: RangeUse, moments: Figures) -> list[Moment]:
    """Those at which the range, judged by them alone, comes out so."""
    return [Moment(moment) for moment, rates in moments.items() if range_use(rates) is use]


def could_not_trade(trading: Figures) -> bool:
    """Whether there were orders, and each was too small to place."""
    return not trading["trades"] and bool(trading["waits"].get("below_lot_step"))
