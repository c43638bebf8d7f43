"""Cheap signs that a local optimum may not be the best one. Each works on one curve or many."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem

_PROBES = np.linspace(0.0, 1.0, 200)


def has_pattern(residuals: Array, variables: Sequence[Array]) -> Array:
    """Whether residuals that are neighbours in some variable agree more than chance allows."""
    rows = residuals.shape[-1]
    # Under independence the correlation is about normal with deviation 1/sqrt(rows).
    limit = min(2.4 / rows**0.5, 0.5) * np.vecdot(residuals, residuals)
    found = np.False_
    for x in variables[:8]:
        order = x.argsort()
        sorted_ = residuals[order] if residuals.ndim == 1 else _along(residuals, order)
        found = found | (np.vecdot(sorted_[..., 1:], sorted_[..., :-1]) > limit)
    return found


def _along(array: Array, order: Array) -> Array:
    return array[:, order] if order.ndim == 1 else np.take_along_axis(array, order, axis=1)


def probes(problem: Problem) -> Sequence[Array]:
    """Inputs at which to look for poles: an even grid over one variable, or else the rows."""
    if len(problem.program.variables) > 1 or problem.y.ndim > 1:
        return problem.inputs
    x, *constants = problem.inputs
    low = x[x.argmin()]
    return [low + (x[x.argmax()] - low) * _PROBES, *constants]


def has_pole(problem: Problem, values: Array) -> Array:
    """Whether a divisor passes through zero within the data."""
    found = np.False_
    if problem.program.divisors:
        for divisor in problem.program.divisors(*values, *probes(problem)):
            found = found | ((divisor.min(axis=-1) < 0) & (divisor.max(axis=-1) > 0))
    return found


def constant_cost(problem: Problem) -> Array:
    """The least sum of squares that a constant reaches, to first order under predicted error."""
    y, weights = problem.y, problem.weights
    if problem.error in ("log", "predicted"):
        y = np.log(np.abs(y))
    if weights is None:
        spread = y - y.sum(axis=-1, keepdims=True) / y.shape[-1]
    else:
        y = y * weights
        level = np.vecdot(y, weights) / np.vecdot(weights, weights)
        spread = y - weights * (level[..., None] if level.ndim else level)
    return np.vecdot(spread, spread)
