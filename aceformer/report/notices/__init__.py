"""The sentence for each notice: a format string or a function, which takes the notice's facts by name."""

import re
from collections.abc import Iterable
from typing import Any

from aceformer.errors import listed
from aceformer.notices import Code, Notice
from aceformer.report.notices import advice, brokers, commands, deals, models, online, reading, results

SENTENCES = {
    code: sentence
    for subject in (commands, reading, deals, models, results, advice, online, brokers)
    for code, sentence in subject.SENTENCES.items()
}

UNDOING = (  # what can undo a result, and so stands before it: the gravest first
    Code.IN_SAMPLE,
    Code.FORECAST_IN_SAMPLE,
    Code.POSITIONS_IN_SAMPLE,
    Code.WEIGHTS_SAW_PRICES,
    Code.POLICY_SAW_DATES,
    Code.HINDSIGHT,
    Code.SUSPECT_SIGNAL,
    Code.SUSPECT_LEVELS,
    Code.SUSPECT_ACCURACY,
    Code.MIN_EQUITY_PASSED,
    Code.DAILY_LOSS_PASSED,
    Code.WRONG_LEVELS,
    Code.STOPS_MISSING,
    Code.NO_COSTS,
    Code.RISK_WITHOUT_COSTS,
    Code.SPREAD_MOSTLY_ZERO,
    Code.POLICY_WITHOUT_COSTS,
    Code.UNEQUAL_COSTS,
    Code.DEAR_ROUND_TRIP,
    Code.LOT_UNKNOWN,
    Code.BEYOND_MARGIN,
    Code.POSITION_ROWS_LEFT_OUT,
    Code.ROLLOVER_PROFIT,
    Code.RECKLESS_SHARE,
    Code.OTHER_PRICES,
    Code.TERMINAL_BARS_BEHIND,
    Code.DEALS_CLOCK_WRONG,
    Code.POLICY_FAILED,
    Code.POLICY_FAILED_FOLDS,
    Code.UNVALIDATED,
    Code.SYMBOLS_LEFT_OUT,
)
ASIDES = {  # they ask nothing of the user and bear on no money, so a short answer may leave them out
    Code.DATED_A_DAY_LATER,
    Code.EVENTS_CLOCK_UNUSED,
    Code.FEW_BASELINES,
    Code.HEADS_COLLAPSED,
    Code.HEADS_UNCHANGING,
    Code.INPUT_UNUSED,
    Code.PRICES_DIVIDED,
    Code.UPDATES_UNDONE,
}
ROUTINE = {"text", "empty", "unordered", "repeated", "filler", "flat", "no_volume", "adjusted"}  # kinds of cleaning
SUBJECTS = ("kind", "option", "text", "notice")  # facts that say what a notice is about, and not how much or when
SENTENCE_END = re.compile(r"(?<=[^A-Z]\.) ")  # and not that of APPLE INC.
MOST_ALIKE = 2  # sentences that differ only in their figures


def gravest_first(notices: Iterable[Notice]) -> list[Notice]:
    """Those that undo a result, and then the others in their own order."""
    return sorted(notices, key=lambda notice: UNDOING.index(notice.code) if notice.code in UNDOING else len(UNDOING))


def is_aside(notice: Notice) -> bool:
    return notice.code in ASIDES or (notice.code is Code.CLEANED and notice.facts["kind"] in ROUTINE)


def say(notice: Notice) -> str:
    """The notice in words, after its symbol if it has one."""
    sentence = SENTENCES[notice.code]
    text = sentence.format(**notice.facts) if isinstance(sentence, str) else sentence(**notice.facts)
    return f"{notice.symbol}: {text}" if notice.symbol else text


def say_all(notices: Iterable[Notice], gist: bool = False) -> list[str]:
    """Each sentence once, after all the symbols that it is about."""
    concerned: dict[tuple[str, bool], dict[str, None]] = {}
    for notice in notices:
        text = say(notice.about(None))
        concerned.setdefault((SENTENCE_END.split(text)[0] if gist else text, bool(notice.symbol)), {})[
            notice.symbol or ""
        ] = None
    return [f"{listed(list(symbols))}: {text}" if named else text for (text, named), symbols in concerned.items()]


def say_briefly(notices: Iterable[Notice], gist: bool = False) -> list[str]:
    """As `say_all`. But where many symbols have the same notice, each with its own figures, one speaks for all.

    The `gist` of each is its first sentence, which says what is wrong, and not yet what to do.
    """
    alike: dict[tuple[object, ...], list[Notice]] = {}
    for notice in notices:
        subject = (repr(notice.facts.get(name)) for name in SUBJECTS)
        alike.setdefault((notice.code, bool(notice.symbol), *subject), []).append(notice)
    said = []
    for group in alike.values():
        first, *others = dict.fromkeys(notice.symbol or "" for notice in group)
        sentences = say_all(group, gist)
        if len(sentences) > MOST_ALIKE and others:
            sentences = say_all((notice for notice in group if notice.symbol == first), gist)
            sentences[-1] += f" Likewise {listed(others)}."
        said += sentences
    return said


def summarised(notices: list[Notice]) -> dict[str, Any]:
    """A summary's two keys for them: `warnings` for people, and `notices` for programs."""
    return {"warnings": say_all(notices), "notices": [notice.to_json() for notice in notices]}
