"""The choice of route, and the closed-form ones."""

import numpy as np

from ..arrays import Array
from ..compiler.program import Program
from ..objectives.problem import Problem
from .draws import Hints
from .local.solution import Solution

REASONS = {
    "linear": "f is affine in every coefficient",
    "log-linear": "ln f is affine in the coefficients or their logarithms",
    "separable": "some coefficients are linear once the others are known",
    "nonlinear": "no coefficient is linear in the residual",
}


def choose_route(program: Program, error: str) -> str:
    if error == "log":
        return "log-linear" if program.log_linear else "nonlinear"
    if not program.nonlinear:
        return "linear"
    return "separable" if program.linear else "nonlinear"


class Logarithms:
    """A problem under log error, restated as a linear one for ln y under absolute error."""

    def __init__(self, problem: Problem, affine: Program, logged: list[int]) -> None:
        self.logged = logged
        bounds = problem.bounds and (self.into(problem.bounds[0]), self.into(problem.bounds[1]))
        self.problem = problem.in_logarithms(affine, bounds)

    def into(self, values: Array) -> Array:
        values = values.copy()
        values[self.logged] = np.log(np.maximum(values[self.logged], 0.0))
        return values

    def back(self, values: Array) -> Array:
        values = values.copy()
        values[self.logged] = np.exp(values[self.logged])
        return values

    def hints(self, hints: Hints) -> Hints:
        low, high = self.into(hints.low), self.into(hints.high)
        low = np.where(np.isinf(low), high - 7, low)  # a range that begins at zero
        usable = np.isfinite(low)
        low, high = np.where(usable, low, np.nan), np.where(usable, high, np.nan)
        return hints._replace(low=low, high=high, is_start=hints.is_start and bool(usable.all()))

    def solution(self, solution: Solution, problem: Problem) -> Solution:
        values, slopes = self.back(solution.values), np.ones(len(solution.values))
        slopes[self.logged] = values[self.logged]
        if problem.bounds and self.problem.bounds:
            for bound, own in zip(problem.bounds, self.problem.bounds):
                values = np.where(solution.values == own, bound, values)
        return solution._replace(
            values=values,
            factor=solution.factor / slopes,
            root=solution.root * slopes[:, None],
            block=None,
        )
