"""Why a problem has no optimum, or no single one, whatever the start."""

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem
from .batch import stand_in
from .draws import plain_draws
from .polish import solution_at
from .solution import SINGULAR, Outcome, Solution, undetermined


def inseparable(problem: Problem, solution: Solution) -> list[int]:
    """The coefficients that these rows cannot tell apart at any values, and not just at these."""
    if not problem.program.nonlinear:
        return undetermined(solution) if solution.condition > SINGULAR else []
    rows = stand_in(problem.sample(max(2000, 50 * problem.program.size)))
    rng, count = np.random.default_rng(0), 16 if problem.program.size < 50 else 2
    nearby = solution.values[:, None] * rng.uniform(0.9, 1.1, (len(solution.values), count))
    drawn = plain_draws(rows, 2 * count) * rng.uniform(
        0.99, 1.01, (len(solution.values), 2 * count)
    )
    always: set[int] | None = None
    for point in np.hstack([nearby, drawn]).T:
        found = solution_at(rows, point, float(rows.cost(point)), Outcome.CONVERGED)
        if found.outcome is Outcome.UNDEFINED or not np.isfinite(found.factor).all():
            continue
        if found.condition < SINGULAR:
            return []
        tangled = set(undetermined(found)) - set(problem.program.steps)
        always = tangled if always is None else always & tangled or always
    return sorted(always or ())


def undefined_rows(problem: Problem) -> Array:
    """The rows at which no trial values of the coefficients give a finite residual."""
    draws = plain_draws(problem.sample(2000), 200)
    draws = np.hstack([np.ones((len(draws), 1)), draws[:, np.isfinite(draws).all(axis=0)]])
    rows = np.arange(problem.rows)
    for values in draws.T:
        rows = rows[~np.isfinite(problem.take(rows).residuals(values))]
        if not len(rows):
            break
    return rows
