"""Refusals of values on which the chosen error is undefined, or the default makes no sense."""

import numpy as np

from ..arrays import Array
from ..errors import DataError
from ..objectives.problem import Problem
from .prepare import Prepared

# Beyond this size of y, or its reciprocal, squared absolute errors leave the range of floats.
_LARGEST = 1e140


def check_values(prepared: Prepared, error_was_chosen: bool) -> None:
    curve, rows, problem, _ = prepared
    y, sigma = problem.y, problem.sigma
    if rows.infinite:
        where = rows.places(np.isinf(rows.columns[rows.infinite]))
        raise DataError(
            f"column {rows.infinite!r} is infinite in {where}; "
            "correct the value, or leave it out to have the row dropped"
        )
    if curve.response is None:
        low, high = rows.ranges[curve.formula.response_columns[0]]
    elif not -np.inf < (low := y.min()) <= (high := y.max()) < np.inf:
        raise DataError(
            f"the left side, {curve.formula.response_text}, is undefined in "
            f"{rows.places(~np.isfinite(y))}; drop such rows, or fit the plain column"
        )
    if sigma is not None and not 0 < sigma[sigma.argmin()] <= sigma[sigma.argmax()] < np.inf:
        bad = ~((sigma > 0) & (sigma < np.inf))
        raise DataError(
            f"sigma must be above zero and finite, but is {sigma[bad][0]:g} in {rows.places(bad)}; "
            "drop such rows, or add a floor, as in sigma='0.1 + 0.05*abs(y)'"
        )
    size = max(-low, high) or 1.0
    if not 1 / _LARGEST < size < _LARGEST and problem.error == "absolute" and sigma is None:
        raise DataError(
            f"{curve.formula.response_text} is of size {size:.0e}, so its squared errors are "
            "beyond floating-point numbers; change its unit, or use relative error"
        )
    if not (low > 0 or problem.error == "absolute" or (high < 0 and problem.error != "log")):
        _check_signs(prepared, error_was_chosen)


def _check_signs(prepared: Prepared, error_was_chosen: bool) -> None:
    curve, rows, problem, _ = prepared
    y, error, name = problem.y, problem.error, curve.formula.response_text
    undefined = f"where {error} error is undefined; use error='absolute', or drop such rows"
    if (y == 0).any():
        raise DataError(f"{name} is 0 in {rows.places(y == 0)}, {undefined}")
    if error == "log" or np.mean(y < 0) <= 0.5:
        where = f"{name} is negative in {rows.places(y < 0)}"
    else:
        where = f"{name} is positive in {rows.places(y > 0)}"
    if error != "relative":
        raise DataError(f"{where}, {undefined}")
    if not error_was_chosen:
        raise DataError(
            f"{where} and not elsewhere, so relative error, the default, is unlikely to be meant; "
            "choose error='absolute', or error='relative' to use it anyway"
        )


def usable_curves(curves: Problem, sizes: Array) -> Array:
    """Which of many curves, of `sizes` rows each, `check_values` would surely let pass."""
    y, sigma, usable = curves.y, curves.sigma, np.ones(len(sizes), bool)
    for column in y, *curves.variables:
        if not np.isfinite(column.sum()):
            usable &= np.isfinite(column).all(axis=1)
    if sigma is not None:  # only the padding may be infinite
        usable &= np.count_nonzero((sigma > 0) & (sigma < np.inf), axis=1) == sizes
    if curves.error == "absolute":
        squares = np.vecdot(y, y)
        usable &= (curves.rows / _LARGEST**2 < squares) & (squares < _LARGEST**2)
    elif not y.min() > 0:
        usable &= (y > 0).all(axis=1) | (y < 0).all(axis=1) & (curves.error != "log")
    return usable
