"""The local solver: Gauss-Newton steps, within a trust region once one of them fails.

It sees only the reduced triangle, so the same loop serves 50 rows, 10^7 rows and a cluster, with
or without bounds. The trust region follows Moré, "The Levenberg-Marquardt algorithm" (1978).
"""

import math

import numpy as np
from scipy.linalg.blas import dnrm2, idamax
from scipy.linalg.lapack import dtrtrs

from ...arrays import Array
from ...objectives.problem import BLOCK_ROWS, Problem
from .reduction import Reducer, column_norms, upper
from .solution import Outcome, Solution, conclude

# The relative error that may remain in a coefficient, and the relative size of the last step.
# That step is not evaluated, so it must be small enough to leave the covariance as it is.
_TOLERANCES = 2e-10, 2e-7
# Two more digits would cost tall data a third pass.
_TALL_TOLERANCES = 2e-8, 2e-5


def descend(problem: Problem, start: Array, iterations: int = 400) -> Solution:
    reduce, size, bounds = Reducer(problem), len(start), problem.bounds
    values = start
    triangle, length = reduce(values)
    if not math.isfinite(length):
        return conclude(values, length, Outcome.UNDEFINED, triangle)
    tolerance, last_step = _TALL_TOLERANCES if problem.rows > BLOCK_ROWS else _TOLERANCES
    region = _Region(triangle)
    history: tuple[Array, Array] | None = None  # the last full step, and where it began
    previous = slowest = 0.0
    bend, checkpoint = False, length
    block, outcome = reduce.block, Outcome.EXHAUSTED

    for iteration in range(1, iterations + 1):
        target = triangle[:size, size]
        step, singular = dtrtrs(triangle[:size, :size], target)
        reach, full = dnrm2(target), True  # `reach` squared is the gain that the step promises
        if singular or region.radius < math.inf or (bounds and _leaves(values + step, bounds)):
            step, reach, full = region.step(problem, triangle, values)

        move = step
        if full:
            rate = reach / previous if previous else 1.0
            if reach == 0:
                outcome = Outcome.CONVERGED
                break
            if reach < 1e-3 * length or rate < 0.01:
                change = step / values
                largest = abs(change[idamax(change)])
                left = largest * max(min(rate, 1.0), slowest)
                if largest < last_step and left < tolerance and math.isfinite(dnrm2(step)):
                    values, outcome = _advance(problem, values, step, False), Outcome.CONVERGED
                    length = math.sqrt(max((length - reach) * (length + reach), 0.0))
                    break
            if history and rate > 0.1 and reach < 0.05 * length:
                move, slowest = _extrapolate(triangle, step, history[0], values - history[1]), 0.5

        trial = _advance(problem, values, move, bend) if bend or bounds else values + move
        tried, tried_length = reduce(trial)
        ratio = _gain_ratio(length, tried_length, reach)
        if not ratio > 0.25 and reach > 1e-6 * length and len(problem.program.amplitudes):
            other = _advance(problem, values, move, not bend)
            kept = reduce.block
            other_tried, other_length = reduce(other)
            if other_length < tried_length or math.isnan(tried_length):
                trial, tried, tried_length, bend = other, other_tried, other_length, not bend
                ratio = _gain_ratio(length, tried_length, reach)
            else:
                reduce.block = kept

        # Near the end the cost is all rounding, but a shrinking step still shows progress.
        blind = full and reach < 1e-5 * length and tried_length < length * (1 + 1e-9)
        if blind and (bounds or dnrm2(tried[:size, size]) < reach) and (rate < 1 or not history):
            ratio = 1.0
        if ratio > 1e-4:
            history = (step, values) if full else None
            values, triangle, length, block = trial, tried, tried_length, reduce.block
            previous = reach if full else 0.0
        elif move is not step:
            history = None
            continue
        elif reach <= 3e-8 * length or region.is_negligible(triangle, step, values):
            outcome = Outcome.STALLED
            break
        if not ratio > 0.25 or region.radius < math.inf:
            region.update(triangle, step, ratio, full)
        if iteration % 25 == 0:
            if length > checkpoint * (1 - (1e-5 if iteration == iterations else 1e-10)):
                outcome = Outcome.STALLED
                break
            checkpoint = length

    if outcome is Outcome.STALLED and region.is_stationary(problem, triangle, values, length):
        outcome = Outcome.CONVERGED
    return conclude(values, length * length, outcome, triangle, exempt(problem, triangle), block)


def exempt(problem: Problem, triangle: Array) -> Array | None:
    """The coefficients that are pinned by their bounds, or that only place a step."""
    if not problem.bounds and not problem.program.steps:
        return None
    mask = np.equal(*problem.limits)
    for position in problem.program.steps:
        mask[position] |= not triangle[: position + 1, position].any()
    return mask if mask.any() else None


def _gain_ratio(length: float, tried_length: float, reach: float) -> float:
    """The gain made over the gain promised."""
    return (length - tried_length) / reach * (length + tried_length) / reach if reach else 0.0


def _leaves(values: Array, bounds: tuple[Array, Array]) -> bool:
    return not ((bounds[0] <= values) & (values <= bounds[1])).all()


def _advance(problem: Problem, values: Array, step: Array, bend: bool) -> Array:
    """Take a step. A bent one scales amplitudes, to follow the valley of a*exp(b*year)."""
    moved = values + step
    if bend:
        chosen = problem.program.amplitudes
        moved[chosen] = values[chosen] * np.exp(step[chosen] / values[chosen])
    return np.clip(moved, *problem.bounds) if problem.bounds else moved


def _extrapolate(triangle: Array, step: Array, last_step: Array, last_move: Array) -> Array:
    """Anderson's secant correction, for steps that shrink slowly as under large residuals."""
    factor = upper(triangle[:-1, :-1])
    now, difference = factor @ step, factor @ (step - last_step)
    share = (now @ difference) / (difference @ difference)
    return step - share * (last_move + step - last_step) if abs(share) < 50 else step


class _Region:
    """The trust region. Lengths are measured by each coefficient's effect on the curve."""

    __slots__ = ("first", "radius", "scale")

    def __init__(self, triangle: Array) -> None:
        self.first, self.radius = triangle, math.inf
        self.scale: Array | None = None

    def _rescale(self, triangle: Array) -> Array:
        norms = column_norms(upper(triangle[:-1, :-1]))
        if self.scale is None:
            self.scale = column_norms(upper(self.first[:-1, :-1]))
        # Remembering larger norms stops a coefficient that has lost its effect from flying off.
        self.scale = np.maximum(norms, np.minimum(self.scale, 1e3 * norms))
        self.scale[~((self.scale > 1e-300) & (self.scale < np.inf))] = 1e-300
        return self.scale

    def update(self, triangle: Array, step: Array, ratio: float, full: bool) -> None:
        scale = self._rescale(triangle) if self.scale is None else self.scale
        size = dnrm2(scale * step)
        if not ratio > 0.25:
            # A step that is longer than the residuals many times over says nothing of the radius.
            longest = 100 * dnrm2(triangle[:, -1]) if self.radius == math.inf else self.radius
            self.radius = (0.5 if ratio > 0 else 0.25) * (size if size < longest else longest)
        elif ratio > 0.75:
            self.radius = max(self.radius, 3 * size)

    def is_negligible(self, triangle: Array, step: Array, values: Array) -> bool:
        scale = self._rescale(triangle)
        return dnrm2(scale * step) <= 1e-15 * dnrm2(scale * values)

    def is_stationary(
        self, problem: Problem, triangle: Array, values: Array, length: float
    ) -> bool:
        self.radius = math.inf
        reach = self.step(problem, triangle, values)[1]
        rounding = 1e-14 * dnrm2(column_norms(upper(triangle[:-1, :-1])) * values)
        return reach <= max(3e-5 * length, rounding)

    def step(self, problem: Problem, triangle: Array, values: Array) -> tuple[Array, float, bool]:
        """The best step within the region and the bounds, its reach, and whether it is undamped."""
        scale = self._rescale(triangle)
        factor, target = upper(triangle[:-1, :-1]) / scale, triangle[:-1, -1]
        # A coefficient with no effect, or no finite one, stays where it is.
        idle = ~(np.isfinite(factor).all(axis=0) & (scale > 1e-300))
        factor[:, idle] = 0.0
        if not problem.bounds:
            step, full = _damped(factor, target, self.radius)
        else:
            step, full = self._bounded(
                factor, target, *((b - values) * scale for b in problem.bounds)
            )
        step[idle] = 0.0
        change = factor @ step
        return step / scale, math.sqrt(max(change @ (2 * target - change), 0.0)), full

    def _bounded(self, factor: Array, target: Array, low: Array, high: Array) -> tuple[Array, bool]:
        """Walk towards the free optimum, pinning each coefficient at the bound that it meets."""
        pull = target @ factor
        free = ~((low >= 0) & (pull <= 0) | (high <= 0) & (pull >= 0))
        step, full = np.zeros(len(target)), True
        while free.any():
            goal = step.copy()
            rest = target - factor[:, ~free] @ step[~free]
            goal[free], full = _damped(factor[:, free], rest, self.radius)
            wall = np.clip(goal, low, high)
            share = np.where(free & (wall != goal), (wall - step) / (goal - step), np.inf)
            first = share.argmin()
            if not share[first] < np.inf:
                return goal, full
            step += share[first] * (goal - step)
            # Slightly beyond the wall, so that clipping lands on the bound exactly.
            step[first], free[first] = wall[first] * (1 + 1e-14), False
        return step, full


def _damped(factor: Array, target: Array, radius: float) -> tuple[Array, bool]:
    """The least-squares step no longer than `radius`, and whether it is the undamped one."""
    left, singular, right = np.linalg.svd(factor, full_matrices=False)
    rank = np.count_nonzero(singular > 1e-15 * singular[0])
    squares, pull = singular[:rank] ** 2, singular[:rank] * (target @ left[:, :rank])
    damping = 0.0
    for _ in range(20):
        step = pull / (squares + damping)
        size = math.sqrt(step @ step)
        if size <= 1.1 * radius:
            break
        # Newton's method on 1/size, which is nearly straight in the damping.
        damping += (size / radius - 1) * (step @ step) / (step @ (step / (squares + damping)))
    return step @ right[:rank], damping == 0
