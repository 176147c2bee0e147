"""Notices on a learned policy: how far its validation vouches for a run."""

from collections.abc import Collection

from aceformer.config.option import flag_of
from aceformer.deals.join import same_symbols
from aceformer.notices import Code, Notice, by_symbol
from aceformer.rl.judged import is_stranger, kept_options
from aceformer.rl.learned import FLAT, LearnedPolicy
from aceformer.trading.backtest import Backtest
from aceformer.trading.terms import Terms
from aceformer.workflows.caveats import NAMELESS


def validation_caveats(terms: Terms, symbols: Collection[str]) -> list[Notice]:
    """How far the learned policy's validation vouches for trading these symbols. Nameless bars may be any symbol's."""
    learned: LearnedPolicy = terms.policy.learned
    known = learned.validation.get("symbols", [NAMELESS])
    caveats = failed_validation(learned) + costless_validation(learned)
    new = [symbol for symbol in symbols if symbol != NAMELESS and not same_symbols(symbol, known)]
    if new and NAMELESS not in known and learned.kept != FLAT:
        caveats.append(Notice(Code.POLICY_ON_NEW_SYMBOLS, known=known, new=new))
    if learned.unit_lots and learned.kept != FLAT:
        caveats.append(Notice(Code.POLICY_KEEPS_DEFAULTS))
    return caveats + kept_terms(terms, symbols)


def kept_terms(terms: Terms, symbols: Collection[str]) -> list[Notice]:
    """Which terms the run takes from its learned policy, and which symbols cannot have them."""
    judged = terms.policy.learned.judged_on
    if not judged.instruments or terms.policy.learned.kept == FLAT:
        return []
    each: dict[str, list[Notice]] = {symbol: [] for symbol in symbols}
    for symbol, own in each.items():
        if kept := kept_options(terms, symbol):
            own.append(Notice(Code.POLICY_KEEPS_TERMS, options={flag_of(name): kept[name] for name in kept}))
        if is_stranger(judged, terms, symbol):
            used, known = terms.instrument(symbol), list(judged.instruments)
            own.append(Notice(Code.POLICY_SIZES_UNUSED, known=known, lot_size=used.lot_size, leverage=used.leverage))
    return by_symbol(each)


def failed_validation(learned: LearnedPolicy) -> list[Notice]:
    """A notice if the policy did not beat the simpler ways."""
    validation = learned.validation
    return [] if validation["passed"] else [Notice(Code.POLICY_FAILED, kept=learned.kept, validation=validation)]


def costless_validation(learned: LearnedPolicy) -> list[Notice]:
    """A notice if a policy that trades was validated without costs."""
    return [Notice(Code.POLICY_WITHOUT_COSTS)] if learned.validation.get("costless") and learned.kept != FLAT else []


def policy_caveats(run: Backtest, terms: Terms) -> list[Notice]:
    """Those of a backtest that a learned policy traded."""
    learned = terms.policy.learned
    if not learned.folds:
        return validation_caveats(terms, run.books)
    failed = sum(not fold["passed"] for fold in learned.folds)
    notice = Notice(Code.POLICY_FAILED_FOLDS, failed=failed, folds=len(learned.folds), kept=learned.validation["keep"])
    return ([notice] if failed else []) + kept_terms(terms, run.books)
