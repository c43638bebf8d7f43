"""Inverse prediction: the value of a variable at which the curve gives a measured response."""

import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..compiler.curve import CACHE_SIZE
from ..compiler.gradient import gradient
from ..compiler.levels import LevelledProgram
from ..compiler.program import Program
from ..data.columns import as_numbers, column_names
from ..errors import DataError, SymfitRelError, did_you_mean, listing
from ..formula import match_column
from ..solvers.crossings import crossings, edges, search_grid
from .bands import curve_and_error, deviation, limits, sigma_rule
from .estimate import Estimate, absence
from .layout import digits
from .new_rows import new_inputs

if TYPE_CHECKING:
    from .fit import Fit

_CHUNK = 500  # responses whose grids are held at once


class BackCalculation(NamedTuple):
    """For each row fitted: its x, the x that its response gives, and the error in percent."""

    nominal: Array
    found: Array
    percent: Array


class _Slice(NamedTuple):
    """The curve along one variable, for each of some rows. x has a line for each row."""

    fit: "Fit"
    position: int
    inputs: tuple[Any, ...]

    def take(self, rows: Any) -> "_Slice":
        return self._replace(inputs=tuple(_lines(column, rows) for column in self.inputs))

    def at(self, x: Array) -> tuple[Any, ...]:
        return (*self.inputs[: self.position], x, *self.inputs[self.position + 1 :])

    def curve(self, x: Array) -> Array:
        return self.fit.curve.program.value(*self.fit.values, *self.at(x))[0]


def _lines(column: Any, rows: Any) -> Any:
    """Some rows, each on a line of its own. A single value serves all."""
    return column.reshape(-1)[rows, None] if np.size(column) > 1 else column


def invert(
    fit: "Fit",
    y: Any,
    at: Any,
    variable: str | None,
    replicates: float,
    level: float,
    sigma: Any,
    within: Any,
    strict: bool,
) -> Estimate:
    critical, formula = fit.spread.critical(level), fit.curve.formula
    if not (isinstance(replicates, Real) and float(replicates) >= 1):
        raise SymfitRelError(f"replicates must be a number from 1 up, not {replicates!r}")
    at = {} if at is None else at
    variable = _unknown(fit, variable, column_names(at))
    inputs, missing = new_inputs(fit.curve, at, {variable: np.zeros(1)})
    targets = as_numbers(y, "y")
    if 1 not in (len(targets), len(missing)) and len(targets) != len(missing):
        raise DataError(f"y has {len(targets)} values, but the columns of at have {len(missing)}")
    targets = np.where(missing, np.nan, targets)
    along = _Slice(fit, formula.variables.index(variable), inputs)
    span = fit.ranges[variable] if within is None else _checked_span(within)
    grid = search_grid(*span)
    sigma_of, columns = (lambda f, inputs: 0.0), []
    if fit.spread.freedom and replicates < math.inf:
        sigma_of, columns = sigma_rule(fit, at, sigma, len(targets))

    found, counts = _solve(along, targets, grid, span, beyond=within is None)
    notes = list(absence(fit))
    if len(failed := np.flatnonzero((counts != 1) & ~np.isnan(targets))):
        first = failed[0]
        trouble = _trouble(along.take([first]), targets[first], counts[first], grid, span)
        if len(targets) > 1:
            trouble = f"{trouble} (index {first}; {len(failed)} of {len(targets)} values fail)"
        if strict:
            raise DataError(trouble + "; strict=False gives NaN for those" * (len(targets) > 1))
        notes.append(trouble)
    notes += _extrapolated(fit, variable, found)

    results = np.full((4, len(targets)), np.nan)
    results[0], slope = found, _slope(fit.curve.program, along.position)
    solved = np.flatnonzero(~np.isnan(found) & bool(fit.spread.freedom))
    for start in range(0, len(solved), _CHUNK):
        rows = solved[start : start + _CHUNK]
        part, brought = along.take(rows), [_lines(column, rows) for column in columns]

        def state(x: Array, part: _Slice = part, brought: list = brought) -> tuple[Any, ...]:
            f, error = curve_and_error(fit, part.at(x))
            return f, error, sigma_of(f, part.at(x), *brought) / math.sqrt(replicates)

        def holds(x: Array, y: Array = targets[rows, None]) -> Array:
            low, high = limits(fit, *state(x), critical)
            return (low <= y) & (y <= high)

        x = found[rows, None]
        error = deviation(fit, *state(x)) / np.abs(slope(*fit.values, *part.at(x))[0])
        unknown = np.isnan(deviation(fit, *state(x)))  # a missing sigma
        results[1:, rows] = np.where(unknown, np.nan, np.hstack([error, edges(holds, grid, x)])).T
    single = np.ndim(y) == 0 and len(targets) == 1
    name = f"{variable} for each {formula.response_text}"
    if single:
        name = f"{variable} (where {formula.response_text} is {targets[0]:g})"
    value, error, low, high = results[:, 0].tolist() if single else results
    return Estimate(name, value, error, low, high, level, tuple(notes))


def back_calculate(fit: "Fit", variable: str | None) -> BackCalculation:
    problem, variable = fit.evidence.rows, _unknown(fit, variable, ())
    position, span = fit.curve.formula.variables.index(variable), fit.ranges[variable]
    along = _Slice(fit, position, problem.inputs)
    found, nominal = _solve(along, problem.y, search_grid(*span), span)[0], problem.inputs[position]
    percent = np.where(nominal == 0, np.nan, 100 * (found - nominal) / np.abs(nominal))
    return BackCalculation(nominal.copy(), found, percent)


def _unknown(fit: "Fit", variable: str | None, given: tuple[str, ...]) -> str:
    """The variable to solve for."""
    variables = fit.curve.formula.variables
    if variable is not None:
        if not isinstance(variable, str) or variable not in variables:
            raise SymfitRelError(
                f"variable must be one of {listing(variables)}, not {variable!r}"
                f"{did_you_mean(variable, variables)}"
            )
        return variable
    lacking = [name for name in variables if match_column(name, given) is None]
    if len(variables) > 1 and len(lacking) != 1:
        raise SymfitRelError(
            f"the formula has the variables {listing(variables)}; name the one to solve for with "
            "variable=, and give the others to invert with at={...}"
        )
    return (lacking or variables)[0]


def _checked_span(within: Any) -> tuple[float, float]:
    ends = as_numbers(within, "within")
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise SymfitRelError(f"within must be a finite pair (low, high), not {within!r}")
    return float(ends[0]), float(ends[1])


def _solve(
    along: _Slice, targets: Array, grid: Array, span: tuple[float, float], beyond: bool = True
) -> tuple[Array, Array]:
    """Each target's solution, NaN unless it has just one, and how many it has."""
    found, counts = np.full(len(targets), np.nan), np.zeros(len(targets), int)
    for start in range(0, len(targets), _CHUNK):
        rows = slice(start, start + _CHUNK)
        roots = crossings(along.take(rows).curve, targets[rows, None], grid, span, beyond)
        counts[rows] = np.count_nonzero(~np.isnan(roots), axis=1)
        found[rows] = np.where(counts[rows] == 1, np.fmin.reduce(roots, axis=1), np.nan)
    return found, counts


def _trouble(
    along: _Slice, target: float, count: int, grid: Array, span: tuple[float, float]
) -> str:
    formula = along.fit.curve.formula
    variable, wanted = formula.variables[along.position], f"{formula.response_text} = {target:g}"
    if count:
        roots = crossings(along.curve, np.array([[target]]), grid, span, True)
        places = listing([_shown(root, span) for root in roots[~np.isnan(roots)]], 4)
        return (
            f"several values of {variable} give {wanted}: {places}; choose one with "
            "within=(low, high)"
        )
    f = along.curve(grid[None, (span[0] <= grid) & (grid <= span[1])])
    return (
        f"no value of {variable} gives {wanted}: from {variable} = {_stretch(span)} the "
        f"curve lies between {np.fmin.reduce(f, None):.6g} and {np.fmax.reduce(f, None):.6g}"
    )


def _extrapolated(fit: "Fit", variable: str, found: Array) -> list[str]:
    low, high = span = fit.ranges[variable]
    slack = 1e-12 * np.abs(found)
    outside = found[(found < low - slack) | (found > high + slack)]
    if not len(outside):
        return []
    return [
        f"{variable} = {listing([_shown(x, span) for x in outside], 4)} "
        f"{'lies' if len(outside) == 1 else 'lie'} outside the data's range, {_stretch(span)}, "
        "where nothing checks the formula"
    ]


def _shown(x: float, span: tuple[float, float]) -> str:
    return f"{x:.{digits(x, (span[1] - span[0]) / 100, 6)}g}"


def _stretch(span: tuple[float, float]) -> str:
    return " to ".join(_shown(end, span) for end in span)


@lru_cache(CACHE_SIZE)
def _slope(program: Program, position: int) -> Callable[..., list[Any]]:
    """A kernel for the derivative of f in one variable."""
    base = program.base if isinstance(program, LevelledProgram) else program
    slope = gradient(base.expression, [base.variables[position]])[0]
    derived = Program(slope, base.coefficients, base.variables, base.constants)
    if isinstance(program, LevelledProgram):
        derived = LevelledProgram(derived, program.columns, program.counts)
    return derived.value
