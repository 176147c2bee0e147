"""What a run has to tell its user beside its figures. Code decides on a notice's code, and `report` words it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Self

MOST_READ = 8  # different notices on the reading of several symbols


class Code(StrEnum):
    """Every kind of notice. Its value stands in summary.json, and its sentence in `report/notices/`."""

    # Reading bars and calendars
    CLEANED = auto()
    COLUMN_PASSED_OVER = auto()
    POINT_READ_AS_DECIMAL = auto()
    PRICES_DIVIDED = auto()
    PRICES_MAY_BE_SCALED = auto()
    READ_AS_CLOSING_TIMES = auto()
    DATED_A_DAY_LATER = auto()
    MAY_BE_CLOSING_TIMES = auto()
    DIGITS_CHANGE = auto()
    SPREAD_READ_AS_POINTS = auto()
    TIMEFRAME_CHANGES = auto()
    NO_SYMBOL_COLUMN = auto()
    SYMBOLS_TOO_SHORT = auto()
    TAKEN_FOR_SHARE = auto()
    LAST_BAR_UNFINISHED = auto()
    PRICE_UNKNOWN = auto()
    NO_EARNINGS_DATE = auto()
    TERMINAL_BARS_BEHIND = auto()
    OF_CONTEXT = auto()
    CONTEXT_CLOCK_UNKNOWN = auto()
    CONTEXT_ENDS_EARLY = auto()
    CONTEXT_TOO_LATE = auto()
    CONTEXT_SILENT = auto()
    CONTEXT_FELL_SILENT = auto()
    CONTEXT_AWAITED = auto()
    OF_CALENDAR = auto()
    EVENT_TIMES_UNREADABLE = auto()
    EVENT_CLOCKS_UNKNOWN = auto()
    EVENTS_CLOCK_UNUSED = auto()
    NO_EVENTS_FOR_SYMBOL = auto()
    EVENTS_SYMBOL_ASSUMED = auto()
    EVENT_DAYS_ASSUMED = auto()
    NEW_YORK_HOURS_ASSUMED = auto()
    FILE_AWAITED = auto()
    FILE_END_LEFT_OUT = auto()
    FILE_REPLACED = auto()
    PAST_ROW_CHANGED = auto()
    LAST_LINE_FORMING = auto()
    LAST_LINE_CLOSED = auto()
    LAST_LINE_HALF_WRITTEN = auto()
    BAR_OUT_OF_ORDER = auto()
    BARS_OF_OTHER_TIMEFRAME = auto()
    BARS_ON_OTHER_LEVEL = auto()
    BAR_WILD_TIME = auto()
    BAR_WILD_PRICE = auto()
    BAR_INCOMPLETE = auto()
    BAR_BORNE_OUT = auto()
    BAR_NOT_BORNE_OUT = auto()
    BARS_MISSING = auto()

    # Account histories
    HISTORY_ROWS_LEFT_OUT = auto()
    POSITION_ROWS_LEFT_OUT = auto()
    POSITIONS_ALIKE = auto()
    FEES_UNPRICED = auto()
    MONEY_UNCONVERTED = auto()
    SYMBOL_BY_PRICES = auto()
    FILLS_MISS_BARS = auto()
    DEALS_CLOCK_GUESSED = auto()
    DEALS_CLOCK_WRONG = auto()
    POSITIONS_OUTSIDE_BARS = auto()
    POSITIONS_IN_OTHER_SYMBOLS = auto()
    POSITIONS_TOO_EARLY = auto()
    POSITIONS_TOO_LATE = auto()
    POSITIONS_AVERAGED = auto()
    POSITIONS_IN_SAMPLE = auto()
    BALANCE_IN_DOUBT = auto()
    CASH_UNUSED = auto()
    LOT_FROM_PROFITS = auto()
    RATE_FROM_PROFITS = auto()
    COSTS_FROM_HISTORY = auto()
    REPLAYS_AT_CLOSES = auto()

    # Models and devices
    SAVED = auto()  # a file of an earlier release holds its notices as sentences
    BASE_OF_OTHER_SHAPE = auto()  # model files hold these four: to rename one, or a fact, takes a migration
    BASE_SAW_LATER_BARS = auto()
    BASE_SAW_VALIDATION = auto()
    LEFT_OUT_OF_TRAINING = auto()
    HEADS_COLLAPSED = auto()
    HEADS_UNCHANGING = auto()
    DEVICES_BROKEN = auto()
    NO_DEVICE = auto()
    JOB_FAILED = auto()
    TOO_SHORT_FOR_FOLDS = auto()
    JOBS_ALREADY_FINISHED = auto()
    CLUSTER_WORKERS = auto()

    # Commands
    OPTIONS_LEFT_OUT = auto()
    DEVICE = auto()
    MODEL = auto()
    FOLLOWING = auto()
    JOBS_RESUMABLE = auto()
    NO_SYMBOL_TABLE = auto()
    EVENTS_UNUSED = auto()
    INPUT_UNUSED = auto()
    CALENDAR_ENDS = auto()
    OTHER_PRICES = auto()
    VOLUME_MISSING = auto()
    SHORT_PAST = auto()
    UNVALIDATED = auto()

    # Results
    IN_SAMPLE = auto()
    WEIGHTS_SAW_PRICES = auto()
    FEW_BASELINES = auto()
    UPDATES_UNDONE = auto()
    SUSPECT_ACCURACY = auto()
    SUSPECT_SIGNAL = auto()
    SUSPECT_LEVELS = auto()
    WRONG_LEVELS = auto()
    STOPS_MISSING = auto()
    DAILY_LOSS_PASSED = auto()
    MIN_EQUITY_PASSED = auto()
    ROLLOVER_PROFIT = auto()
    NO_COSTS = auto()
    SPREAD_MOSTLY_ZERO = auto()
    SPREAD_FROM_FILE = auto()
    DEAR_ROUND_TRIP = auto()
    SWAP_CREDIT = auto()
    FILLS_AT_ROLLOVER = auto()
    FILLS_AT_CLOSE = auto()
    TAKEN_AT_PAR = auto()
    RECKLESS_SHARE = auto()
    CUT_BY_LEVERAGE = auto()
    CUT_BY_MAX_RISK = auto()
    ENDS_EARLY = auto()
    POLICY_SAW_DATES = auto()
    POLICY_FAILED = auto()
    POLICY_FAILED_FOLDS = auto()
    POLICY_WITHOUT_COSTS = auto()
    POLICY_ON_NEW_SYMBOLS = auto()
    POLICY_KEEPS_DEFAULTS = auto()
    UNEQUAL_COSTS = auto()
    FEW_SHARED_BARS = auto()
    MORE_NOTICES = auto()

    # Risk, forecasts and policies
    NO_TRAINING_CHECKPOINT = auto()
    TRAINING_RESUMABLE = auto()
    SYMBOLS_LEFT_OUT = auto()
    FORECAST_IN_SAMPLE = auto()
    STOPS_WITHOUT_NEWS = auto()
    WICKS_ESTIMATED = auto()
    RISK_WITHOUT_COSTS = auto()
    TARGET_BELOW_COSTS = auto()
    LOT_UNKNOWN = auto()
    BEYOND_MARGIN = auto()
    HINDSIGHT = auto()
    NOTHING_DENOISED = auto()
    CAUSAL_IS_CLOSE = auto()
    SIGNAL_UNUSED = auto()
    DEALS_BEFORE_EXPERIENCE = auto()
    DEALS_AFTER_EXPERIENCE = auto()
    REWARDS_DIFFER = auto()
    POLICY_KEEPS_TERMS = auto()
    POLICY_SIZES_UNUSED = auto()

    # Learning online
    FIRST_BAR_AWAITED = auto()
    STREAM_IN_SAMPLE = auto()
    NO_RUN_CHECKPOINT = auto()
    RUN_RESUMED = auto()
    OPTIONS_KEPT = auto()
    CASH_KEPT = auto()
    OPTIONS_CHANGED = auto()
    PAST_BARS_GONE = auto()
    PAST_BARS_CHANGED = auto()
    RUN_STATE = auto()
    SOURCE_BEHIND = auto()
    READ_AGAIN_ON_RESUME = auto()
    UPDATE_UNDONE = auto()
    FILLED = auto()
    TROUBLE_PASSED = auto()
    NOT_WRITTEN = auto()
    RUN_FAILED = auto()
    POSITION_LEFT_OPEN = auto()
    TRADED_LIVE = auto()

    # Brokers
    TERMINAL_ATTACHED = auto()
    TERMINAL_AWAITED = auto()
    TERMINAL_UNAVAILABLE = auto()
    PYTHON_TRADING_OFF = auto()
    ALGO_TRADING_OFF = auto()
    LOT_SIZE_UNUSED = auto()
    TERMINAL_LOADING = auto()
    TERMINAL_TOO_FEW_BARS = auto()
    TERMINAL_SHORT_HISTORY = auto()
    TERMINAL_BAR_WITHOUT_PRICE = auto()
    REQUEST_REFUSED = auto()
    REQUEST_UNANSWERED = auto()
    REQUEST_LOST = auto()
    REQUEST_IN_DOUBT = auto()
    REQUEST_PAUSED = auto()
    ORDER_STALE = auto()
    ENTRY_TOO_SMALL = auto()
    ENTRY_AWAITS_MINUTES = auto()
    ENTRY_AWAITS_SPREAD = auto()
    ENTRY_LATE = auto()
    ENTRY_LATE_BY_SPREAD = auto()
    ENTRY_OVERTAKEN = auto()
    ENTRY_BEYOND_RISK = auto()
    ENTRY_LEVELS_TOO_NEAR = auto()
    STOP_RESTORED = auto()
    STOP_TIGHTENED = auto()
    TARGET_KEPT = auto()
    TARGET_RESTORED = auto()
    POSITION_FOREIGN = auto()
    POSITION_SHARED = auto()
    ADVISOR_NOTE = auto()
    ADVISOR_BLOCKED = auto()
    ADVISOR_ON_OTHER_BAR = auto()
    ADVISOR_LINE_INCOMPLETE = auto()
    ADVISOR_OUTDATED = auto()


@dataclass(init=False)
class Notice:
    """A code, the facts that its sentence needs, and the symbol that it is about, if any."""

    code: Code
    symbol: str | None
    facts: dict[str, Any]  # numbers, names and lists of them, so that they go into JSON

    def __init__(self, code: Code, symbol: str | None = None, **facts: Any) -> None:
        self.code, self.symbol, self.facts = Code(code), symbol, facts

    def about(self, symbol: str | None) -> Self:
        return type(self)(self.code, symbol, **self.facts)

    def to_json(self) -> dict[str, Any]:
        """The form in summary.json and in stored files. `Notice(**form)` reads it back."""
        return {"code": self.code.value, "symbol": self.symbol, **self.facts}


def by_symbol(notices: Mapping[str, Iterable[Notice]], most: int | None = None) -> list[Notice]:
    """Each symbol's notices, once each. Of several symbols they name theirs, and are cut to `most` different ones."""
    alike: dict[str, dict[str, Notice]] = {}
    for symbol, own in notices.items():
        for notice in own:
            alike.setdefault(repr(notice), {})[symbol] = notice.about(symbol) if len(notices) > 1 else notice
    kept = list(alike.values())[: most if len(notices) > 1 else None]
    rest = [Notice(Code.MORE_NOTICES, count=len(alike) - len(kept))] if len(kept) < len(alike) else []
    return [notice for group in kept for notice in group.values()] + rest


def distinct(notices: Iterable[Notice]) -> list[Notice]:
    """Each once, in order."""
    return list({repr(notice): notice for notice in notices}.values())
