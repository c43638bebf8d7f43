"""The search for the best optimum, on one curve or on many at once.

Each round draws candidates, scores them with the linear coefficients projected out, and iterates
the most promising. Later rounds also rebuild parts of the best fit so far. A curve is done once its
starts agree and its residuals look like noise, or after several rounds that find nothing better.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem
from .batch import chunks, descend_many, project, stand_in
from .draws import Hints, Survey, draw
from .symptoms import constant_cost, has_pattern, has_pole

_MOST_ROUNDS = 16
# Costs this close, relatively, belong to one optimum.
_SAME = 1e-5


class Tried(NamedTuple):
    """Starts and where they led, with shapes (m, curves, k) and (curves, k), or without curves."""

    starts: Array
    values: Array
    cost: Array
    rank: Array  # the cost, raised for a curve with a pole


def search(
    problem: Problem, hints: Hints, seeds: Array | None = None, thinning: float = 1.0
) -> Tried:
    """Every start tried on one curve, best first. `seeds` are starts to try as well."""
    state = _Search(problem, hints, thinning)
    if seeds is not None:
        state.record(np.arange(1), run_starts(problem, seeds[:, None]))
    state.run(thrifty=False)
    return ranked(Tried(*(np.concatenate(field, axis=-1) for field in zip(*state.history))))


def ranked(tried: Tried) -> Tried:
    """The starts of one curve, best first."""
    order = np.argsort(tried.rank.ravel(), kind="stable")
    starts, values = (field.reshape(len(field), -1)[:, order] for field in tried[:2])
    return Tried(starts, values, tried.cost.ravel()[order], tried.rank.ravel()[order])


def search_curves(
    problem: Problem, hints: Hints, rounds: int = _MOST_ROUNDS
) -> tuple[Array, Array]:
    """The best values found for each of many curves, and their costs."""
    state = _Search(problem, hints, 1.0)
    state.run(thrifty=True, rounds=rounds)
    return state.best, state.rank


def pole_penalty(problem: Problem) -> float:
    """The factor by which a curve with a pole must beat one without: a likelihood ratio of e^10."""
    return float(np.exp(20 / max(problem.rows - problem.program.size, 4)))


def run_starts(problem: Problem, starts: Array, prune: bool = False) -> Tried:
    """Iterate starts of shape (m, curves, k). With `prune`, the worse ones are left behind early."""
    size, curves, count = starts.shape
    values, cost = starts.copy(), np.empty((curves, count))
    curve, chosen = np.arange(curves)[:, None], np.tile(np.arange(count), (curves, 1))
    affine = problem if problem.is_affine or not problem.program.linear else stand_in(problem)
    for iterations in (6, 8, 40) if prune else (50,):
        owners = np.repeat(np.arange(curves), chosen.shape[1])
        begin = values[:, curve, chosen].reshape(size, -1)
        batch = descend_many(affine.curves(owners), begin, iterations, 1e-7, far=True)
        if affine is not problem:
            # The stand-in may lead where the real error is undefined, or worse than the start.
            real = problem.curves(owners)
            ahead = score(real, batch.values) < score(real, begin)
            begin = np.where(ahead, batch.values, begin)
            batch = descend_many(real, begin, iterations // 2, 1e-7, far=True)
        values[:, curve, chosen] = batch.values.reshape(size, curves, -1)
        cost[curve, chosen] = batch.cost.reshape(curves, -1)
        rank = _rank(problem, values, cost)
        ahead = np.argsort(rank[curve, chosen], axis=1)[:, : (chosen.shape[1] + 1) // 2]
        chosen = chosen[curve, ahead]
    return Tried(starts, values, cost, rank)


def _rank(problem: Problem, values: Array, cost: Array) -> Array:
    if not problem.program.divisors:
        return cost
    owners = np.repeat(np.arange(len(cost)), cost.shape[1])
    poles = has_pole(problem.curves(owners), values.reshape(len(values), -1, 1))
    return np.where(poles.reshape(cost.shape), cost * pole_penalty(problem), cost)


def score(problem: Problem, values: Array) -> Array:
    parts = chunks(values.shape[1], problem.rows)
    cost = np.concatenate([problem.curves(part).cost(values[:, part, None]) for part in parts])
    return np.where(np.isnan(cost), np.inf, cost)


def screen(problem: Problem, candidates: Array, owners: Array) -> tuple[Array, Array]:
    """Candidates of shape (m, k) with their linear coefficients solved for, and their costs."""
    values, cost = np.empty_like(candidates), np.empty(len(owners))
    for chunk in chunks(len(owners), problem.rows):
        part, found = problem.curves(owners[chunk]), candidates[:, chunk]
        if problem.program.linear:
            found, cost[chunk] = project(part, found)
        if not (problem.program.linear and problem.is_affine):
            cost[chunk] = part.cost(found[..., None])
        if (
            problem.program.linear
            and not problem.is_affine
            and (lost := np.isnan(cost[chunk])).all()
        ):
            # The stand-in's answer has the wrong sign at some row, but the raw draws may not.
            found = np.where(lost, candidates[:, chunk], found)
            cost[chunk] = part.cost(found[..., None])
        values[:, chunk] = found
    return values, np.where(np.isfinite(cost + values.sum(axis=0)), cost, np.inf)


class _Search:
    def __init__(self, problem: Problem, hints: Hints, thinning: float) -> None:
        self.problem, self.hints, self.thinning = problem, hints, thinning
        self.rng = np.random.default_rng(hints.seed)
        curves = len(np.atleast_2d(problem.y))
        self.best = np.full((problem.program.size, curves), np.nan)
        self.rank = np.full(curves, np.inf)
        self.baseline = np.atleast_1d(constant_cost(problem))
        self.history: list[Tried] = []

    def record(self, active: Array, tried: Tried) -> tuple[Array, Array]:
        """Keep each curve's best. Say whether that is a new optimum, and what share reached it."""
        if self.problem.y.ndim == 1:
            self.history.append(tried)
        winner, index = tried.rank.argmin(axis=1), np.arange(len(active))
        rank, old = tried.rank[index, winner], self.rank[active]
        better = rank < old
        self.best[:, active[better]] = tried.values[:, index, winner][:, better]
        self.rank[active] = np.minimum(rank, old)
        # On exact data the costs are rounding, and differ by any factor.
        floor = 1e-20 * self.baseline[active]
        reached = tried.rank <= (self.rank[active] * (1 + _SAME) + floor)[:, None]
        return rank * (1 + 10 * _SAME) + floor < old, reached.mean(axis=1) * (rank < np.inf)

    def run(self, thrifty: bool, rounds: int = _MOST_ROUNDS) -> None:
        program = self.problem.program
        free = max(len(program.nonlinear), 1)
        rugged = bool(program.locations or program.waves or program.breaks)
        active = np.arange(len(self.rank))
        quiet = np.zeros(len(active), int)
        for round_ in range(1 if self.hints.starts else rounds):
            # Many curves begin with a small round, as most of them will need no more.
            small = thrifty and round_ < 2
            count = (1 + free + 2 * rugged) * (1 + round_) if small else min(8 + 6 * free, 48)
            width = (6 + 6 * rugged if small else 24) * (
                1 + 7 * np.isinf(self.rank[active]).all() * (round_ > 0)
            )
            problem = self.problem.curves(active)
            starts = self._choose(problem, active, self.hints.starts or count, width, round_)
            prune = not small and not self.hints.starts
            improved, share = self.record(active, run_starts(problem, starts, prune))
            quiet[active] = np.where(improved, 0, quiet[active] + 1)

            residuals = np.atleast_2d(self._residuals(problem, active))
            doubt = has_pattern(residuals, problem.variables) | ~(
                self.rank[active] < 0.5 * self.baseline[active]
            )
            doubt &= ~(self.rank[active] < 1e-20 * self.baseline[active])
            # Pruning leaves half of the starts unfinished.
            agreed = share > (0.55 if small else 0.35)
            easy = agreed & (
                (~doubt & (free < 4) & (not program.breaks))
                | (free < 3 and not rugged) & (not small)
            )
            patience = 1 + free // 3 + rugged + doubt + (share < 0.1) + 2 * thrifty * (round_ < 4)
            active = active[~(easy & (round_ < 3) | (quiet[active] >= patience))]
            if not len(active):
                break

    def _residuals(self, problem: Problem, active: Array) -> Array:
        """Of the best fit so far or, before there is one, of the median."""
        if np.isinf(self.rank[active]).all():
            return problem.y - np.median(problem.y, axis=-1, keepdims=True)
        return problem.residuals(self.best[:, active, None])

    def _choose(
        self, problem: Problem, active: Array, count: int, width: int, round_: int
    ) -> Array:
        """`count` starts a curve, each the best of its own `width` candidates, so all independent."""
        program, hints, rng = problem.program, self.hints, self.rng
        surveyed = program.locations or program.waves
        residuals = self._residuals(problem, active) if surveyed else problem.y
        survey = Survey(problem, residuals, self.thinning)
        owners = np.repeat(np.arange(len(active)), count * width)
        kept = np.full((program.size, len(owners)), np.nan)
        if (given := hints.low == hints.high).any():
            use = rng.random(len(owners)) < (0.5 if round_ else 1.0)
            kept[given] = np.where(use, hints.low[given, None], np.nan)
        if round_ and program.terms:
            best = self.best[:, active[owners]]
            kind = np.arange(len(owners)) // width % count % 4  # 0 is a fresh draw
            kept = np.where((kind > 0) & ~self._parts(len(owners), width), best, kept)
        candidates = draw(survey, rng, owners, hints, kept)
        if round_ and program.breaks:
            # Kinks and steps leave small optima between neighbouring rows.
            nudge = best + (candidates - best) * 10 ** (-3 * rng.random(len(owners)))
            candidates = np.where((kind == 1) & np.isfinite(best), nudge, candidates)
        values, cost = screen(problem, candidates, owners)
        picked = cost.reshape(-1, width).argmin(axis=1) + np.arange(0, len(owners), width)
        return values[:, picked].reshape(program.size, len(active), count)

    def _parts(self, total: int, width: int) -> Array:
        """For each candidate, the coefficients to redraw: those of one term, or of two."""
        program = self.problem.program
        masks = np.zeros((program.size, len(program.terms)), bool)
        for column, members in enumerate(program.terms):
            masks[members, column] = True
        first, second = self.rng.integers(len(program.terms), size=(2, total // width))
        second = np.where(self.rng.random(len(first)) < 0.5, first, second)
        return np.repeat(masks[:, first] | masks[:, second], width, axis=1)
