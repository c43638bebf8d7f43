"""The full log-likelihood of a fit, as a density of the response, so that errors compare."""

import math

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem
from ..solvers.local.solution import Solution

LOSSES_WITH_LIKELIHOOD = ("l2", "l1")


def log_likelihood(problem: Problem, solution: Solution, known_scale: bool) -> float:
    """Normal residuals under l2, Laplace's under l1, and a gamma response under predicted error.

    Unless it is known, the scale takes its most likely value.
    """
    rows = problem.rows
    # Below rounding, a smaller cost is luck and no evidence.
    rounding = 1e-12 * np.abs(solution.factor * solution.values).sum()
    floor = max(rounding**2 if problem.loss == "l2" else rounding, 1e-300)
    cost = max(solution.cost, floor)
    if problem.error == "predicted":
        return _gamma(problem, cost, known_scale)
    stretch = sum(problem.over_blocks(_log_jacobian, solution.values))
    if problem.loss == "l1":
        scale = math.sqrt(0.5) if known_scale else cost / rows
        return stretch - rows * math.log(2 * scale) - cost / scale
    variance = 1.0 if known_scale else cost / rows
    return stretch - (rows * math.log(2 * math.pi * variance) + cost / variance) / 2


def _log_jacobian(problem: Problem, values: Array) -> float:
    """The sum of ln |dr/dy|. For relative error dr/dy is f/y^2, and not the weight 1/y."""
    total = 0.0 if problem.sigma is None else -np.log(problem.sigma).sum()
    if problem.error != "absolute":
        total -= np.log(np.abs(problem.y)).sum()
    if problem.error == "relative":
        total += np.log(np.abs(problem.curve(values) / problem.y)).sum()
    return float(total)


def _gamma(problem: Problem, deviance: float, known_scale: bool) -> float:
    from scipy.optimize import minimize_scalar

    def loss(log_shape: float) -> float:
        shape = math.exp(log_shape)
        return shape * deviance / 2 - sum(problem.over_blocks(_gamma_constant, shape))

    if known_scale:
        return -loss(0.0)
    # The most likely shape is between one and two times this.
    least = math.log(problem.rows) - math.log(deviance)
    return -float(minimize_scalar(loss, bounds=(least - 0.1, least + 0.8), method="bounded").fun)


def _gamma_constant(problem: Problem, shape: float) -> float:
    """The terms of the log-density that do not hold f."""
    from scipy.special import gammaln

    own = shape / (np.ones(problem.rows) if problem.sigma is None else problem.sigma**2)
    # For a large shape the closed form cancels, and Stirling's series does not.
    series = np.log(own / (2 * math.pi)) / 2 - 1 / (12 * own)
    terms = np.where(own > 1e3, series, own * np.log(own) - own - gammaln(own))
    return float((terms - np.log(np.abs(problem.y))).sum())
