"""Cheap signs that a local optimum may not be the best one. Each works on one curve or many."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Array
from ...objectives.problem import Problem

CLEAR_PATTERN, STRONG_PATTERN = 2.4, 3.5
_PROBES = np.linspace(0.0, 1.0, 200)


def dot(left: Array, right: Array) -> Array:
    """Along the last axis."""
    return left.dot(right) if left.ndim == right.ndim == 1 else np.vecdot(left, right)


def neighbour_agreement(residuals: Array, variables: Sequence[Array]) -> Array:
    """How well residuals agree with their neighbours, in the variable where they do so most.

    For independent residuals this is about standard normal.
    """
    found: Any = None
    for x in variables[:8]:
        if x.ndim == 1:
            ordered = residuals.take(x.argsort(), axis=-1)
        elif (x[:, 1:] >= x[:, :-1]).all():
            ordered = residuals
        else:
            ordered = np.take_along_axis(residuals, x.argsort(), axis=1)
        own = dot(ordered[..., 1:], ordered[..., :-1])
        found = own if found is None else np.maximum(found, own)
    # A handful of rows could never reach a high score, so they count as more.
    return found * max(residuals.shape[-1], 23) ** 0.5 / dot(residuals, residuals)


def has_pattern(residuals: Array, variables: Sequence[Array]) -> Array:
    return neighbour_agreement(residuals, variables) > CLEAR_PATTERN


def probes(problem: Problem) -> Sequence[Array]:
    """Inputs at which to look for poles: the rows, or an even grid if they might miss one."""
    program = problem.program
    if not program.has_curved_divisor or len(program.variables) > 1 or problem.y.ndim > 1:
        return problem.inputs
    x, *constants = problem.inputs
    low = x[x.argmin()]
    return [low + (x[x.argmax()] - low) * _PROBES, *constants]


def has_pole(problem: Problem, values: Array) -> Array:
    """Whether a divisor passes through zero within the data."""
    found: Any = np.False_
    if problem.program.divisors:
        for divisor in problem.program.divisors(*values, *probes(problem)):
            if not divisor.item(divisor.argmin()) >= 0:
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
        level = dot(y, weights) / dot(weights, weights)
        spread = y - weights * (level[..., None] if level.ndim else level)
    return dot(spread, spread)
