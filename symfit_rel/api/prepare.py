"""From a formula, data and options to a problem. `checks` then looks at the values."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..compiler.curve import Curve, Levels, compile_curve, compile_expression
from ..data.columns import as_numbers, column_names
from ..data.rows import Rows, read_rows
from ..errors import DataError, SymfitRelError
from ..objectives.problem import Problem
from ..results.new_rows import plain_labels
from .options import check_objective, check_text, listed, read_bounds, whole_fixed

# Each level adds a dense column to the gradient.
MOST_COEFFICIENTS = 3000
SIGMA_ARRAY = "the sigma array"


class Request(NamedTuple):
    """A formula and the options of `fit`, as the user gave them."""

    formula: str
    error: str | None = None
    loss: str = "l2"
    threshold: float | None = None
    sigma: Any = None
    start: Mapping[str, Any] | None = None
    bounds: Mapping[str, Any] | None = None
    fixed: Mapping[str, float] | None = None
    starts: int | None = None
    seed: int = 0
    variables: Sequence[str] | None = None
    absolute_sigma: bool = False


class Prepared(NamedTuple):
    curve: Curve
    rows: Rows
    problem: Problem
    sigma: str | float | None  # as Fit.sigma


def read_request(request: Request, data: Any) -> tuple[Curve, tuple, tuple[str, ...]]:
    """The formula read against the data's columns, its cache key, and the columns of numbers."""
    formula, sigma = request.formula, request.sigma
    check_text(formula)
    check_objective(request.error, request.loss, request.threshold)
    if request.absolute_sigma and sigma is None:
        raise SymfitRelError("absolute_sigma=True needs sigma, the standard deviation of each row")
    key = formula, column_names(data), listed(request.variables, "variables")
    curve = compile_curve(*key)
    if request.error is None and sigma is None and curve.response is not None:
        raise DataError(
            f"the left side, {curve.formula.response_text}, is not a plain column, so relative "
            "error may not be meant; choose error='absolute', as is usual for a transformed "
            "response, or error='relative'"
        )
    names = curve.formula.response_columns + curve.formula.variables
    if isinstance(sigma, str):
        names += compile_expression(sigma, key[1], "column")[1]
    return curve, key, names


def prepare(request: Request, data: Any) -> Prepared:
    """The caller silences numpy's floating-point warnings."""
    curve, key, names = read_request(request, data)
    sigma, extra = request.sigma, None
    if sigma is not None and not isinstance(sigma, str):
        values = as_numbers(sigma, "sigma")
        sigma, extra = ("", {SIGMA_ARRAY: values}) if np.ndim(sigma) else (float(values[0]), None)
    rows = read_rows(data, names, curve.level_columns, extra)
    if rows.labels or request.fixed is not None:
        levels = tuple((name, plain_labels(labels)) for name, (labels, _) in rows.labels.items())
        curve = settled(curve, key, request.fixed, levels)

    columns, left = rows.columns, curve.formula.response_columns
    y = columns[left[0]] if curve.response is None else curve.response(*map(columns.get, left))[0]
    sigmas: Any = columns[SIGMA_ARRAY] if extra else sigma
    if sigma and isinstance(sigma, str):
        kernel, used = compile_expression(sigma, key[1], "column")
        sigmas = kernel(*map(columns.get, used))[0]
    problem = Problem(
        curve.program,
        curve.inputs(columns, [codes for _, codes in rows.labels.values()]),
        y,
        None if sigma is None else sigmas if np.ndim(sigmas) else np.broadcast_to(sigmas, y.shape),
        request.error or ("relative" if sigma is None else "absolute"),
        request.loss,
        float(request.threshold or 0.0),
        read_bounds(curve, request.bounds, request.fixed),
    )
    return Prepared(curve, rows, problem, sigma)


def settled(curve: Curve, key: tuple, fixed: Mapping[str, float] | None, levels: Levels) -> Curve:
    """The curve with its fixed coefficients taken out, and its levels known."""
    curve = compile_curve(*key, () if fixed is None else whole_fixed(curve, fixed), levels)
    if len(curve.names) > MOST_COEFFICIENTS:
        raise DataError(
            f"the levels make {len(curve.names)} coefficients, and the limit is "
            f"{MOST_COEFFICIENTS}; check the column in brackets, or use fit_groups"
        )
    if levels and len(set(curve.names)) < len(curve.names):
        raise DataError("two levels read alike, such as 1 and '1'; give the column one type")
    return curve
