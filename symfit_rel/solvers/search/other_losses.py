"""The best optimum under a loss other than l2.

Least squares supplies starts, and for the robust losses so do fits to small subsets of the rows.
"""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...compiler.levels import LevelledProgram
from ...objectives.losses import KINKED_LOSSES, THRESHOLD_LOSSES, default_threshold
from ...objectives.problem import Problem
from ..draws import Hints, Survey, draw
from ..local.polish import polish
from ..local.solution import Solution
from .hot_spots import with_ends
from .optimum import GLANCE_ROWS, Optimum, finish, is_better, is_suspect, polish_from
from .robust import median_fit, robust_scale, subset_fits, trimmed_fit
from .starts import Tried, ranked, run_starts, score

# A random subset is unlikely to be clean when it needs more rows than this.
_LARGEST_SUBSET = 25


def from_start(problem: Problem, start: Array) -> tuple[Solution, bool]:
    """The optimum nearest a start, and whether it can be trusted without a search."""
    if problem.loss not in KINKED_LOSSES:
        found = polish_from(problem, start)
        return found, found.is_sound and not is_suspect(problem, found)
    # Linear programs are slow from afar, so least squares leads the way where it helps.
    near = polish_from(plain := problem.least_squares(), start)
    found = polish(
        problem, near.values if problem.cost(near.values) < problem.cost(start) else start
    )
    # Even the right minimax curve leaves a pattern, as it heeds only a few rows.
    judged = (plain, near) if problem.loss == "minimax" else (problem, found)
    return found, found.is_sound and judged[1].is_sound and not is_suspect(*judged)


def search_loss(
    problem: Problem, first: Optimum, hints: Hints, linear: bool
) -> tuple[Problem, Optimum]:
    """`first` is the least-squares optimum. The problem comes back with its threshold settled."""
    plain, loss = problem.least_squares(), problem.loss
    size, levelled = problem.program.size, isinstance(problem.program, LevelledProgram)
    # The extreme rows keep the starts within the formula's domain.
    rows = with_ends(plain, max(GLANCE_ROWS // 2, 50 * size)).in_order()
    seeds = [first.solution.values, *(rival.values for rival in first.rivals)]
    fits = first.solution.values[:, None] if first.tried is None else first.tried.values
    needs_threshold = loss in THRESHOLD_LOSSES and not problem.threshold
    if needs_threshold or (loss != "minimax" and not hints.starts):
        if size <= (_LARGEST_SUBSET // 4 if levelled else _LARGEST_SUBSET):
            count = 400 if loss != "gmse" else 4000 if linear else 800
            subsets = subset_fits(rows, first.solution.values, min(count, 2_000_000 // rows.rows))
            seeds.append(trimmed_fit(rows, subsets[:, -500:]))
            fits = np.hstack([fits, subsets])
        if levelled or size > _LARGEST_SUBSET:
            seeds.append(median_fit(rows, first.solution.values))
    if needs_threshold:
        seeds[-1], scale = robust_scale(plain, rows, seeds[-1])
        problem = replace(problem, threshold=default_threshold(loss, scale))
    rows = replace(rows, loss=loss, threshold=problem.threshold)
    local = from_start(problem, hints.low)[0] if hints.is_start and not linear else None
    if hints.starts:
        return problem, _random_starts(problem, rows, hints, local)
    if linear and loss == "huber":  # convex, so one start is enough
        return problem, Optimum(polish(problem, seeds[-1]))

    promising = np.argsort(score(rows, fits), kind="stable")[: 60 if loss == "gmse" else 12]
    starts = np.hstack([np.transpose(seeds), fits[:, promising]])
    batched = size <= _LARGEST_SUBSET  # a batch's algebra is slow on many coefficients
    if loss in THRESHOLD_LOSSES and batched:
        return problem, finish(problem, ranked(run_starts(rows, starts[:, None])), hints, local)
    if loss == "l1" and batched:
        # Huber's loss with a small corner has nearly the same optima, and descends in a batch.
        corner = 0.2 * np.median(np.abs(rows.residuals(seeds[-1])))
        near = run_starts(replace(rows, loss="huber", threshold=corner), starts[:, None])
        starts = np.hstack([starts, near.values[:, 0]])
    cost = score(rows, starts)
    tried = ranked(Tried(starts, starts, cost, cost))
    return problem, finish(problem, tried, hints, local, margin=4.0 if loss == "minimax" else 1.1)


def _random_starts(problem: Problem, rows: Problem, hints: Hints, best: Solution | None) -> Optimum:
    """Exactly `hints.starts` random starts, each carried to its own optimum."""
    assert hints.starts
    rng, owner = np.random.default_rng(hints.seed), np.zeros(hints.starts, int)
    given = np.where(hints.low == hints.high, hints.low, np.nan)
    starts = draw(Survey(rows, rows.y), rng, owner, hints, np.tile(given[:, None], hints.starts))
    solutions = [polish(problem, start) for start in starts.T]
    for solution in solutions:
        if is_better(problem, solution, best):
            best = solution
    assert best is not None
    cost = np.array([solution.cost for solution in solutions])
    values = np.array([solution.values for solution in solutions]).T
    return Optimum(best, True, ranked(Tried(starts, values, cost, cost)))
