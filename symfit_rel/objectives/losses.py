"""A loss turns the residuals into the objective.

Solvers lower a *cost*, which rises and falls with the objective. For the smooth losses the cost is
a sum of squares of softened residuals, so one least-squares iteration serves them all.
"""

import numpy as np

from ..arrays import Array

LOSSES = {
    "l2": "sum of squared",
    "l1": "sum of the sizes of the",
    "minimax": "largest of the",
    "huber": "Huber sum of the",
    "gmse": "geometric mean of squared",
}
KINKED_LOSSES = ("l1", "minimax")
THRESHOLD_LOSSES = ("huber", "gmse")
ROBUST_LOSSES = ("l1", "huber", "gmse")


def soften(loss: str, residuals: Array, threshold: float) -> tuple[Array, Array]:
    """Residuals whose squares add up to the cost, and their slopes in the plain residuals."""
    if loss == "huber":
        size = np.abs(residuals)
        clipped = np.minimum(size, threshold)
        soft = np.sqrt(clipped * (2 * size - clipped))
        return np.copysign(soft, residuals), np.where(size > threshold, clipped / soft, 1.0)
    ratio = residuals * residuals / threshold + 1e-300  # keeps 0/0 away
    shrink = np.sqrt(np.log1p(ratio) / ratio)
    return residuals * shrink, 1 / ((1 + ratio) * shrink)


def total_cost(loss: str, residuals: Array) -> Array:
    """The cost of (softened) residuals, along the last axis."""
    if loss == "l1":
        return np.abs(residuals).sum(axis=-1)
    if loss == "minimax":
        return np.abs(residuals).max(axis=-1)
    return np.einsum("...i,...i->...", residuals, residuals)


def objective_of_cost(loss: str, cost: float, threshold: float, rows: int) -> float:
    if loss == "huber":
        return cost / 2
    if loss == "gmse":
        return float(threshold * np.exp(cost / (threshold * rows)))
    return cost


def default_threshold(loss: str, scale: float) -> float:
    return 1.345 * scale if loss == "huber" else scale * scale
