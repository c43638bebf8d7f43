"""The covariance of the coefficients, as a root L with L L' = covariance.

The root keeps its digits where the covariance itself would overflow or cancel.
"""

import numpy as np

from ..arrays import Array
from ..solvers.gauss_newton import exempt
from ..solvers.reduction import Reducer
from ..solvers.solution import conclude
from .evidence import Evidence


def covariance_root(evidence: Evidence, absolute_sigma: bool) -> tuple[Array, float]:
    """The root, and the standard deviation of one residual."""
    problem, solution = evidence.problem, evidence.solution
    if problem.loss != "l2":
        return np.full_like(solution.root, np.nan), np.nan
    root, cost = solution.root, solution.cost
    if problem.error == "predicted":
        triangle, length = Reducer(evidence.rows, plain=True)(solution.values)
        cost = length * length
        root = conclude(
            solution.values, cost, solution.outcome, triangle, exempt(problem, triangle)
        ).root
    freedom = problem.rows - problem.free_size
    scale = 1.0 if absolute_sigma else np.sqrt(cost / freedom) if freedom > 0 else np.nan
    return root * scale, float(scale)
