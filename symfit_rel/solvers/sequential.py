"""Nonlinear l1 and minimax fits by trust-region sequential linear programming."""

from collections.abc import Callable

import numpy as np

from symfit_rel.arrays import Array
from symfit_rel.solvers.linear_programs import solve_program


def solve_sequentially(
    evaluate: Callable[[Array], Array],
    start: Array,
    loss: str,
    lower: Array,
    upper: Array,
    held: Array | None = None,
) -> tuple[Array, float, bool]:
    """Descend from `start`: the coefficients, their objective, and whether they are stationary."""
    total = np.sum if loss == "l1" else np.max
    point = np.clip(start, lower, upper)
    if held is not None:
        lower, upper = np.where(held, point, lower), np.where(held, point, upper)
    block = evaluate(point)
    if not np.isfinite(block).all():
        return point, np.inf, False
    objective, radius = float(total(np.abs(block[-1]))), np.inf
    for _ in range(200):
        norms = total(np.abs(block[:-1]), axis=1) + 1e-300
        low, high = np.maximum(lower - point, -radius / norms), upper - point
        step = solve_program(block, loss, low, np.minimum(high, radius / norms))
        promised = objective - total(np.abs(block[-1] - step @ block[:-1]))
        if promised <= 1e-12 * objective + 1e-15 * (norms @ np.abs(point)):
            return point, objective, True
        trial = np.clip(point + step, lower, upper)
        fresh = evaluate(trial)
        value = float(total(np.abs(fresh[-1]))) if np.isfinite(fresh).all() else np.inf
        gain = (objective - value) / promised
        radius = np.abs(step * norms).max() * (3 if gain > 0.5 else 0.25)
        if gain > 0:
            point, block, objective = trial, fresh, value
    return point, objective, False
