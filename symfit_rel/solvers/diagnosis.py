"""Why a problem has no optimum, or no single one, whatever the start."""

from collections import Counter

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem
from .draws import plain_draws
from .local.batch import stand_in
from .local.polish import solution_at
from .local.solution import SINGULAR, Outcome, undetermined


def inseparable(problem: Problem, values: Array) -> list[int]:
    """The coefficients that these rows cannot tell apart at any values, and not just at these."""
    rows = stand_in(problem.sample(max(2000, 50 * problem.program.size)))
    rng, count = np.random.default_rng(0), 16 if problem.program.size < 50 else 2
    points = np.hstack([np.repeat(values[:, None], count, axis=1), plain_draws(rows, 2 * count)])
    points *= rng.uniform(0.95, 1.05, points.shape)
    verdicts: Counter[tuple[int, ...]] = Counter()
    for point in points.T:
        found = solution_at(rows, point, float(rows.cost(point)), Outcome.CONVERGED)
        if found.outcome is Outcome.UNDEFINED or not np.isfinite(found.factor).all():
            continue
        if found.condition < SINGULAR:
            return []
        verdicts[tuple(j for j in undetermined(found) if j not in problem.program.steps)] += 1
    # At an unlucky point, other coefficients lose their effect too.
    return list(verdicts.most_common(1)[0][0]) if verdicts else []


def undefined_rows(problem: Problem) -> tuple[Array, list[float] | None]:
    """The rows at which no trial coefficients give a finite residual, and the first's variables."""
    draws = plain_draws(problem.sample(2000), 200)
    draws = np.hstack([np.ones((len(draws), 1)), draws[:, np.isfinite(draws).all(axis=0)]])
    found, first, offset = [], None, 0
    for rows, variables, count in problem.over_blocks(_undefined_in_block, draws):
        found.append(rows + offset)
        first, offset = first or variables, offset + count
    return np.concatenate(found), first


def _undefined_in_block(problem: Problem, draws: Array) -> tuple[Array, list[float] | None, int]:
    rows = np.arange(problem.rows)
    for values in draws.T:
        rows = rows[~np.isfinite(problem.take(rows).residuals(values))]
        if not len(rows):
            return rows, None, problem.rows
    return rows, [x[rows[0]] for x in problem.variables], problem.rows
