"""One problem, solved by the route that its program, error and loss call for."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..objectives.losses import KINKED_LOSSES, total_cost
from ..objectives.problem import Problem
from .draws import Hints
from .local.batch import stand_in
from .local.linear import solve_linear
from .local.polish import polish
from .local.solution import SINGULAR, Outcome, Solution
from .routes import Logarithms, choose_route
from .search.optimum import Optimum, find_optimum
from .search.other_losses import from_start, search_loss


def solve(
    problem: Problem, hints: Hints, known: Array | None = None
) -> tuple[Problem, str, Optimum]:
    """The problem with its threshold settled, the route taken, and the optimum.

    `known` is that optimum, where a batch has already searched for it.
    """
    route = choose_route(problem.program, problem.error)
    if route == "log-linear":
        if solved := _in_logarithms(problem, hints):
            return solved[0], route, solved[1]
        route = "nonlinear"
    if known is not None and route != "linear":
        return problem, route, Optimum(polish(problem, known), searched=not hints.is_start)
    if problem.loss == "l2":
        return problem, route, _least_squares(problem, hints, route == "linear")
    problem, optimum = _other_loss(problem, hints, route == "linear")
    return problem, route, optimum


def _in_logarithms(problem: Problem, hints: Hints) -> tuple[Problem, Optimum] | None:
    """None where a factor of f is not positive, so that ln f does not split."""
    assert problem.program.log_linear
    logs = Logarithms(problem, *problem.program.log_linear)
    if logs.problem.bounds and np.isneginf(logs.problem.bounds[1]).any():
        return None
    solved, _, found = solve(logs.problem, logs.hints(hints))
    if found.solution.outcome is Outcome.UNDEFINED:
        return None
    if tried := found.tried:
        tried = tried._replace(starts=logs.back(tried.starts), values=logs.back(tried.values))
    best, *rivals = (logs.solution(own, problem) for own in (found.solution, *found.rivals))
    if solved.threshold:
        problem = replace(problem, threshold=solved.threshold)
    return problem, Optimum(best, found.searched, tried, tuple(rivals), pole=False)


def _least_squares(problem: Problem, hints: Hints, linear: bool) -> Optimum:
    if not linear:
        return find_optimum(problem, hints)
    if problem.is_affine:
        return Optimum(solve_linear(problem), pole=False)
    # Predicted error: the relative fit is close, unless it has the wrong sign at some row.
    near = solve_linear(stand_in(problem))
    if not near.is_sound:
        return Optimum(near)
    solution = polish(problem, near.values)
    return Optimum(solution) if solution.is_sound else find_optimum(problem, hints)


def _other_loss(problem: Problem, hints: Hints, linear: bool) -> tuple[Problem, Optimum]:
    # A default threshold comes from the search, so even a start cannot do without that.
    is_defined = problem.loss in KINKED_LOSSES or problem.threshold
    if hints.is_start and is_defined and not (linear or hints.starts):
        local, trusted = from_start(problem, hints.low)
        if trusted:
            return problem, Optimum(local)
    first = _least_squares(problem.least_squares(), hints._replace(starts=None), linear)
    if first.solution.outcome is Outcome.UNDEFINED or (
        linear and first.solution.condition > SINGULAR
    ):
        return problem, first
    if linear and problem.loss in KINKED_LOSSES:
        return problem, Optimum(_linear_program(problem, first.solution))
    if linear and problem.loss == "huber" and is_defined:
        return problem, Optimum(polish(problem, first.solution.values))
    return search_loss(problem, first, hints, linear)


def _linear_program(problem: Problem, least_squares: Solution) -> Solution:
    from .exact.linear_programs import solve_program
    from .exact.row_reduction import residuals

    block = problem.block(np.zeros(problem.program.size))
    values = solve_program(block, problem.loss, *problem.limits)
    cost = float(total_cost(problem.loss, residuals(block, values)))
    return least_squares._replace(values=values, cost=cost, outcome=Outcome.CONVERGED, block=None)
