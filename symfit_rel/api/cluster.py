"""A Dask DataFrame, checked partition by partition and joined into one problem."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..compiler.curve import Curve, Levels
from ..data.columns import Part
from ..data.rows import NoRows, Rows
from ..errors import DataError, SymfitRelError
from ..objectives.partitions import compute_each, delay_each, partitioned
from ..objectives.problem import Problem
from .checks import check_values
from .options import read_bounds, whole_fixed
from .prepare import Prepared, Request, prepare, read_request, settled


class _Summary(NamedTuple):
    used: int
    dropped: int
    ranges: dict[str, tuple[float, float]]
    gaps: tuple[str, ...]
    levels: Levels
    sigma: str | float | None


def used_columns(request: Request, frame: Any, by: tuple[str, ...] = ()) -> Any:
    if np.ndim(request.sigma):
        raise SymfitRelError("with a Dask DataFrame, give sigma as a column or an expression")
    curve, _, names = read_request(request, frame)
    return frame[list(dict.fromkeys([*names, *curve.level_columns, *by]))]


def prepare_on_cluster(request: Request, frame: Any) -> Prepared:
    """Two passes: one checks and counts the rows, and one draws the sample."""
    curve, key, _ = read_request(request, frame)
    if request.loss != "l2":
        raise SymfitRelError(
            f"loss={request.loss!r} needs all the rows in one place, so it cannot fit a Dask "
            "DataFrame; use loss='l2', or fit frame.compute() or a sample"
        )
    frames = used_columns(request, frame).to_delayed()
    # A partition lacks some levels, so it cannot be asked about the options that name them.
    fixed = dict(whole_fixed(curve, request.fixed or {}))
    local = request._replace(bounds=None, fixed=fixed, variables=curve.formula.variables)
    summaries = compute_each(partial(_summarise, local), frames, range(len(frames)))
    if not (found := [summary for summary in summaries if summary.used]):
        raise NoRows("there are no rows to fit: the data are empty, or each row lacks a value")

    levels = tuple((name, _all_labels(found, name)) for name in curve.level_columns)
    curve = settled(curve, key, request.fixed, levels)
    parts = delay_each(partial(_rows_of, local, curve), frames, range(len(frames)))
    problem = partitioned(parts, [summary.used for summary in found])
    problem.bounds = read_bounds(curve, request.bounds, request.fixed)
    mixed = problem.y.min() < 0 < problem.y.max()
    if mixed and problem.error != "absolute" and request.error != "relative":
        raise DataError(
            f"{curve.formula.response_text} is negative in some partitions and positive in "
            "others; choose error='absolute', or error='relative' to use it anyway"
        )
    ends = {name: np.array([own.ranges[name] for own in found]) for name in found[0].ranges}
    ranges = {name: (float(pairs.min()), float(pairs.max())) for name, pairs in ends.items()}
    gaps = tuple(dict.fromkeys(name for own in found for name in own.gaps)) or tuple(ranges)
    whole = Part({}, lambda row: f"complete row {row + 1}")
    rows = Rows(whole, {}, {}, ranges, None, sum(own.dropped for own in summaries), gaps)
    return Prepared(curve, rows, problem, found[0].sigma)


def _all_labels(summaries: list[_Summary], column: str) -> tuple[Any, ...]:
    labels = {label for summary in summaries for label in dict(summary.levels)[column]}
    return tuple(sorted(labels, key=lambda label: (isinstance(label, str), label)))


def _prepared(request: Request, frame: Any, number: int) -> Prepared | None:
    columns = {name: frame[name] for name in frame.columns}
    part = Part(columns, lambda row: f"row {row + 1} of partition {number}")
    try:
        with np.errstate(all="ignore"):
            return prepare(request, part)
    except NoRows:
        return None


def _summarise(request: Request, frame: Any, number: int) -> _Summary:
    if (prepared := _prepared(request, frame, number)) is None:
        return _Summary(0, len(frame), {}, (), (), None)
    check_values(prepared, request.error is not None)
    curve, rows, problem, sigma = prepared
    return _Summary(problem.rows, rows.dropped, rows.ranges, rows.gaps, curve.levels, sigma)


def _rows_of(request: Request, curve: Curve, frame: Any, number: int) -> Problem | None:
    """A partition's problem, with its levels numbered as in the whole."""
    if (prepared := _prepared(request, frame, number)) is None:
        return None
    codes = [
        np.array([known.index(label) for label in own])[prepared.rows.labels[name][1]]
        for (name, known), (_, own) in zip(curve.levels, prepared.curve.levels)
    ]
    inputs = curve.inputs(prepared.rows.columns, codes)
    return replace(prepared.problem, program=curve.program, inputs=inputs)
