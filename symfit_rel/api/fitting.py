"""`fit`: one formula on one set of rows."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import DataError, FitWarning, SymfitRelError, listing
from ..objectives.losses import objective_of_cost
from ..results.evidence import Evidence
from ..results.fit import Fit
from ..results.verdict import judge
from ..solvers.draws import Hints
from ..solvers.solve import solve
from .options import read_hints
from .prepare import Prepared, check_response, prepare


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
    if absolute_sigma and sigma is None:
        raise SymfitRelError("absolute_sigma=True needs sigma, the standard deviation of each row")
    with np.errstate(all="ignore"):
        prepared = prepare(formula, data, error, loss, threshold, sigma, bounds, fixed, variables)
        hints = read_hints(prepared.curve, start, prepared.problem.bounds, starts, seed)
        check_response(prepared, chosen=error is not None)
        result = fit_prepared(prepared, hints, absolute_sigma)
    for note in result.notes:
        warnings.warn(note, FitWarning, stacklevel=2)
    return result


def fit_prepared(prepared: Prepared, hints: Hints, absolute_sigma: bool) -> Fit:
    curve, rows, problem, sigma = prepared
    if problem.rows < problem.free_size:
        lost = f" ({rows.dropped} more had a missing value)" if rows.dropped else ""
        raise DataError(
            f"{problem.rows} rows{lost} cannot determine {problem.free_size} coefficients, "
            f"{listing(curve.names)}; add rows or fix some, and check that none is a mistyped column"
        )
    problem, route, optimum = solve(problem, hints)
    notes = list(curve.formula.notes)
    if rows.dropped:
        count = "1 row was" if rows.dropped == 1 else f"{rows.dropped} rows were"
        notes.append(f"{count} dropped for a missing value of {listing(rows.gaps)}")
    try:
        notes += judge(problem, optimum, curve.names, rows, curve.formula.variables)
    except SymfitRelError as refusal:
        if curve.formula.notes:  # a mistyped column is then the likely cause
            raise type(refusal)(f"{refusal}. Note that {curve.formula.notes[0]}") from None
        raise
    solution, columns = optimum.solution, rows.columns
    return Fit(
        curve,
        solution.values,
        float(objective_of_cost(problem.loss, solution.cost, problem.threshold, problem.rows)),
        route,
        optimum.searched,
        problem.error,
        problem.loss,
        problem.threshold or None,
        sigma,
        bool(absolute_sigma),
        problem.rows,
        rows.dropped,
        {
            name: (columns[name].item(low), columns[name].item(high))
            for name, (low, high) in rows.extremes.items()
        },
        tuple(notes),
        Evidence(problem, solution, optimum.tried, rows.kept),
    )
