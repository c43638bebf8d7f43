"""Dask DataFrames: the rows stay in their partitions, and only reductions and a sample travel."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

import dask
import numpy as np

from ..arrays import Array
from ..compiler.curve import Curve
from ..compiler.program import Program
from ..data.labels import categories, combined
from ..data.rows import NoRows, Rows
from ..errors import DataError, SymfitRelError, listing
from ..objectives.problem import LARGEST_SAMPLE, Problem, join
from ..results.fit import Fit
from ..results.groups import GroupFits
from .checks import check_values
from .options import read_bounds
from .prepare import Prepared, Request, prepare, read_request, settled

T = TypeVar("T")


class _Partition(dict[str, Any]):
    """A partition's columns, with rows that messages can name."""

    def __init__(self, frame: Any, number: int) -> None:
        super().__init__({name: frame[name] for name in frame.columns})
        self.number = number

    def place(self, row: int) -> str:
        return f"row {row + 1} of partition {self.number}"


class _Whole:
    def place(self, row: int) -> str:
        return f"complete row {row + 1}"


@dataclass(eq=False, slots=True)
class ClusterProblem(Problem):
    """Its own columns are a sample, or all the rows where they are that few."""

    total: int = 0
    parts: tuple[Any, ...] = ()  # a delayed Problem, or None, for each partition
    logged: bool = False  # whether y stands for ln y

    @property
    def rows(self) -> int:
        return self.total

    def sample(self, count: int) -> Problem:
        return self.take(slice(None)).sample(count)

    def in_logarithms(self, program: Program, bounds: tuple[Array, Array] | None) -> Problem:
        return replace(Problem.in_logarithms(self, program, bounds), logged=True)  # type: ignore[call-arg]

    def over_blocks(self, function: Callable[..., T], *arguments: Any, rows: int = 0) -> list[T]:
        if self.total <= len(self.y):
            return self.take(slice(None)).over_blocks(function, *arguments, rows=rows)
        work = partial(
            _over_partition, self.take(np.arange(0)), self.logged, function, arguments, rows
        )
        return [result for results in _each(work, self.parts) for result in results]


def _each(function: Callable[..., T], *columns: Any) -> tuple[T, ...]:
    return dask.compute(*(dask.delayed(function, pure=False)(*own) for own in zip(*columns)))


def _over_partition(
    like: Problem,
    logged: bool,
    function: Callable[..., T],
    arguments: tuple,
    rows: int,
    part: Problem | None,
) -> list[T]:
    if part is None:
        return []
    with np.errstate(all="ignore"):
        problem = replace(
            like, inputs=part.inputs, y=np.log(part.y) if logged else part.y, sigma=part.sigma
        )
        # A caller that sets the block's size has large results, so it gets one a partition.
        return problem.over_blocks(function, *arguments, rows=rows and problem.rows)


def _used_columns(request: Request, frame: Any, by: list[str]) -> Any:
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
    frames = _used_columns(request, frame, []).to_delayed()
    numbers = range(len(frames))
    # A partition lacks some levels, so it cannot be asked about the options that name them.
    whole = {
        name: value
        for name, value in (request.fixed or {}).items()
        if name in curve.formula.coefficients
    }
    local = request._replace(bounds=None, fixed=whole, variables=curve.formula.variables)
    counts, dropped, summaries = zip(*_each(partial(_summarise, local), frames, numbers))
    found = [rows for rows in summaries if rows is not None]
    if not found:
        raise NoRows("there are no rows to fit: the data are empty, or each row lacks a value")

    levels = tuple(
        (
            name,
            tuple(
                sorted({label for _, own in found for label in dict(own)[name]}, key=_label_order)
            ),
        )
        for name in curve.level_columns
    )
    curve = settled(curve, key, request.fixed, levels)
    parts = tuple(
        dask.delayed(partial(_rows_of, local, curve), pure=False)(*own)
        for own in zip(frames, numbers)
    )
    share = min(1.0, LARGEST_SAMPLE / sum(counts))
    samples = _each(_sample_of, parts, [int(np.ceil(share * count)) for count in counts])
    sample = join([part for part in samples if part is not None])
    sample.bounds = read_bounds(curve, request.bounds, request.fixed)
    shared = {field.name: getattr(sample, field.name) for field in fields(Problem) if field.init}
    ranges = {
        name: (
            min(rows.ranges[name][0] for rows, _ in found),
            max(rows.ranges[name][1] for rows, _ in found),
        )
        for name in found[0][0].ranges
    }
    gaps = tuple(dict.fromkeys(name for rows, _ in found for name in rows.gaps)) or tuple(ranges)
    if len({np.sign(sample.y.min()), np.sign(sample.y.max())}) > 1 and sample.error != "absolute":
        if request.error != "relative":
            raise DataError(
                f"{curve.formula.response_text} is negative in some partitions and positive in "
                "others; choose error='absolute', or error='relative' to use it anyway"
            )
    rows = Rows(_Whole(), {}, {}, ranges, None, sum(dropped), gaps)
    sigma = (
        request.sigma
        if request.sigma is None or isinstance(request.sigma, str)
        else float(request.sigma)
    )
    return Prepared(curve, rows, ClusterProblem(**shared, total=sum(counts), parts=parts), sigma)


def _label_order(label: Any) -> tuple[bool, Any]:
    return isinstance(label, str), label


def _prepared(request: Request, frame: Any, number: int) -> Prepared | None:
    try:
        with np.errstate(all="ignore"):
            return prepare(request, _Partition(frame, number))
    except NoRows:
        return None


def _summarise(request: Request, frame: Any, number: int) -> tuple[int, int, Any]:
    if (prepared := _prepared(request, frame, number)) is None:
        return 0, len(frame), None
    check_values(prepared, request.error is not None)
    rows = prepared.rows._replace(source=None, columns={}, labels={}, kept=None)
    return prepared.problem.rows, rows.dropped, (rows, prepared.curve.levels)


def _rows_of(request: Request, curve: Curve, frame: Any, number: int) -> Problem | None:
    """A partition's problem, with its levels numbered as in the whole."""
    if (prepared := _prepared(request, frame, number)) is None:
        return None
    codes = [
        np.array([known.index(label) for label in own])[prepared.rows.labels[name][1]]
        for (name, known), (_, own) in zip(curve.levels, prepared.curve.levels)
    ]
    return replace(
        prepared.problem, program=curve.program, inputs=curve.inputs(prepared.rows.columns, codes)
    )


def _sample_of(part: Problem | None, count: int) -> Problem | None:
    return None if part is None else part.sample(count)


def fit_groups_on_cluster(
    request: Request, frame: Any, by: list[str], fit_all: Callable[..., GroupFits]
) -> GroupFits:
    """Bring each group's rows into one partition, and have `fit_all` fit every partition."""
    read = read_request(request, frame)[0].formula
    frame = _used_columns(request, frame, by)
    request = request._replace(variables=read.variables)
    work = partial(_fit_partition, fit_all, request, by)
    parts = [part for part in _each(work, frame.shuffle(on=by).to_delayed()) if part is not None]
    if not parts:
        raise NoRows(
            f"there are no rows to fit: each lacks a value of {listing(list(frame.columns))}"
        )

    stacked = {name: np.concatenate([part.keys[name] for part in parts]) for name in by}
    keys, codes = combined({name: categories(stacked, name) for name in by})
    order = np.argsort(codes)

    def gather(get: Callable[[GroupFits], Array]) -> Array:
        return np.concatenate([get(part) for part in parts])[order]

    def by_name(table: str) -> dict[str, Array]:
        names = dict.fromkeys(name for part in parts for name in part.params)
        return {
            name: gather(
                lambda part, name=name: getattr(part, table).get(name, np.full(len(part), np.nan))
            )  # type: ignore[misc]
            for name in names
        }

    columns = {
        name: gather(attrgetter(name)) for name in ("objective", "n", "ok", "reason", "notes")
    }
    refit = partial(_refit, fit_all, request, frame, keys)
    keyless = sum(part.keyless for part in parts)
    return GroupFits(
        read.shown,
        keys,
        by_name("params"),
        by_name("stderr"),
        **columns,
        keyless=keyless,
        refit=refit,
    )


def _fit_partition(
    fit_all: Callable[..., GroupFits], request: Request, by: list[str], frame: Any
) -> GroupFits | None:
    # The way back to a group's rows would bring them all along.
    return (
        replace(fit_all(request, frame, by, show_progress=False), refit=None)
        if len(frame)
        else None
    )


def _refit(
    fit_all: Callable[..., GroupFits],
    request: Request,
    frame: Any,
    keys: dict[str, Array],
    group: int,
) -> Fit:
    for name, labels in keys.items():
        frame = frame[frame[name] == labels[group]]
    refit = fit_all(request, frame.compute(), list(keys)).refit
    assert refit
    return refit(0)
