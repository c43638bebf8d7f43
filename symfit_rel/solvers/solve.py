"""One problem, solved by the route that its program, error and loss call for."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..objectives.losses import KINKED_LOSSES, THRESHOLD_LOSSES, default_threshold
from ..objectives.problem import Problem
from .batch import stand_in
from .draws import Hints, Survey, draw
from .linear import solve_linear
from .optimum import (
    GLANCE_ROWS,
    Optimum,
    find_optimum,
    finish,
    is_better,
    is_suspect,
    polish_from,
)
from .polish import polish
from .robust import best_starts, robust_scale, subset_fits, trimmed_fit
from .routes import Logarithms, choose_route
from .solution import SINGULAR, Outcome, Solution
from .starts import Tried, ranked, run_starts, score


def solve(
    problem: Problem, hints: Hints, known: Array | None = None
) -> tuple[Problem, str, Optimum]:
    """The problem with its threshold settled, the route taken, and the optimum."""
    route = choose_route(problem.program, problem.error)
    if known is not None and route in ("separable", "nonlinear"):
        return problem, route, Optimum(polish(problem, known), searched=not hints.is_start)
    if route == "log-linear":
        assert problem.program.log_linear
        logs = Logarithms(problem, *problem.program.log_linear)
        # The split into logarithms holds only where each factor is positive.
        if not (logs.problem.bounds and np.isneginf(logs.problem.bounds[1]).any()):
            solved, _, found = solve(logs.problem, logs.hints(hints))
            if found.solution.outcome is not Outcome.UNDEFINED:
                tried = found.tried and found.tried._replace(
                    starts=logs.back(found.tried.starts), values=logs.back(found.tried.values)
                )
                solution = logs.solution(found.solution, problem)
                rivals = tuple(logs.solution(rival, problem) for rival in found.rivals)
                problem = replace(problem, threshold=solved.threshold)
                return problem, route, Optimum(solution, found.searched, tried, rivals, pole=False)
        route = "nonlinear"
    if problem.loss == "l2":
        return problem, route, _least_squares(problem, hints, route)
    plain = problem.least_squares()
    is_defined = problem.loss in KINKED_LOSSES or problem.threshold
    if hints.is_start and is_defined and route != "linear" and not hints.starts:
        local = _from_start(problem, plain, hints.low)
        if local.is_sound and not is_suspect(problem, local):
            return problem, route, Optimum(local)
    first = _least_squares(plain, hints._replace(starts=None), route)
    if first.solution.outcome is Outcome.UNDEFINED or (
        route == "linear" and first.solution.condition > SINGULAR
    ):
        return problem, route, first
    if route == "linear" and problem.loss in KINKED_LOSSES:
        return problem, route, Optimum(_linear_program(problem, first.solution))
    if route == "linear" and problem.loss == "huber" and problem.threshold:  # convex
        return problem, route, Optimum(polish(problem, first.solution.values))
    problem, found = _other_loss(problem, plain, first, hints, route)
    return problem, route, found


def _least_squares(problem: Problem, hints: Hints, route: str) -> Optimum:
    if route != "linear":
        return find_optimum(problem, hints)
    if problem.is_affine:
        return Optimum(solve_linear(problem), pole=False)
    # Predicted error: the relative fit is close, unless it has the wrong sign at some row.
    near = solve_linear(stand_in(problem))
    if not near.is_sound:
        return Optimum(near)
    solution = polish(problem, near.values)
    return Optimum(solution) if solution.is_sound else find_optimum(problem, hints)


def _linear_program(problem: Problem, least_squares: Solution) -> Solution:
    from .linear_programs import solve_program

    block = problem.block(np.zeros(problem.program.size))
    values = solve_program(block, problem.loss, *problem.limits)
    cost = float(problem.cost(values))
    return least_squares._replace(values=values, cost=cost, outcome=Outcome.CONVERGED, block=None)


def _from_start(problem: Problem, plain: Problem, start: Array) -> Solution:
    """Linear programs are slow from afar, so least squares leads the way where it helps."""
    if problem.loss not in KINKED_LOSSES:
        return polish_from(problem, start)
    near = polish_from(plain, start).values
    return polish(problem, near if problem.cost(near) < problem.cost(start) else start)


def _other_loss(
    problem: Problem, plain: Problem, first: Optimum, hints: Hints, route: str
) -> tuple[Problem, Optimum]:
    """Least squares supplies starts, and for the robust losses so do fits to subsets of rows."""
    rows = plain.sample(GLANCE_ROWS // 2).in_order()
    seeds = [first.solution.values, *(rival.values for rival in first.rivals)]
    fits = np.array(seeds).T
    if problem.loss != "minimax":
        count = (4000 if route == "linear" else 800) if problem.loss == "gmse" else 400
        fits = subset_fits(rows, first.solution.values, min(count, 2_000_000 // rows.rows))
        seeds.append(trimmed_fit(rows, fits[:, -500:]))
    if problem.loss in THRESHOLD_LOSSES and not problem.threshold:
        seeds[-1], scale = robust_scale(plain, rows, seeds[-1])
        problem = replace(problem, threshold=default_threshold(problem.loss, scale))
    rows = replace(rows, loss=problem.loss, threshold=problem.threshold)
    local = _from_start(problem, plain, hints.low) if hints.is_start and route != "linear" else None

    if hints.starts:
        return problem, _random_starts(problem, rows, hints, local)
    starts = np.array(seeds).T
    if problem.loss in KINKED_LOSSES:
        if first.tried is not None:
            starts = np.hstack([starts, best_starts(rows, first.tried.values, 1)])
        if problem.loss == "l1":
            # Huber's loss with a small corner has nearly the same optima, and descends in a batch.
            corner = 0.2 * np.median(np.abs(rows.residuals(seeds[-1])))
            near = replace(rows, loss="huber", threshold=corner)
            more = np.hstack([starts, best_starts(rows, fits, 12)])
            starts = np.hstack([starts, run_starts(near, more[:, None]).values[:, 0]])
        cost = score(rows, starts)
        tried, margin = (
            ranked(Tried(starts, starts, cost, cost)),
            2.0 if problem.loss == "minimax" else 1.1,
        )
    else:
        if problem.loss == "gmse" or route != "linear":
            starts = np.hstack(
                [starts, best_starts(rows, fits, 60 if problem.loss == "gmse" else 6)]
            )
        tried, margin = ranked(run_starts(rows, starts[:, None])), 0.0
    found = finish(problem, tried, hints, local, margin)
    return problem, found._replace(searched=problem.loss == "gmse" or route != "linear")


def _random_starts(problem: Problem, rows: Problem, hints: Hints, best: Solution | None) -> Optimum:
    """Exactly `hints.starts` random starts, each carried to its own optimum."""
    assert hints.starts
    rng, owner = np.random.default_rng(hints.seed), np.zeros(hints.starts, int)
    starts = draw(Survey(rows, rows.y), rng, owner, hints, given(hints, hints.starts))
    solutions = [polish(problem, start) for start in starts.T]
    for solution in solutions:
        if is_better(problem, solution, best):
            best = solution
    assert best is not None
    cost = np.array([solution.cost for solution in solutions])
    values = np.array([solution.values for solution in solutions]).T
    return Optimum(best, True, ranked(Tried(starts, values, cost, cost)))


def given(hints: Hints, count: int) -> Array:
    """The hinted values, for `count` candidates."""
    return np.repeat(np.where(hints.low == hints.high, hints.low, np.nan)[:, None], count, axis=1)
