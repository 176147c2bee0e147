"""How much the reader takes. docs/data.md lists these for users."""

from aceformer.errors import AceformerError

MAX_BARS = 10_000_000  # 26 years of M1 bars of a market that trades five days a week
MAX_SORTED_ROWS = 20_000_000  # rows that are not oldest first must all be in memory to be put in order
MAX_COLUMNS = 1_000
MAX_LINE = 65_536  # characters
MAX_EXTRAS = 64  # --feature and --context together
MAX_SYMBOLS = 20_000
MAX_EVENTS = 1_000_000
MAX_NAME = 200  # characters of an event's name that tell it from others
MAX_HEAD = 100  # the table must begin within this many lines

# What a file is (ticks or bars, digits, the spread's unit) is taken from this many rows at its start, so that later
# rows cannot change the values of earlier ones.
OPENING_ROWS = 32


def check_size(count: int, share: float, limit: int, what: str, mend: str) -> None:
    """Refuse at the limit, or as soon as the part read so far shows that the whole is far past it."""
    if count > limit or (count > limit / 100 and count > 1.5 * limit * share):
        raise AceformerError(f"it has more than {limit:,} {what}, which is the limit. {mend}")
