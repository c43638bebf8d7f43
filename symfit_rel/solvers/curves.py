"""Least squares on many curves at once. Whatever is not plainly sound is left for a single fit."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem, spread_rows
from .draws import Hints
from .local.batch import (
    Batch,
    chunks,
    descend_many,
    eliminate,
    evaluate,
    free_gram,
    project,
    within,
)
from .routes import Logarithms, choose_route
from .search.rounds import search_curves
from .search.starts import best_of
from .search.symptoms import (
    CLEAR_PATTERN,
    STRONG_PATTERN,
    constant_cost,
    has_pole,
    neighbour_agreement,
)
from .search.twins import choose_twin

# Cross-products lose the square of this, which leaves the standard errors six digits.
_WELL_CONDITIONED = 1e5
_PILOTS = 8


class Curves(NamedTuple):
    """Every array has the curve's index last."""

    values: Array
    cost: Array
    spread: Array  # the standard errors, for residuals of unit deviation
    squares: Array  # the sum of the squared plain residuals
    relief: Array  # how far that would fall without the most influential row
    baseline: Array  # the cost of the best constant
    sound: Array
    agreement: Array  # of neighbouring residuals
    pole: Array
    rival: Array  # the cost of the next best optimum that was met, over this one's

    @property
    def doubtful(self) -> Array:
        """Where a better optimum is likely."""
        misfit = (self.agreement > STRONG_PATTERN) | (self.cost > 0.5 * self.baseline)
        return misfit | self.pole | ~self.sound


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
    if hints.is_start and not hints.starts:
        found = _from_starts(problem, np.repeat(hints.low[:, None], count, axis=1), hints)
        doubtful = found.doubtful
        _improve(
            problem, hints, found, (found.agreement > CLEAR_PATTERN) & ~doubtful, small_rounds=2
        )
        _improve(problem, hints, found, doubtful, small_rounds=0)
        return found
    if (starts := _borrowed_starts(problem, hints)) is None:
        return _searched(problem, hints, None, small_rounds=0)
    found = _from_starts(problem, starts, hints)
    # Other optima lurk where the data leave a coefficient loose. A place or a phase has no size.
    shifts = {*program.locations, *(wave.phase for wave, _ in program.waves)}
    sized = [j for j in program.nonlinear if j not in shifts]
    errors = found.spread[sized] * np.sqrt(found.squares / (problem.rows - program.size))
    loose = (np.abs(found.values[sized]) < 6 * errors).any(axis=0) | (
        found.cost > 0.1 * found.baseline
    )
    loose |= found.doubtful
    # With no second start to agree, even a faint pattern calls for a second look.
    faint = (found.agreement > 0.9) | (problem.rows < 5 * program.size)
    _improve(problem, hints, found, faint & ~loose, small_rounds=2)
    _improve(problem, hints, found, loose, small_rounds=0)
    return found


def _improve(
    problem: Problem, hints: Hints, found: Curves, wanted: Array, small_rounds: int
) -> None:
    if len(chosen := np.flatnonzero(wanted)):
        other = _searched(problem.curves(chosen), hints, found.values[:, chosen], small_rounds)
        wins = (
            ~(other.cost >= found.cost[chosen] * (1 - 1e-9)) | (found.pole | ~found.sound)[chosen]
        )
        wins |= other.sound & (not hints.is_start)  # a borrowed start has no claim to its twin
        _update(found, chosen[wins], Curves(*(field[..., wins] for field in other)))
        found.rival[chosen] = other.rival


def _update(found: Curves, chosen: Array, other: Curves) -> None:
    for whole, part in zip(found, other):
        whole[..., chosen] = part


def _borrowed_starts(problem: Problem, hints: Hints) -> Array | None:
    """For each curve, the optimum of whichever of a few fully searched pilots suits it best.

    None, if the curves are few, or if the formula or a pilot shows that optima compete.
    """
    program, count = problem.program, len(problem.y)
    if count < 4 * _PILOTS or len(program.nonlinear) > 3 or program.breaks or hints.starts:
        return None
    pilots = problem.curves(spread_rows(count, _PILOTS))
    values, rival = search_curves(pilots, hints)
    if (rival < 2).any():
        return None
    optima = choose_twin(pilots, values, hints.middle)
    return best_of(problem, np.repeat(optima[:, :, None, None], count, axis=2))[..., 0]


def _from_starts(problem: Problem, starts: Array, hints: Hints) -> Curves:
    found = _converge(problem, starts, iterations=20)
    far = np.square(found.values / starts - 1).sum(axis=0) >= 1
    return _as_twins(problem, found, np.flatnonzero(far | (not hints.is_start)), hints)


def _as_twins(problem: Problem, found: Curves, chosen: Array, hints: Hints) -> Curves:
    # A curve that was still on its way may pass to yet another twin.
    for _ in range(3):
        values = found.values[:, chosen]
        twins = choose_twin(problem.curves(chosen), values, hints.middle) if len(chosen) else values
        changed = (twins != values).any(axis=0)
        if len(chosen := chosen[changed]):
            _update(found, chosen, _converge(problem.curves(chosen), twins[:, changed]))
    return found


def _searched(problem: Problem, hints: Hints, seeds: Array | None, small_rounds: int) -> Curves:
    values, rival = search_curves(problem, hints, seeds, small_rounds=small_rounds)
    found = _as_twins(problem, _converge(problem, values), np.arange(len(rival)), hints)
    return found._replace(rival=rival)


def _converge(problem: Problem, starts: Array, iterations: int = 150) -> Curves:
    """Iterate until one more full step is all that is left, take it, and examine the result."""
    batch = descend_many(problem, starts, iterations, 1e-8)
    step, gain, inverse = _full_step(problem, batch)
    values = within(problem, batch.values + step)
    parts = [
        _examine(problem.curves(part), values[:, part])
        for part in chunks(len(problem.y), problem.rows)
    ]
    cost, squares, relief, baseline, agreement, pole = map(np.concatenate, zip(*parts))
    rounding = 1e-26 * np.square(batch.values * batch.norms).sum(axis=0)
    sound = (gain <= 1e-7 * batch.cost + rounding) & (cost <= batch.cost * (1 + 1e-9) + rounding)
    sound &= (inverse < _WELL_CONDITIONED**2).all(axis=0) & np.isfinite(batch.cost)
    norms = batch.norms
    if problem.error == "predicted":
        plain = evaluate(problem, values, plain=True)
        inverse, norms = _full_step(problem, plain)[2], plain.norms
    agreement[cost <= rounding] = 0.0
    return Curves(
        values,
        cost,
        np.sqrt(inverse) / norms,
        squares,
        relief,
        baseline,
        sound,
        agreement,
        pole,
        np.full(len(cost), np.inf),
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
    agreement = neighbour_agreement(residuals, problem.variables)
    relief = np.square(residuals.T, order="C").max(axis=0)
    # Leverage needs the gradient, so it is allowed for only where it could matter.
    if len(
        chosen := np.flatnonzero((relief > max(0.3, 4 / problem.rows) * squares) & (cost < np.inf))
    ):
        block = problem.curves(chosen).finite_block(values[:, chosen, None], plain=True)
        axes = np.linalg.qr(np.nan_to_num(block[:-1]).transpose(1, 2, 0))[0]
        relief[chosen] = (block[-1] ** 2 / (1 + 1e-11 - np.square(axes).sum(axis=-1))).max(axis=1)
    return cost, squares, relief, baseline, agreement, pole
