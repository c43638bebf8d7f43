"""Least squares on many curves at once. Whatever is not plainly sound is left for a single fit."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem
from .batch import Batch, chunks, descend_many, eliminate, evaluate, free_gram, project, within
from .draws import Hints
from .routes import Logarithms, choose_route
from .search import search_curves
from .symptoms import constant_cost, has_pattern, has_pole
from .twins import choose_twin

# Cross-products lose the square of this, which leaves the standard errors six digits.
_WELL_CONDITIONED = 1e5


class Curves(NamedTuple):
    """Every array has the curve's index last."""

    values: Array
    cost: Array
    spread: Array  # the standard errors, for residuals of unit deviation
    squares: Array  # the sum of the squared plain residuals
    largest: Array  # the greatest of those squares
    baseline: Array  # the cost of the best constant
    sound: Array
    suspect: Array  # a better optimum may exist
    pole: Array


def solve_curves(problem: Problem, hints: Hints) -> Curves:
    program, count = problem.program, len(problem.y)
    route = choose_route(program, problem.error)
    if route == "log-linear":
        assert program.log_linear
        logs = Logarithms(problem, *program.log_linear)
        found = solve_curves(logs.problem, logs.hints(hints))
        values, spread = logs.back(found.values), found.spread.copy()
        spread[logs.logged] *= values[logs.logged]
        if found.sound.any():
            sound = (
                found.sound
                & (spread[logs.logged] > 0).all(axis=0)
                & np.isfinite(values).all(axis=0)
            )
            return found._replace(values=values, spread=spread, sound=sound)
    if route == "linear":
        zero = np.zeros((program.size, count))
        parts = [
            project(problem.curves(part), zero[:, part])[0] for part in chunks(count, problem.rows)
        ]
        return _converge(problem, np.hstack(parts))
    if not hints.is_start or hints.starts:
        return _searched(problem, hints)

    found = _converge(problem, np.repeat(hints.low[:, None], count, axis=1))
    jumped = np.flatnonzero(np.square(found.values / hints.low[:, None] - 1).sum(axis=0) >= 1)
    if len(jumped):
        twins = choose_twin(problem.curves(jumped), found.values[:, jumped], hints.low)
        changed = (twins != found.values[:, jumped]).any(axis=0)
        if changed.any():
            _update(
                found,
                jumped[changed],
                _converge(problem.curves(jumped[changed]), twins[:, changed]),
            )
    if len(doubtful := np.flatnonzero(found.suspect | ~found.sound)):
        other = _searched(problem.curves(doubtful), hints)
        wins = ~(other.cost >= found.cost[doubtful] * (1 - 1e-9)) & ~other.pole
        wins |= (
            other.sound & ~found.sound[doubtful] & (other.cost <= found.cost[doubtful] * (1 + 1e-9))
        )
        _update(found, doubtful[wins], Curves(*(field[..., wins] for field in other)))
    return found


def _update(found: Curves, chosen: Array, other: Curves) -> None:
    for whole, part in zip(found, other):
        whole[..., chosen] = part


def _searched(problem: Problem, hints: Hints) -> Curves:
    values = search_curves(problem, hints)[0]
    return _converge(problem, choose_twin(problem, values, hints.middle))


def _converge(problem: Problem, starts: Array) -> Curves:
    """Iterate until one more full step is all that is left, take it, and examine the result."""
    batch = descend_many(problem, starts, 150, 1e-9)
    step, gain, inverse = _full_step(problem, batch)
    values = within(problem, batch.values + step)
    parts = [
        _examine(problem.curves(part), values[:, part])
        for part in chunks(len(problem.y), problem.rows)
    ]
    cost, squares, largest, baseline, suspect, pole = map(np.concatenate, zip(*parts))
    rounding = 1e-26 * np.square(batch.values * batch.norms).sum(axis=0)
    sound = (gain <= 1e-7 * batch.cost + rounding) & (cost <= batch.cost * (1 + 1e-9) + rounding)
    sound &= (inverse < _WELL_CONDITIONED**2).all(axis=0) & np.isfinite(batch.cost)
    norms = batch.norms
    if problem.error == "predicted":
        plain = evaluate(problem, values, plain=True)
        inverse, norms = _full_step(problem, plain)[2], plain.norms
    suspect &= cost > rounding
    return Curves(
        values, cost, np.sqrt(inverse) / norms, squares, largest, baseline, sound, suspect, pole
    )


def _full_step(problem: Problem, batch: Batch) -> tuple[Array, Array, Array]:
    """The Gauss-Newton step, its gain, and the diagonal of the scaled inverse (inf if singular)."""
    size = problem.program.size
    identity = np.zeros((size + 1, size, len(batch.cost)))
    identity[range(size), range(size)] = 1.0
    matrix = np.concatenate([batch.gram, identity], axis=1)
    pinned = np.equal(*problem.limits)
    matrix[np.flatnonzero(pinned)] = 0.0
    eliminate(matrix, range(size))
    inverse = matrix[range(size), range(size + 1, 2 * size + 1)]
    inverse = np.where((inverse > 0) | pinned[:, None], inverse, np.inf)
    if problem.bounds:
        matrix = free_gram(problem, batch)
        eliminate(matrix, range(size))
    return matrix[:size, size] / batch.norms, batch.cost - matrix[size, size], inverse


def _examine(problem: Problem, values: Array) -> tuple[Array, ...]:
    residuals = problem.residuals(values[..., None])
    cost = squares = np.vecdot(residuals, residuals)
    if problem.error == "predicted":
        cost = problem.cost(values[..., None])
    baseline = constant_cost(problem)
    pole = has_pole(problem, values[..., None]) | np.zeros(len(cost), bool)
    suspect = has_pattern(residuals, problem.variables) | pole | (cost > 0.5 * baseline)
    largest = np.square(residuals.T, order="C").max(axis=0)
    return cost, squares, largest, baseline, suspect, pole
