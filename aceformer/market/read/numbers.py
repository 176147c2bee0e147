"""Numbers as people and spreadsheets write them."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aceformer.market.read.vocabulary import CURRENCY, MISSING, SUFFIXES

SIDE_WORDS = {1: "true yes buy long", 0: "false no flat", -1: "sell short"}
OTHER_MARK = {".": ",", ",": "."}
TO_FLOAT = pc.CastOptions.unsafe(pa.float64())


def parse_numbers(cells: pa.Array, decimal: str) -> np.ndarray:
    """Floats, with NaN for a missing value and infinity for a cell that is no number."""
    if not pa.types.is_string(cells.type):
        return _floats(cells)
    with suppress(pa.ArrowInvalid):  # nearly every file has bare numbers
        if decimal == ".":
            return _floats(cells)
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            return _floats(pc.replace_substring(cells, ",", "."))
    text = _undecorated(cells)
    readable = pc.match_substring_regex(text, _grammar(decimal))
    bare = pc.replace_substring_regex(text, f"[ '’+{OTHER_MARK[decimal]}]", "")
    for old, new in {decimal: ".", **SUFFIXES}.items():
        bare = pc.replace_substring(bare, old, new)
    return _floats(pc.if_else(readable, bare, pc.if_else(pc.is_in(text, pa.array(MISSING)), "nan", "inf")))


def parse_sides(cells: pa.Array, decimal: str) -> np.ndarray:
    """A signal's cells. Only an empty one is missing, since that keeps a position open."""
    numbers = parse_numbers(cells, decimal)
    if not pa.types.is_string(cells.type):
        return numbers
    text = np.array(pc.utf8_trim(pc.utf8_lower(cells.fill_null("")), ' \t"').to_pylist(), str)
    words = [np.isin(text, SIDE_WORDS[side].split()) for side in SIDE_WORDS]
    numbers = np.where(np.strings.endswith(text, "%"), numbers / 100, numbers)
    return np.select([*words, np.isnan(numbers) & (text != "")], [*map(float, SIDE_WORDS), 0.0], numbers)


def parse_levels(cells: pa.Array, decimal: str) -> np.ndarray:
    """A stop's or a target's cells. A percentage is no price."""
    numbers = parse_numbers(cells, decimal)
    if not pa.types.is_string(cells.type):
        return numbers
    return np.where(pc.match_substring(cells.fill_null(""), "%").to_numpy(zero_copy_only=False), np.inf, numbers)


def decimal_evidence(columns: list[pa.Array]) -> tuple[str | None, str | None]:
    """The decimal mark that these columns prove, the earlier ones first; or else a cell that reads both ways."""
    doubtful: list[str] = []
    for cells in columns:
        if pa.types.is_string(cells.type):
            text = _undecorated(cells)
            point, comma = (pc.match_substring_regex(text, _grammar(mark)) for mark in ".,")
            lead = point.true_count - comma.true_count
            if lead:
                return "." if lead > 0 else ",", None
            for mark in ".,":
                doubtful += text.filter(pc.and_(point, pc.match_substring(text, mark)))[:1].to_pylist()
    return None, max(doubtful, key=lambda cell: "," in cell, default=None)


def _grammar(decimal: str) -> str:
    mark = re.escape(decimal)
    whole = rf"\d+|[1-9]\d{{0,2}}([ '’{OTHER_MARK[decimal]}]\d{{2,3}})*[ '’{OTHER_MARK[decimal]}]\d{{3}}"
    return rf"^[-+]?(({whole})({mark}\d*)?|{mark}\d+)(e[-+]?\d{{1,3}}| ?[{''.join(SUFFIXES)}])?$"


def _undecorated(cells: pa.Array) -> pa.Array:
    text = pc.utf8_lower(pc.utf8_normalize(cells.fill_null(""), "NFKC"))
    text = pc.utf8_trim(pc.replace_substring_regex(text, CURRENCY, ""), ' \t"')
    return pc.replace_substring_regex(text, r"^(?:−(.+)|\((.+)\))$", r"-\1\2")


def _floats(cells: pa.Array) -> np.ndarray:
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):  # Arrow's cast is slow to call
        return np.asarray(cells.to_numpy(zero_copy_only=False), np.float64)
    return pc.cast(cells, options=TO_FLOAT).to_numpy(zero_copy_only=False)
