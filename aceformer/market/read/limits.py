"""How much the reader takes. docs/reference.md lists these for users."""

from aceformer.errors import AceformerError

MAX_BARS = 10_000_000  # 26 years of M1 bars of a market that trades five days a week
MAX_SORTED_ROWS = 20_000_000  # rows that are not oldest first must all be in memory to be put in order
MAX_COLUMNS = 1_000
MAX_LINE = 65_536  # characters
MAX_EXTRAS = 64  # --feature and --context together
MAX_SYMBOLS = 20_000
MAX_EVENTS = 1_000_000
MAX_NAME = 200  # characters of an event's name that tell it from others
MAX_SHEET_ROWS = 1_048_576  # Excel's own
MAX_DOCUMENT = 256 << 20  # bytes of JSON, of a web page or of an unpacked workbook, which are read whole
MAX_TEXT_LINES = 10_000  # lines close together that are no rows
MAX_SKIPPED = 2_000_000  # more rows without data than with; a spreadsheet can leave a million empty ones
MAX_EXPANSION = 200  # prices pack to a fifth or a twentieth of their size
SMALL = 16 << 20  # unpacked bytes that are quickly read, whatever they hold
MAX_HEAD = 100  # the table must begin within this many lines

# What a file is (ticks or bars, digits, the spread's unit) is taken from this many rows at its start, so that later
# rows cannot change the values of earlier ones.
OPENING_ROWS = 32
SAMPLE_ROWS = 1000  # the opening rows are looked for among these, which also show the step between bars


def check_size(count: int, share: float, limit: int, what: str, mend: str) -> None:
    """Refuse at the limit, or as soon as the part read so far shows that the whole is far past it."""
    if count > limit or (count > limit / 100 and count > 1.5 * limit * share):
        raise AceformerError(f"it has more than {limit:,} {what}, which is the limit. {mend}")


def check_skipped(skipped: int, used: int) -> None:
    if skipped > MAX_SKIPPED + used:
        raise AceformerError(
            f"it has over {MAX_SKIPPED:,} more empty, repeated or unreadable rows than rows of data, which is the "
            "limit. Delete them, or export it again."
        )


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(SMALL, MAX_EXPANSION * packed):
        raise AceformerError(
            f"it unpacks to more than {MAX_EXPANSION} times its size, which is the limit, and which no table of "
            "prices does. Export or download it again."
        )


def check_document(size: float) -> None:
    if size > MAX_DOCUMENT:
        raise AceformerError(
            f"it holds more than {MAX_DOCUMENT >> 20} MB, which is the limit for JSON and workbooks. Save it as CSV."
        )
