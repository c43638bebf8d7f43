"""The search for the best optimum, on one curve or on many at once.

Each round draws candidates, scores them with the linear coefficients projected out, and iterates
the most promising. Later rounds also rebuild parts of the best fits so far. A curve is done once
its starts agree and its residuals look like noise, or after several rounds find nothing better.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...objectives.problem import Problem
from ..draws import Hints, Survey, draw
from ..local.batch import descend_many, promised_gain, stand_in
from .starts import Tried, best_of, ranked, run_starts
from .symptoms import CLEAR_PATTERN, STRONG_PATTERN, constant_cost, neighbour_agreement

_MOST_ROUNDS = 24
_MOST_CANDIDATES = 100_000  # at one time, which bounds the memory
# Costs this close, relatively, belong to one optimum.
_SAME = 3e-5


def search(
    problem: Problem, hints: Hints, seeds: Array | None = None, thinning: float = 1.0
) -> Tried:
    """Every start tried on one curve, best first. `seeds` are starts to try as well.

    `thinning` says how many rows of the data each row here stands for.
    """
    state = _Search(problem, hints, thinning)
    if seeds is not None:
        state.record(np.arange(1), run_starts(problem, seeds[:, None]))
    state.run(small_rounds=0, rounds=_MOST_ROUNDS)
    return ranked(Tried(*(np.concatenate(field, axis=-1) for field in zip(*state.history))))


class Found(NamedTuple):
    """For each of many curves."""

    values: Array
    rival: Array  # the cost of the next best optimum, over that of the best


def search_curves(
    problem: Problem,
    hints: Hints,
    seeds: Array | None = None,
    *,
    rounds: int = _MOST_ROUNDS,
    small_rounds: int = 0,
) -> Found:
    """`seeds` has a start for each curve. Small rounds come first, and settle the easy curves."""
    state = _Search(problem, hints, 1.0)
    if seeds is not None:
        state.record(np.arange(len(problem.y)), run_starts(problem, seeds[..., None]))
    state.run(small_rounds, rounds)
    return Found(state.best, state.rival / state.rank)


class _Search:
    def __init__(self, problem: Problem, hints: Hints, thinning: float) -> None:
        self.problem, self.hints, self.thinning = problem, hints, thinning
        self.rng = np.random.default_rng(hints.seed)
        curves = len(np.atleast_2d(problem.y))
        self.best = np.full((problem.program.size, curves), np.nan)
        self.newcomer = self.best.copy()  # the best of the latest starts that were drawn afresh
        self.rank = np.full(curves, np.inf)
        self.rival = np.full(curves, np.inf)
        self.baseline = np.atleast_1d(constant_cost(problem))
        self.quiet = np.zeros(curves, int)  # full rounds since the last new optimum
        self.history: list[Tried] = []
        self.hinted = hints.is_start and not hints.starts
        program = problem.program
        self.free = max(len(program.nonlinear), 1)
        self.rugged = bool(program.locations or program.waves or program.breaks)
        self.mixture = bool(program.locations) and len(program.linear) > 2 and self.free > 3

    def record(self, active: Array, tried: Tried) -> tuple[Array, Array]:
        """Keep each curve's best. Say whether that is a new optimum, and what share reached it."""
        if self.problem.y.ndim == 1:
            self.history.append(tried)
        winner, index = tried.rank.argmin(axis=1), np.arange(len(active))
        rank, old = tried.rank[index, winner], self.rank[active]
        better = rank < old
        self.best[:, active[better]] = tried.values[:, index, winner][:, better]
        self.newcomer[:, active] = tried.values[:, index, 4 * tried.rank[:, ::4].argmin(axis=1)]
        self.rank[active] = np.minimum(rank, old)
        if self.problem.y.ndim == 2:
            self._record_rivals(active, tried, old)
        # On exact data the costs are rounding, and differ by any factor.
        floor = 1e-20 * self.baseline[active]
        reached = tried.rank <= (self.rank[active] * (1 + _SAME) + floor)[:, None]
        return rank * (1 + 10 * _SAME) + floor < old, reached.mean(axis=1) * (rank < np.inf)

    def _record_rivals(self, active: Array, tried: Tried, old: Array) -> None:
        best = self.rank[active]
        curve, start = np.nonzero(
            (tried.rank > 1.001 * best[:, None]) & (tried.rank < 2 * best[:, None])
        )
        rival = np.where(old > 1.001 * best, old, self.rival[active])
        if len(curve):
            # A start that was cut short is no optimum.
            gain = promised_gain(self.problem.curves(active[curve]), tried.values[:, curve, start])
            settled = gain < 0.03 * (tried.rank[curve, start] - best[curve])
            np.minimum.at(rival, curve[settled], tried.rank[curve, start][settled])
        self.rival[active] = rival

    def run(self, small_rounds: int, rounds: int) -> None:
        active = np.arange(len(self.rank))
        for round_ in range(1 if self.hints.starts else rounds):
            small, first = round_ < small_rounds, round_ in (0, small_rounds)
            count, width = self._effort(round_, small)
            parts = min(len(active), 1 + len(active) * count * width // _MOST_CANDIDATES)
            going = []
            for part in np.array_split(active, parts):
                problem = self.problem.curves(part)
                if self.mixture and (round_ - small_rounds) % 3 == 1 and not small:
                    starts = self._positive(problem, count, width)
                else:
                    starts = self._choose(problem, part, count, width, not (first or small))
                # In a first round, starts that reach the incumbent must finish, to be counted.
                incumbent = None if small or self.hints.starts else self.rank[part] * (not first)
                improved, share = self.record(part, run_starts(problem, starts, incumbent))
                self.quiet[part] = np.where(improved | small, 0, self.quiet[part] + 1)
                # Of a full round, half of the starts are left unfinished.
                agreed = (share > (0.45 if small else 0.35)) & (share * count > 1.5)
                going.append(~self._is_done(problem, part, agreed & (small or first), share, small))
            self.hinted = True
            if not len(active := active[np.concatenate(going)]):
                break

    def _effort(self, round_: int, small: bool) -> tuple[int, int]:
        """The starts for each curve, and the candidates from which each is picked."""
        if small:
            count, width = (1 + self.free + self.rugged) * (1 + round_), 12 if self.rugged else 6
        else:
            count, width = min(8 + 6 * self.free, 48), 24
        if round_ % 2 and self.free < 3 and not small:
            width = 3  # with so few coefficients, the best of many would all lie in one basin
        if round_ and np.isinf(self.rank).all():
            width = 200  # the formula is undefined almost everywhere
        return self.hints.starts or count, width

    def _is_done(
        self, problem: Problem, active: Array, agreed: Array, share: Array, small: bool
    ) -> Array:
        unexplained = self.rank[active] / self.baseline[active]
        residuals = np.atleast_2d(self._residuals(problem, active))
        # Among thousands of curves, some show a faint pattern by chance.
        pattern = neighbour_agreement(residuals, problem.variables) > (
            STRONG_PATTERN if small else CLEAR_PATTERN
        )
        doubt = (pattern | ~(unexplained < 0.5)) & ~(unexplained < 1e-20)
        free, rugged = self.free, self.rugged
        doubt |= not small and problem.rows < problem.program.size + 10  # no pattern could show
        trusted = ~doubt & (free < 4 and not problem.program.breaks)
        patience = 1 + free // 3 + rugged + (share < 0.1) + doubt * (1 + free // 2 * rugged)
        return agreed & trusted | (self.quiet[active] >= patience)

    def _residuals(self, problem: Problem, active: Array) -> Array:
        """Of the best fit so far or, before there is one, of the mean."""
        if np.isinf(self.rank[active]).all():
            return problem.y - problem.y.mean(axis=-1, keepdims=True)
        return problem.residuals(self.best[:, active, None])

    def _choose(
        self, problem: Problem, active: Array, count: int, width: int, rebuild: bool
    ) -> Array:
        """`count` starts a curve, each the best of its own `width` candidates, so independent."""
        program, hints, rng = problem.program, self.hints, self.rng
        surveyed = program.locations or program.waves
        survey = Survey(
            problem, self._residuals(problem, active) if surveyed else problem.y, self.thinning
        )
        shape = program.size, width, len(active), count
        kept = np.full(shape, np.nan)
        if (given := hints.low == hints.high).any():
            # The values given are tried once as they are, and after that only in part.
            use = rng.random((given.sum(), 1, *shape[2:])) < (0.4 if self.hinted else 1.0)
            kept[given] = np.where(use, hints.low[given, None, None, None], np.nan)
        kind = np.arange(count) % 4  # 0 is a fresh draw, 1 and 2 rebuild the best, 3 a newcomer
        if rebuild and program.terms:
            parent = np.where(kind == 3, self.newcomer[:, active, None], self.best[:, active, None])
            keep = (kind > 0) & ~self._parts(shape[2:])
            kept = np.where(keep[:, None], parent[:, None], kept)
        owners = np.broadcast_to(np.arange(len(active))[:, None], shape[1:]).ravel()
        # Broad, bold candidates score best at first, so each temper gets starts of its own.
        temper = np.arange(count) + np.arange(width)[:, None, None] * (count < 8)
        temper = np.broadcast_to(temper, shape[1:]).ravel()
        candidates = draw(
            survey, rng, owners, hints, kept.reshape(program.size, -1), temper
        ).reshape(shape)
        if rebuild and program.breaks:
            # Kinks and steps leave small optima between neighbouring rows.
            best = self.best[:, None, active, None]
            nudged = best + (candidates - best) * 10 ** (-3 * rng.random(shape[1:]))
            candidates = np.where((kind == 1) & np.isfinite(best), nudged, candidates)
        return best_of(problem, candidates)

    def _positive(self, problem: Problem, count: int, width: int) -> Array:
        """Starts whose terms all add up. Projection alone would fit overlapping peaks as dips."""
        size, curves = problem.program.size, len(np.atleast_2d(problem.y))
        lower, upper = (limit.copy() for limit in problem.limits)
        linear = list(problem.program.linear)
        lower[linear] = np.clip(0.0, lower[linear], upper[linear])
        adding = replace(stand_in(problem), bounds=(lower, upper))
        owners = np.tile(np.repeat(np.arange(curves), count), width)
        survey = Survey(problem, problem.y - problem.y.min(axis=-1, keepdims=True), self.thinning)
        candidates = draw(survey, self.rng, owners, self.hints, None, np.zeros(len(owners), int))
        starts = best_of(adding, candidates.reshape(size, width, curves, count)).reshape(size, -1)
        near = descend_many(adding.curves(owners[: curves * count]), starts, 15, 1e-4).values
        return near.reshape(size, curves, count)

    def _parts(self, shape: tuple[int, ...]) -> Array:
        """For each start, the coefficients to redraw: those of one term, or of two."""
        program = self.problem.program
        masks = np.zeros((program.size, len(program.terms)), bool)
        for column, members in enumerate(program.terms):
            masks[members, column] = True
        first, second = self.rng.integers(len(program.terms), size=(2, *shape))
        return masks[:, first] | masks[:, np.where(self.rng.random(shape) < 0.5, first, second)]
