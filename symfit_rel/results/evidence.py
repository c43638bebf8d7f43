"""What a fit keeps of its rows and its search. Statistics are worked out when first asked for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiler.curve import Curve
from ..data.rows import COPIED_ROWS
from ..errors import DataError
from ..objectives.losses import ROBUST_LOSSES, objective_of_cost
from ..objectives.problem import Problem
from ..solvers.local.solution import Solution
from ..solvers.search.optimum import GLANCE_ROWS
from ..solvers.search.robust import robust_scale
from ..solvers.search.starts import Tried
from .scores import Scores, compute_scores
from .spread import Spread


@dataclass(eq=False)
class Evidence:
    problem: Problem
    solution: Solution
    tried: Tried | None
    kept: Array | None  # each row's position in the user's data, where some were dropped
    fresh: bool = False  # while true, the rows cannot have changed, and are not checked

    @property
    def rows(self) -> Problem:
        """The problem, if its rows are still those that were fitted. Tall data are not copied."""
        problem, solution = self.problem, self.solution
        if problem.rows > COPIED_ROWS and not self.fresh:
            with np.errstate(all="ignore"):
                gap = abs(np.sqrt(problem.cost(solution.values)) - np.sqrt(solution.cost))
            rounding = 1e-9 * np.abs(solution.factor * solution.values).sum()
            if not gap <= 1e-6 * np.sqrt(solution.cost) + rounding:
                raise DataError(
                    "the arrays have changed since they were fitted; ask for residuals and "
                    "scores before changing them, or fit a copy"
                )
        return problem

    @property
    def bounds(self) -> tuple[Array, Array] | None:
        return self.problem.bounds

    @cached_property
    def residuals(self) -> Array:
        with np.errstate(all="ignore"):
            return np.concatenate(self.rows.over_blocks(Problem.residuals, self.solution.values))

    @cached_property
    def scores(self) -> Scores:
        return compute_scores(self.rows, self.solution.values)

    @cached_property
    def scatter(self) -> float:
        """The standard deviation of the residuals that are not outliers."""
        plain = self.rows.least_squares()
        with np.errstate(all="ignore"):
            return robust_scale(plain, plain.sample(GLANCE_ROWS), self.solution.values)[1]

    @cached_property
    def outliers(self) -> Array:
        """The positions, in the user's data, of rows that lie over three robust scales away."""
        loss, threshold = self.problem.loss, self.problem.threshold
        if loss not in ROBUST_LOSSES:
            return np.array([], dtype=int)
        sizes, scale = np.abs(self.residuals), self.scatter
        corner = np.sqrt(threshold) if loss == "gmse" else threshold
        rounding = 1e-11 * np.abs(self.solution.factor * self.solution.values).sum()
        found = np.flatnonzero(sizes > max(3 * scale, corner, rounding))
        return found if self.kept is None else self.kept[found]

    def candidates(self, curve: Curve) -> tuple["Candidate", ...]:
        best = self.solution.values[:, None]
        starts, values = (best, best) if self.tried is None else self.tried[:2]
        return tuple(
            Candidate(curve.params(start.tolist()), curve.params(end.tolist()), end, self)
            for start, end in zip(starts.T, values.T)
        )


@dataclass(frozen=True, eq=False)
class Saved:
    """What stands in for the evidence in a fit that was loaded from JSON."""

    spread: Spread
    bounds: tuple[Array, Array] | None
    scores: Scores
    outliers: Array

    def candidates(self, curve: Curve | None = None) -> Any:
        raise DataError(
            "a fit loaded from JSON has no data, so it can predict, band, derive, invert and give "
            "Wald intervals, but no more; fit the data again, or save fits with pickle"
        )

    problem = solution = rows = residuals = kept = property(candidates)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One start, and where it led."""

    start: dict[str, float]
    params: dict[str, float]
    _values: Array = field(repr=False)
    _evidence: Evidence = field(repr=False)

    @cached_property
    def objective(self) -> float:
        problem = self._evidence.rows
        with np.errstate(all="ignore"):
            cost = float(problem.cost(self._values))
            objective = objective_of_cost(problem.loss, cost, problem.threshold, problem.rows)
        return np.inf if np.isnan(objective) else objective

    @cached_property
    def scores(self) -> Scores:
        return compute_scores(self._evidence.rows, self._values)
