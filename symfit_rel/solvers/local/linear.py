"""Least squares for a program whose coefficients are all linear."""

import math
from contextlib import suppress

import numpy as np
from scipy.linalg.blas import dnrm2

from ...arrays import Array
from ...objectives.problem import BLOCK_ROWS, Problem
from .gauss_newton import descend
from .reduction import Reducer
from .solution import SINGULAR, Outcome, Solution, conclude


def solve_linear(problem: Problem) -> Solution:
    """One solve, refined if it lost digits. Only an active bound makes it iterate."""
    zero = np.zeros(problem.program.size)
    triangle, length = Reducer(problem)(zero)
    rest = abs(triangle[-1, -1])
    solution = conclude(zero, rest * rest + 0 * length, Outcome.CONVERGED, triangle)
    if solution.outcome is Outcome.UNDEFINED:
        return solution
    root, condition = solution.root, solution.condition
    values = root @ (triangle[:-1, -1] if condition < SINGULAR else zero)
    tall = problem.rows > BLOCK_ROWS
    # The cost came from a difference, which cancels when the fit is very close.
    if condition < SINGULAR and (condition > (2e3 if tall else 1e2) or rest < 1e-3 * length):
        precision = np.float64 if tall and condition < 1e6 else np.longdouble
        with suppress(TypeError):  # scipy's special functions have no long double
            values, cost = _refine(problem, values, root, precision)
            solution = solution._replace(cost=cost)
    if problem.bounds and not np.array_equal(inside := np.clip(values, *problem.bounds), values):
        return descend(problem, inside)
    return solution._replace(values=values)


def _refine(problem: Problem, values: Array, root: Array, precision: type) -> tuple[Array, float]:
    """Correct by the normal equations, with the design and the residuals in `precision`."""
    exact: Array = values.astype(precision)
    previous, cost = math.inf, math.nan
    for _ in range(6):
        *pull, total = problem.total(_pull, exact)
        reach = (np.array(pull) @ root).astype(float)
        step, size = root @ reach, dnrm2(reach)
        if not size < previous:
            break
        exact, previous, cost = exact + step, size, max(float(total) - size * size, 0.0)
        if (np.abs(step) <= 1e-8 * np.abs(values)).all():
            break
    return exact.astype(float), cost


def _pull(problem: Problem, values: Array) -> Array:
    def widened(column: Array) -> Array:
        return column.astype(values.dtype, copy=False) if column.dtype.kind == "f" else column

    block = problem.with_columns(widened).block(values)
    return np.einsum("in,n->i", block, block[-1])
