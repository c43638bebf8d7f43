"""The covariance of the coefficients, by the method that is valid for the loss."""

import math

import numpy as np

from ..solvers.local.gauss_newton import exempt
from ..solvers.local.reduction import Reducer
from ..solvers.local.solution import conclude
from .evidence import Evidence
from .sandwich import sandwich
from .spread import Spread

_MINIMAX = (
    "a minimax fit rests on a few extreme rows, to which no formula or bootstrap applies; "
    "for noisy data use another loss"
)


def find_spread(evidence: Evidence, absolute_sigma: bool) -> Spread:
    problem, solution = evidence.problem, evidence.solution
    size, freedom = len(solution.values), problem.rows - problem.free_size
    if problem.loss == "minimax":
        return Spread.absent(size, _MINIMAX)
    if not freedom and not (absolute_sigma and problem.loss == "l2"):
        return Spread.absent(size, "no row is spare to measure the scatter; add rows")
    idle = np.count_nonzero(solution.root, axis=1) == 0
    if problem.bounds:
        idle &= ~np.equal(*problem.bounds)
    if problem.loss != "l2":
        return sandwich(evidence, absolute_sigma, idle)

    root, cost, method = solution.root, solution.cost, "least squares"
    if problem.error == "predicted":
        triangle, length = Reducer(evidence.rows, plain=True)(solution.values)
        cost, method = length * length, "quasi-likelihood"
        root = conclude(
            solution.values, cost, solution.outcome, triangle, exempt(problem, triangle)
        ).root
    if absolute_sigma:
        return Spread(root, 1.0, math.inf, f"{method}, with sigma as given", idle, np.ones(size))
    scale, method = math.sqrt(cost / freedom), f"{method}, scaled by the scatter seen"
    return Spread(root * scale, scale, freedom, method, idle, np.full(size, scale * scale))
