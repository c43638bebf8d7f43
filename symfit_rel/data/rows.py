"""The rows that a fit can use: of one length, complete and finite."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import DataError, listing
from .columns import categories, numbers, place

# Up to this many rows a fit keeps its own copy, safe from later changes to the caller's arrays.
COPIED_ROWS = 100_000


class Rows(NamedTuple):
    source: Any
    columns: dict[str, Array]
    labels: dict[str, tuple[Array, Array]]  # the labels in use, and each row's number among them
    extremes: dict[str, tuple[int, int]]  # the rows of each column's least and greatest value
    kept: Array | None  # the position of each row in the source, where some were dropped
    dropped: int = 0
    gaps: tuple[str, ...] = ()  # the columns with missing values

    def place(self, row: int) -> str:
        return place(self.source, int(row if self.kept is None else self.kept[row]))

    def places(self, rows: Array) -> str:
        more = f" and {len(rows) - 3} more" if len(rows) > 3 else ""
        shown = [self.place(row) for row in rows[:3]]
        return ", ".join(shown) + more if more else listing(shown)


def read_rows(
    data: Any,
    names: Sequence[str],
    label_names: Sequence[str] = (),
    extra: Mapping[str, Array] | None = None,
) -> Rows:
    """The named columns and the `extra` ones, without the rows in which any is missing."""
    columns = {name: numbers(data, name) for name in names}
    labels = {name: categories(data, name) for name in label_names} if label_names else {}
    if extra:
        columns.update(extra)
    count = len(columns[names[0]])
    extremes, complete = {}, count > 0
    for name, column in columns.items():
        if len(column) != count:
            raise unequal_lengths(columns, labels)
        if count <= COPIED_ROWS:
            columns[name] = column = column.copy()
        if complete:
            # One scan finds the range and, as NaN wins both ways, whether all is finite.
            extremes[name] = low, high = column.argmin(), column.argmax()
            complete = -math.inf < column[low] and column[high] < math.inf
    for _, codes in labels.values():
        if len(codes) != count:
            raise unequal_lengths(columns, labels)
        complete = complete and codes.min() >= 0
    if complete:
        return Rows(data, columns, labels, extremes, None)  # type: ignore[arg-type]
    return _without_gaps(data, columns, labels)


def unequal_lengths(
    columns: Mapping[str, Array], labels: Mapping[str, tuple[Array, Array]]
) -> DataError:
    arrays = {**columns, **{name: codes for name, (_, codes) in labels.items()}}
    lengths = [f"{name} has {len(array)}" for name, array in arrays.items()]
    return DataError(f"the columns differ in length: {listing(lengths)}; give each a value a row")


def _without_gaps(
    data: Any, columns: dict[str, Array], labels: dict[str, tuple[Array, Array]]
) -> Rows:
    missing = {name: np.isnan(column) for name, column in columns.items()}
    missing |= {name: codes < 0 for name, (_, codes) in labels.items()}
    gap = np.logical_or.reduce(list(missing.values()))
    kept, gaps = np.flatnonzero(~gap), tuple(name for name, mask in missing.items() if mask.any())
    if not len(kept):
        cause = f"each lacks a value of {listing(gaps)}" if gaps else "the data are empty"
        raise DataError(f"there are no rows to fit: {cause}")
    columns = {name: column[kept] for name, column in columns.items()}
    for name, (names, codes) in labels.items():
        used = np.bincount(codes[kept], minlength=len(names)) > 0
        labels[name] = names[used], (np.cumsum(used, dtype=np.int32) - 1)[codes[kept]]
    extremes = {name: (column.argmin(), column.argmax()) for name, column in columns.items()}
    rows = Rows(data, columns, labels, extremes, kept, len(gap) - len(kept), gaps)  # type: ignore[arg-type]
    for name, column in columns.items():
        if len(infinite := np.flatnonzero(np.isinf(column))):
            raise DataError(
                f"column {name!r} is infinite in {rows.places(infinite)}; correct the value, or "
                "make it NaN to have the row dropped"
            )
    return rows
