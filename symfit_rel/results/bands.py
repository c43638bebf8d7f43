"""Bands around the curve: for the curve itself, or for a new observation."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..compiler.curve import compile_expression
from ..data.columns import as_numbers, column_names, numbers
from ..errors import DataError, SymfitRelError, did_you_mean
from ..formula import match_column
from .new_rows import find_column, named, new_inputs, some_rows
from .spread import in_quadrature

if TYPE_CHECKING:
    from .fit import Fit

KINDS = ("prediction", "confidence")
BLOCK = 16_000  # rows whose intermediate arrays stay in the cache


def band(fit: "Fit", new: Any, kind: str, level: float, sigma: Any) -> tuple[Array, Array]:
    if not isinstance(kind, str) or kind not in KINDS:
        raise SymfitRelError(
            f"kind must be 'prediction' or 'confidence', not {kind!r}{did_you_mean(kind, KINDS)}"
        )
    critical = fit.spread.critical(level)
    fit.spread.require(f"{kind} band")
    new = named(fit.curve, new)
    inputs, missing = new_inputs(fit.curve, new)
    sigma_of, columns = (lambda f, inputs: 0.0), list[Array]()
    if kind == "prediction":
        sigma_of, columns = sigma_rule(fit, new, sigma, len(missing))
    low, high = np.empty(len(missing)), np.empty(len(missing))
    for start in range(0, len(missing), BLOCK):
        rows = slice(start, start + BLOCK)
        part = some_rows(inputs, rows)
        f, error = curve_and_error(fit, part)
        sigmas = sigma_of(f, part, *some_rows(columns, rows))
        if (negative := np.less(sigmas, 0)).any():
            raise DataError(
                f"sigma must not be negative, but is so at index {start + negative.argmax()} of "
                "the new rows"
            )
        low[rows], high[rows] = limits(fit, f, error, sigmas, critical)
    low[missing] = high[missing] = np.nan
    return low, high


def curve_and_error(fit: "Fit", inputs: tuple[Any, ...]) -> tuple[Array, Array]:
    """The curve and its standard error."""
    program = fit.curve.program
    block = _stacked(program.fused(*fit.values, *inputs))
    if not (finite := np.isfinite(block)).all() and (finite[-1] & ~finite.all(axis=0)).any():
        block = _stacked(program.careful(*fit.values, *inputs))
    return block[-1], fit.spread.error_along(block[:-1])


def _stacked(outputs: list[Any]) -> Array:
    """The gradient and then f, which has the shape of them all."""
    block = np.empty((len(outputs), *outputs[-1].shape))
    for position, output in enumerate(outputs):
        block[position] = output
    return block


def deviation(fit: "Fit", f: Array, error: Array, sigma: Any) -> Array:
    """The standard deviation of a new observation's distance from the fitted curve."""
    return in_quadrature(error, fit.spread.scale * sigma * (1.0 if fit.error == "absolute" else f))


def limits(fit: "Fit", f: Array, error: Array, sigma: Any, critical: float) -> tuple[Array, Array]:
    """The band's edges. With sigma zero it is the confidence band."""
    scatter = fit.spread.scale * sigma
    if fit.error == "relative" and np.count_nonzero(scatter > 0.1):
        # A residual r puts y at f/(1 - r). Weighted least squares takes that as f(1 + r), which
        # serves up to a scatter of 10%; from there to 15% the exact form takes over.
        skew = critical * scatter * np.clip((scatter - 0.1) / 0.05, 0, 1) * np.sign(f)
        down, up = (
            deviation(fit, f, error, sigma / np.maximum(1 + side * skew, 0.0)) for side in (1, -1)
        )
        return f - critical * down, f + critical * up
    reach = critical * deviation(fit, f, error, sigma)
    if fit.error in ("absolute", "relative"):
        return f - reach, f + reach
    share = np.where(reach == 0, 0.0, reach / f)
    if fit.error == "log":
        return f * np.exp(-share), f * np.exp(share)
    # The cube root of gamma noise is nearly normal (Wilson and Hilferty), and stays above zero.
    centre = 1 - np.square(scatter) / 9
    one, other = (f * np.maximum(centre + side * share / 3, 0.0) ** 3 for side in (-1, 1))
    return one, other


def sigma_rule(
    fit: "Fit", new: Any, sigma: Any, count: int
) -> tuple[Callable[..., Any], list[Array]]:
    """`sigma_of(f, inputs, *columns)` for `count` new rows, and the columns that it needs."""
    if sigma is not None:
        if fit.sigma is None:
            raise SymfitRelError("this fit was made without sigma, so new rows can have none")
        column = _sized(as_numbers(sigma, "sigma"), "sigma", count)
        if (column < 0).any():
            raise DataError(f"sigma must not be negative, but is {column[column < 0][0]:g}")
        return (lambda f, inputs, column: column), [column]
    if not isinstance(fit.sigma, str):
        return (lambda f, inputs: fit.sigma or 1.0), []
    if not fit.sigma:
        raise DataError(
            "the fit's sigma was an array, so the scatter of new rows is unknown; pass sigma=, "
            "in the same units"
        )
    formula = fit.curve.formula
    kernel, used = compile_expression(fit.sigma, tuple(fit.ranges), "column")
    brought = [name for name in used if name not in formula.variables]
    response = formula.response_columns[0]
    if fit.curve.response is None and match_column(response, column_names(new)) is None:
        brought = [name for name in brought if name != response]

    def sigma_of(f: Array, inputs: tuple[Any, ...], *columns: Array) -> Array:
        known = {response: f} | dict(zip(formula.variables, inputs)) | dict(zip(brought, columns))
        return kernel(*(known[name] for name in used))[0]

    try:
        found = [find_column(new, name) for name in brought]
    except DataError as lack:
        raise DataError(
            f"{lack} (the fit's sigma is {fit.sigma!r}); add it, or pass sigma="
        ) from None
    return sigma_of, [_sized(numbers(new, name), name, count) for name in found]


def _sized(column: Array, name: str, count: int) -> Array:
    if len(column) not in (1, count):
        raise DataError(f"{name} has {len(column)} values for {count} rows; give one, or one a row")
    return column
