"""The closed bars of one file that a terminal keeps writing."""

import codecs
import os
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError, naming
from aceformer.market.live.filter import BarFilter
from aceformer.market.live.rewrites import Forming, Rewrites
from aceformer.market.read.bars import DEFAULTS, check_options, known_length
from aceformer.market.read.builder import BarBuilder
from aceformer.market.read.files import BLOCK, FEATHER, GZIP, JSON, OLD_EXCEL, PARQUET, ZIP, Text, encoding_of, readable
from aceformer.market.read.layout import Layout, PriceSchema
from aceformer.market.read.limits import MAX_LINE, OPENING_ROWS
from aceformer.market.read.parser import RowParser, with_spellings
from aceformer.market.read.rows import AmbiguousError, Notes, Rows, join
from aceformer.market.read.sources import parse_block, text_source
from aceformer.market.read.symbols import Pick, without_empty_columns
from aceformer.market.timeframe import SECOND, infer_timeframe
from aceformer.notices import Code, Notice

TICK_PERIOD = 300 * SECOND  # the least in which pauses between ticks are counted
RECENT = 1 << 16  # bytes before the offset that are compared at every look
AUDIT_SHARE = 0.02  # of the time may go to checking all the bytes before those


class Feed:
    """Takes what was appended through the parser, the sifting of rewrites, the bad-bar filter and the bar builder.

    After a rewrite it reads from the top. The filter comes before the builder, so that a false row can close no bar.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        patience: float,
        forming: bool,
        state: dict[str, Any],
        fallback: ReadOptions = DEFAULTS,
        tick_length: int | None = None,
        opening_rows: int = OPENING_ROWS,
        from_broker: bool = False,
    ) -> None:
        self.notes = Notes()
        self.parser: RowParser | None = None
        self._builder: BarBuilder | None = None
        self._layout: Layout | None = None
        self._above: list[str] = []  # the lines above the table when the layout was found
        self._options, self._fallback, self._patience = options, fallback, patience
        self._length, self._tick_length, self._opening_rows = check_options(options), tick_length, opening_rows
        self._tail = Tail(path, options.encoding)
        self.pick = Pick(options.symbols)
        self._from_broker, self._saved_filter = from_broker, state.get("screen")
        self._rewrites = Rewrites(
            path.name, self.notes, Forming(forming, state.get("forming", False) and not from_broker)
        )
        self._filter: BarFilter | None = None  # made when rows have shown their time frame
        self._held = 0  # a hash of the bytes that were left unread last time
        self._closed: list[Rows] = []
        self._looked = self._checked = False
        self._error, self._error_since, self._told = "", 0.0, False

    @property
    def length(self) -> int | None:
        """Of the bars given out; None until the first rows have come."""
        return (self._builder.length or self._builder.step) if self._builder and self._builder.rows else None

    @property
    def doubt(self) -> Notice | None:
        """Why the newest price cannot be known, if so."""
        return self._builder.doubt.about(self._tail.path.name) if self._builder and self._builder.doubt else None

    @property
    def waiting(self) -> Notice | None:
        """What keeps the file from being read, once that has lasted."""
        return self._awaited(self._error) if self._error and self._told else None

    @property
    def holding(self) -> Notice | None:
        """Why rows are held back, if they are."""
        return self._rewrites.holding or (self._filter.holding if self._filter else None)

    @property
    def found_forming(self) -> bool:
        """Whether its last line was seen to be a forming bar."""
        return self._rewrites.forming.learnt

    def overdue(self, silence: int) -> bool:
        """Whether a bar should have come within so long after the last."""
        return not self._filter or self._filter.overdue(silence)

    def state(self) -> dict[str, Any]:
        """What was learnt of the file and cannot be read from it again, as JSON."""
        return {"forming": self.found_forming, "screen": self._filter.state() if self._filter else self._saved_filter}

    def poll(self, final: bool = False) -> Rows | None:
        """The bars that have closed since the last call. If `final`, the file has ended and they all have."""
        with naming(self._tail.path):
            self._look(final)
            if self._builder and self._builder.rows:
                if final and self._filter and (held := self._filter.release()):
                    self._build(join([each.row for each in held]))
                known_length(self.length, ticks=False)
                if not self._checked:  # later damage only warns, so as not to stop a run with open positions
                    self._builder.check()
                    self._checked = True
                self._closed += filter(None, [self._builder.flush() if final else self._builder.complete()])
        closed, self._closed = self._closed, []
        return join(closed) if closed else None

    def _look(self, final: bool) -> None:
        first, self._looked = not self._looked, True
        try:
            with self._tail.path.open("rb") as file:
                if self._tail.rewritten(file):
                    self._tail.rewind()
                    self._rewrites.start_again()
                    if self._filter:
                        self._filter.release()
                    self._held = 0
                if final and self._builder:  # the whole lines first: the last may be half-written
                    self._read(file, final, unfinished=False)
                self._read(file, final, unfinished=final)
            self._error = ""
        except IsADirectoryError as error:
            raise AceformerError("it is a folder. Give a file.") from error
        except OSError as error:
            self._wait(f"{error.strerror}.", self._patience * (not first))
        except AceformerError as error:
            if final and self._builder:
                self.notes.add(Notice(Code.FILE_END_LEFT_OUT, name=self._tail.path.name, error=str(error)))
            elif isinstance(error, AmbiguousError) and not final:
                self._wait(str(error), self._patience)
            elif first or final or self._lasts(str(error), self._patience):  # a look during a rewrite can see anything
                raise

    def _read(self, file: IO[bytes], final: bool, unfinished: bool) -> None:
        if self._tail.offset == 0:
            self._find_table(file, final, unfinished)
        assert self.parser and self._layout
        blocks: list[bytes] = []
        parts: list[Rows] = []
        line = self._tail.line
        for block in self._tail.blocks(file, unfinished):
            if not (final or blocks) and hash(block) == self._held:
                return
            text = self._tail.text(block)
            blocks.append(block)
            batch = parse_block(text, line, self._layout, self.notes)
            if batch and len((batch := self.pick.rows(batch)).lines):
                parts.append(self.parser.parse(batch, self.notes))
            line += text.count("\n")
            if self.parser.ticks and len(parts) == 1 and not (np.diff(parts[0]["time"]) < 0).any():
                self._use(b"".join(blocks), parts, final)  # ticks stream; other rows may have to be turned round
                blocks, parts = [], []
        if blocks:
            self._use(b"".join(blocks), parts, final)

    def _use(self, block: bytes, parts: list[Rows], final: bool) -> None:
        assert self.parser and self._builder
        held_line = None
        if parts and len((rows := join(parts))["time"]):
            self._filter = self._filter or self._new_filter(rows)
            rows, unfinished = self._rewrites.new_rows(
                rows, self.parser.ticks, final or self._from_broker, self._filter
            )
            if self._filter:
                rows = self._filter.admit_rows(rows, unfinished if self._rewrites.forming else None)
                for notice in self._filter.take_notices():
                    self.notes.add(notice)
            self._rewrites.use(rows)
            self._build(rows)
            if unfinished and self._rewrites.forming and self._filter and self._filter.opens_next(unfinished):
                self._closed += filter(None, [self._builder.opened(unfinished)])
            held_line = int(unfinished["line"].min()) if unfinished else None
        start = self._tail.offset
        self._tail.advance(block, held_line)
        self._held = hash(block[self._tail.offset - start :])

    def _new_filter(self, rows: Rows) -> BarFilter | None:
        assert self.parser and self._builder
        ticks, saved = self.parser.ticks, self._saved_filter
        if saved:
            length = saved["length"]
        else:
            length = max(self._builder.length or 0, TICK_PERIOD) if ticks else infer_timeframe(np.sort(rows["time"]))
        return BarFilter(length, saved, ticks=ticks, from_broker=self._from_broker) if length else None

    def _build(self, rows: Rows) -> None:
        if self._builder and len(rows["time"]):
            self._closed += filter(None, [self._builder.add(rows)])

    def _find_table(self, file: IO[bytes], final: bool, unfinished: bool) -> None:
        def blocks() -> Iterator[tuple[str, float]]:
            return ((self._tail.text(block), 0) for block in self._tail.blocks(file, unfinished))

        head = next(blocks(), ("", 0))[0]
        if self._layout and head.split("\n", self._layout.skip)[: self._layout.skip] == self._above:
            return
        source = text_source(Text(blocks), PriceSchema(self._options))
        assert source.layout
        if source.columns.long:
            raise AceformerError(
                "it has several tickers side by side, and --follow takes one. Give it a file of its own."
            )
        if self.parser is None:
            options, own = self._options, self.pick.source(source)
            if options.symbols and "symbol" in source.columns.roles:
                options, own = with_spellings(source, options, self._fallback, self.notes), without_empty_columns(own)
            parser = RowParser(own, options, self._fallback, self.notes)
            length = known_length(self._length or self._tick_length, ticks=True) if parser.ticks else self._length
            if parser.opening_rows < self._opening_rows + bool(self._rewrites.forming) and not final:
                raise AmbiguousError(f"it has fewer than the {self._opening_rows} rows that show what it holds.")
            self.parser, self._builder = parser, BarBuilder(parser, length, self.notes)
        elif self._layout and source.columns.roles.keys() != self._layout.columns.roles.keys():
            raise AceformerError("it was rewritten with other columns. Restore them, or start again.")
        self._layout, self._above = source.layout, head.split("\n", source.layout.skip)[: source.layout.skip]

    def _wait(self, reason: str, delay: float) -> None:
        if self._lasts(reason, delay) and not self._told:
            self._told = True
            self.notes.add(self._awaited(reason))

    def _awaited(self, error: str) -> Notice:
        return Notice(Code.FILE_AWAITED, path=str(self._tail.path), error=error)

    def _lasts(self, error: str, seconds: float) -> bool:
        if error != self._error:
            self._error, self._error_since, self._told = error, time.monotonic(), False
        return time.monotonic() - self._error_since >= seconds


class Tail:
    """Remembers how far a file was read, and notices when the part that was read has changed."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self._encoding, self._newline = encoding, b""
        self._decoder: codecs.IncrementalDecoder = codecs.getincrementaldecoder("utf-8")()
        self._after_head = 0
        self._seen = self._audited = (0, 0, 0)  # the file's identity, size and time of change
        self._next_audit = 0.0
        self.rewind()

    def rewind(self) -> None:
        self.offset, self.line = 0, 1
        self._recent, self._checksum = b"", 0

    def rewritten(self, file: IO[bytes]) -> bool:
        """Whether bytes that were read have changed. Old bytes are checked while the file does not grow, so that a
        new bar never waits for that."""
        status = os.fstat(file.fileno())
        before, self._seen = self._seen, (status.st_ino, status.st_size, status.st_mtime_ns)
        file.seek(self.offset - len(self._recent))
        if file.read(len(self._recent)) != self._recent:
            return True
        start = time.monotonic()
        if (
            self.offset <= RECENT
            or self._seen == self._audited
            or self._seen[1] > before[1]
            or start < self._next_audit
        ):
            return False
        file.seek(0)
        checksum = 0
        for position in range(0, self.offset, BLOCK):
            checksum = zlib.crc32(file.read(min(BLOCK, self.offset - position)), checksum)
        self._audited, self._next_audit = self._seen, start + (time.monotonic() - start) / AUDIT_SHARE
        return checksum != self._checksum

    def blocks(self, file: IO[bytes], final: bool) -> Iterator[bytes]:
        """Whole lines from the offset on, which stays where it is. If `final`, the last needs no line end."""
        position = self.offset
        while True:
            file.seek(position)
            data = file.read(min(BLOCK, max(self._seen[1] - position, 0)))
            if position == 0 and not self._learn_encoding(data[:MAX_LINE]):
                return
            end = data.rfind(self._newline)
            if end < 0 and len(data) > 4 * MAX_LINE:  # four bytes a character at most
                raise AceformerError(f"a line is longer than the limit of {MAX_LINE:,} characters.")
            if end < 0:
                yield from [data] if final and data else []
                return
            position += end + len(self._newline)
            yield data[: end + len(self._newline)]

    def text(self, block: bytes) -> str:
        self._decoder.setstate((b"", self._after_head))
        return self._decoder.decode(block, final=True).replace("\r\n", "\n").replace("\r", "\n")

    def advance(self, block: bytes, before_line: int | None = None) -> None:
        """Count a block as read, or only the part of it above a line."""
        if before_line is not None:
            lines = block.split(self._newline, max(before_line - self.line, 0))
            block = block[: len(block) - len(lines[-1])]
        self.offset += len(block)
        self.line += self.text(block).count("\n")
        self._recent = (self._recent + block[-RECENT:])[-RECENT:]
        self._checksum = zlib.crc32(block, self._checksum)

    def _learn_encoding(self, head: bytes) -> bool:
        not_plain = AceformerError("--follow needs a plain text table, not an archive, a workbook, Parquet or JSON.")
        if head.startswith((GZIP, ZIP, PARQUET, FEATHER, OLD_EXCEL)):
            raise not_plain
        if b"\n" not in head and head.count(b"\r") < 2 and len(head) < MAX_LINE:
            return False
        self._decoder = codecs.getincrementaldecoder(self._encoding or encoding_of(head))("replace")
        with readable():
            text = self._decoder.decode(head)
        if JSON.match(text):
            raise not_plain
        self._after_head = self._decoder.getstate()[1]  # what it needs to begin in the middle of the file
        end = b"\n" if b"\n" in head else b"\r"
        spellings = (pad(end, width, b"\0") for width in (1, 2, 4) for pad in (bytes.ljust, bytes.rjust))
        self._newline = next((each for each in spellings if self.text(each) == "\n"), end)
        return True
