"""The unread lines of a text file that another program writes."""

import codecs
import os
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from aceformer.errors import AceformerError
from aceformer.market.limits import MAX_LINE
from aceformer.market.packing import FEATHER, GZIP, OLD_EXCEL, PARQUET, ZIP, readable
from aceformer.market.sources import BLOCK, JSON, encoding_of

RECENT = 1 << 16  # bytes before the offset that are compared at every look
AUDIT_SHARE = 0.02  # of the time may go to checking all the bytes before those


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
