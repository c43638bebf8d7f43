"""From a formula, data and options to a checked problem."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..compiler.curve import Curve, compile_curve, compile_expression
from ..data.columns import as_numbers, column_names
from ..data.rows import Rows, read_rows
from ..errors import DataError, SymfitRelError
from ..objectives.problem import Problem
from ..results.new_rows import plain_labels
from .options import check_objective, read_bounds, whole_fixed

# Each level adds a dense column to the gradient.
MOST_COEFFICIENTS = 3000
_SIGMA = "the sigma array"


class Prepared(NamedTuple):
    curve: Curve
    rows: Rows
    problem: Problem
    sigma: str | float | None  # as Fit.sigma


def read_curve(
    formula: str, columns: tuple[str, ...] | None, variables: Sequence[str] | None
) -> tuple[Curve, tuple]:
    """The formula read against the data's columns, and the key under which it is cached."""
    if not isinstance(formula, str):
        raise SymfitRelError(
            f"the formula comes first, as text such as 'y ~ a*x + b', not a {type(formula).__name__}"
        )
    key = formula, columns, listed(variables, "variables")
    return compile_curve(*key), key


def listed(names: Any, option: str) -> tuple[str, ...] | None:
    if names is None or isinstance(names, str):
        return names and (names,) or None
    if not hasattr(names, "__iter__") or not all(isinstance(name, str) for name in names):
        raise SymfitRelError(f"{option} must be a column's name or a list of names, not {names!r}")
    return tuple(names)


def prepare(
    formula: str,
    data: Any,
    error: str | None,
    loss: str = "l2",
    threshold: float | None = None,
    sigma: Any = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    variables: Sequence[str] | None = None,
) -> Prepared:
    """The caller silences numpy's floating-point warnings."""
    check_objective(error, loss, threshold)
    curve, key = read_curve(
        formula, column_names(data) if isinstance(formula, str) else None, variables
    )
    read, names, extra = (
        curve.formula,
        curve.formula.response_columns + curve.formula.variables,
        None,
    )
    if isinstance(sigma, str):
        sigma_of, sigma_columns = compile_expression(sigma, key[1], "column")
        names += sigma_columns
    elif sigma is not None and np.ndim(sigma):
        extra = {_SIGMA: as_numbers(sigma, "sigma")}
    level_columns = (
        [c for c in dict.fromkeys(read.level_columns) if c] if any(read.level_columns) else ()
    )
    rows = read_rows(data, names, level_columns, extra)
    columns = rows.columns

    if level_columns or fixed is not None:
        levels = tuple((name, plain_labels(labels)) for name, (labels, _) in rows.labels.items())
        curve = compile_curve(*key, whole_fixed(curve, fixed) if fixed is not None else (), levels)
        _check_levels(curve)
    y = columns[read.response_columns[0]] if curve.response is None else _response(curve, rows)
    if sigma is None:
        sigmas = None
    elif isinstance(sigma, str):
        sigmas = _checked_sigma(sigma_of(*(columns[name] for name in sigma_columns))[0], y, rows)
    elif extra:
        sigmas, sigma = _checked_sigma(columns[_SIGMA], y, rows), ""
    else:
        sigma = float(as_numbers(sigma, "sigma")[0])
        sigmas = _checked_sigma(sigma, y, rows)

    problem = Problem(
        curve.program,
        curve.inputs(columns, [codes for _, codes in rows.labels.values()]),
        y,
        sigmas,
        error or ("relative" if sigma is None else "absolute"),
        loss,
        float(threshold or 0.0),
        read_bounds(curve, bounds, fixed),
    )
    if error is None and sigma is None and curve.response is not None:
        raise DataError(
            f"the left side, {read.response_text}, is not a plain column, so relative error may "
            "not be meant; choose error='absolute' (usual for a transformed response) or 'relative'"
        )
    return Prepared(curve, rows, problem, sigma)


def _check_levels(curve: Curve) -> None:
    if len(curve.names) > MOST_COEFFICIENTS:
        raise DataError(
            f"the levels make {len(curve.names)} coefficients, and the limit is "
            f"{MOST_COEFFICIENTS}; check the column in brackets, or use fit_groups"
        )
    if len(set(curve.names)) < len(curve.names):
        raise DataError("two levels read alike, such as 1 and '1'; give the column one type")


def _response(curve: Curve, rows: Rows) -> Array:
    assert curve.response
    y = curve.response(*(rows.columns[name] for name in curve.formula.response_columns))[0]
    if len(bad := np.flatnonzero(~np.isfinite(y))):
        raise DataError(
            f"the left side, {curve.formula.response_text}, is undefined in {rows.places(bad)}; "
            "drop such rows, or fit the plain column"
        )
    return y


def _checked_sigma(sigma: Any, y: Array, rows: Rows) -> Array:
    sigma = np.broadcast_to(sigma, y.shape)
    if not 0 < sigma.min() <= sigma.max() < np.inf:
        bad = np.flatnonzero(~((sigma > 0) & (sigma < np.inf)))
        raise DataError(
            f"sigma must be above zero and finite, but is {sigma[bad[0]]:g} in {rows.places(bad)}; "
            "drop such rows, or add a floor, as in sigma='0.1 + 0.05*abs(y)'"
        )
    return sigma


def check_response(prepared: Prepared, chosen: bool) -> None:
    """Refuse a response on which the error is undefined or, unless `chosen`, makes no sense."""
    curve, rows, problem, _ = prepared
    y, error = problem.y, problem.error
    if error == "absolute":
        return
    plain = curve.response is None
    low, high = (
        rows.extremes[curve.formula.response_columns[0]] if plain else (y.argmin(), y.argmax())
    )
    if y[low] > 0 or (y[high] < 0 and error != "log"):
        return
    name, zero = curve.formula.response_text, np.flatnonzero(y == 0)
    remedy = "use error='absolute', perhaps with sigma, or drop such rows"
    if len(zero):
        raise DataError(
            f"{name} is 0 in {rows.places(zero)}, where {error} error is undefined; {remedy}"
        )
    if error == "relative" and chosen:
        return
    sign = "negative" if error == "log" or np.mean(y < 0) <= 0.5 else "positive"
    where = (
        f"{name} is {sign} in {rows.places(np.flatnonzero(y < 0 if sign == 'negative' else y > 0))}"
    )
    if error != "relative":
        raise DataError(f"{where}, where {error} error is undefined; {remedy}")
    raise DataError(
        f"{where} and not elsewhere, so relative error, the default, is unlikely to be meant; "
        "choose error='absolute', or error='relative' to use it anyway"
    )
