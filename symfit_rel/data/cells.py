"""Which number a cell's text spells, for one cell or for a column of Arrow strings."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array

SAMPLE = 1000  # rows enough to see how a column is written

# These patterns serve both Python's `re` and Arrow's RE2.
SHEET_ERROR = r"#(N/A|NV|DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)"
MISSING = rf"(?i:|na|n/a|<na>|[-+]?nan|null|none|{SHEET_ERROR})"
TWO_READINGS = r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
DATE = r"([0-9]{1,4}[-/. ]([0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{1,4}|[0-9]{1,2}:[0-9]{2}).*"
_GAPS = " \u00a0\u202f\u2009'’"
_THOUSANDS = {".": f"[,{_GAPS}]", ",": f"[.{_GAPS}]"}
# The numbers that can be written with each decimal mark.
NUMBER = {
    mark: rf"[-+−]?(([0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+−]?[0-9]+)?"
    rf"|[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+([{mark}][0-9]*)?)"
    for mark, thousands in _THOUSANDS.items()
}
is_number = re.compile("|".join(NUMBER.values())).fullmatch
is_missing = re.compile(MISSING).fullmatch


# pa.array and to_numpy import pandas where it is installed, which takes longer than a whole fit.
# The next two functions go through buffers instead.
def to_arrow(cells: Sequence[str]) -> pa.ChunkedArray:
    encoded = [cell.encode() for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.chunked_array([pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)])


def to_numpy(column: pa.ChunkedArray, dtype: type) -> Array:
    """A copy of a numeric column, with NaN for nulls."""
    kind = pa.from_numpy_dtype(dtype)
    converted = pc.cast(column, kind, safe=False, memory_pool=pa.system_memory_pool())
    chunks = [chunk for chunk in converted.chunks if len(chunk)]
    parts: list[Array] = [
        np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * kind.byte_width)
        for chunk in chunks
    ]
    values = np.concatenate([np.empty(0, dtype), *parts])
    if column.null_count:
        values[to_numpy(column.is_null(), np.uint8) > 0] = np.nan
    return values


def select(cells: pa.ChunkedArray, keep: Array) -> pa.ChunkedArray:
    bits = pa.py_buffer(np.packbits(keep, bitorder="little"))
    return cells.filter(pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits]))


def matches(cells: pa.ChunkedArray, pattern: str) -> Array:
    """Which cells match the pattern from end to end."""
    return to_numpy(pc.match_substring_regex(cells, f"^(?s:{pattern})$"), np.uint8) > 0


def possible_marks(cells: pa.ChunkedArray) -> set[str]:
    """The decimal marks with which every cell is a number or missing."""
    return {mark for mark in NUMBER if matches(cells, f"{NUMBER[mark]}|{MISSING}").all()}


def plain_floats(cells: pa.ChunkedArray) -> Array | None:
    """The quick way: the values, if all are finite, without thousands, and have one reading."""
    if cells.null_count:
        return None
    marks = possible_marks(cells[:SAMPLE])
    if not marks or ("," in marks and pc.any(pc.match_substring(cells, ".")).as_py()):
        return None
    if marks == {","}:
        cells = pc.replace_substring(cells, ",", ".")
    try:
        values = to_numpy(cells, np.float64)
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


def floats(cells: pa.ChunkedArray, mark: str) -> Array:
    """The values of cells that all match NUMBER[mark]."""
    cells = pc.replace_substring_regex(cells, _THOUSANDS[mark], "")
    cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), mark, ".")
    return to_numpy(cells, np.float64)
