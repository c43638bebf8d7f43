"""`fit`: one formula on one set of rows."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.columns import column_names, is_dask
from ..errors import DataError, FitWarning, SymfitRelError, listing
from ..objectives.losses import objective_of_cost
from ..results.evidence import Evidence
from ..results.fit import Fit
from ..results.verdict import judge
from ..solvers.solve import solve
from .checks import check_values
from .options import read_hints
from .prepare import Request, prepare


def fit(
    formula: str,
    data: Any,
    *,
    error: str | None = None,
    loss: str = "l2",
    threshold: float | None = None,
    sigma: Any = None,
    start: Mapping[str, float | tuple[float, float]] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, float] | None = None,
    starts: int | None = None,
    seed: int = 0,
    variables: Sequence[str] | None = None,
    absolute_sigma: bool = False,
) -> Fit:
    """Fit a formula, such as "y ~ y0*exp(-c1*x1)", to a mapping of columns or a table.

    error: "relative" (the default), "log", "absolute" (the default with sigma) or "predicted".
    loss: "l2", "l1", "minimax", "huber" or "gmse". The last two take a `threshold`.
    sigma: what divides each residual: a column, an expression of columns, an array or a number.
        It gives only the proportions, unless `absolute_sigma` is true.
    start: for any coefficients, a value or a (low, high) range to search. None is needed.
    bounds, fixed: (low, high) limits, with None for an open end, and values that are not fitted.
    starts, seed: how many random starts to run, in place of as many as needed, and their seed.
    variables: the names that are columns, where the data alone should not decide.

    Whatever deserves doubt is in `Fit.notes`, and is also issued as a FitWarning.
    """
    options = error, loss, threshold, sigma, start, bounds, fixed, starts, seed, variables
    result = fit_request(Request(formula, *options, absolute_sigma), data)
    for note in result.notes:
        warnings.warn(note, FitWarning, stacklevel=2)
    return result


@np.errstate(all="ignore")
def fit_request(request: Request, data: Any, known: Array | None = None) -> Fit:
    """A fit that issues no warnings. `known` is its optimum, if that has been found already."""
    if on_cluster := is_dask(data):
        from .cluster import prepare_on_cluster

        prepared = prepare_on_cluster(request, data)
    else:
        check_values(prepared := prepare(request, data), request.error is not None)
    curve, rows, problem, sigma = prepared
    hints = read_hints(curve, problem.bounds, request.start, request.starts, request.seed)
    notes = list(curve.formula.notes)
    if rows.dropped:
        notes.append(dropped_note(rows.dropped, rows.gaps))
    try:
        if problem.rows < problem.free_size:
            raise DataError(
                f"there are fewer rows ({problem.rows}) than coefficients ({problem.free_size}: "
                f"{listing(curve.names)}); add rows, or fix some coefficients"
            )
        problem, route, optimum = solve(problem, hints, known)
        notes += judge(problem, optimum, curve.names, rows, curve.formula.variables)
    except SymfitRelError as refusal:
        # A mistyped column or dropped rows may well be the cause.
        unused = {name.lower(): name for name in column_names(data) if name not in rows.ranges}
        for name in curve.names:
            if column := unused.get(name.lower()):
                notes.append(f"{name} is a coefficient here; write {column} for the column")
        if notes:
            raise type(refusal)(f"{refusal}. Note that {notes[0]}") from None
        raise
    solution = optimum.solution
    evidence = Evidence(problem, solution, optimum.tried, rows.kept, fresh=on_cluster)
    result = Fit(
        curve,
        solution.values,
        float(objective_of_cost(problem.loss, solution.cost, problem.threshold, problem.rows)),
        route,
        optimum.searched,
        problem.error,
        problem.loss,
        problem.threshold or None,
        sigma,
        bool(request.absolute_sigma),
        problem.rows,
        rows.dropped,
        rows.ranges,
        tuple(notes),
        evidence,
    )
    if on_cluster:
        # The cluster or its files may be gone by the time that the report is printed.
        _ = result.spread, result.scores
        evidence.fresh = False
    return result


def dropped_note(count: int, columns: Sequence[str]) -> str:
    rows = "1 row was" if count == 1 else f"{count} rows were"
    return f"{rows} dropped for a missing value of {' or '.join(columns)}"
