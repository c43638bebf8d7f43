"""The covariance under a robust loss: A^-1 B A^-1, with A = sum psi' J J' and B = sum psi^2 J J'.

psi is half the derivative of a row's cost. The inliers share one mean of psi' and of psi^2, which
keeps small samples steady. Each outlier counts for itself, so that its leverage lends no precision.
"""

import math

import numpy as np

from ..arrays import Array
from ..solvers.local.reduction import column_norms, triangle_of
from .evidence import Evidence
from .spread import Spread

_OUTLYING = 4.0  # scales
# Within a corner narrower than this many scales lie too few rows to measure the curvature.
_NARROW = 0.4
_NORMAL_DENSITY = 1 / math.sqrt(2 * math.pi)


def sandwich(evidence: Evidence, absolute_sigma: bool, idle: Array) -> Spread:
    problem, solution = evidence.rows, evidence.solution
    values, size = solution.values, problem.free_size
    loss, threshold = problem.loss, problem.threshold
    scale = 1.0 if absolute_sigma else evidence.scatter
    block = problem.finite_block(values, plain=True)
    inlying = np.abs(block[-1]) <= _OUTLYING * scale
    inliers = block[-1, inlying]
    freedom: float = len(inliers) - size
    if freedom < 2:
        return Spread.absent(len(values), "too few rows are spare to measure the scatter; add rows")
    if loss == "gmse" and math.sqrt(threshold) < _NARROW * scale:
        reason = "so small a threshold lets a few rows decide the fit; raise it, or use 'huber'"
        return Spread.absent(len(values), reason)

    if loss == "l1" or loss == "huber" and threshold < _NARROW * scale:
        height = 0.5 if loss == "l1" else threshold
        density = _NORMAL_DENSITY
        if not absolute_sigma:
            density, freedom = _density_at_zero(inliers, size, scale)
        pull, stiffness = np.full(problem.rows, height), inlying * (2 * height * density)
    else:
        pull, stiffness = _influence(loss, block[-1], threshold)
        typical = _normal_sample() if absolute_sigma else inliers
        pull[inlying], stiffness[inlying] = _pooled(loss, typical, threshold, size)

    # In the coordinates of the solver's root the matrices are well conditioned.
    basis = solution.root[:, solution.root.any(axis=0)]
    if not basis.size:
        return Spread.absent(len(values), "no coefficient is free to move")
    design = basis.T @ block[:-1]
    curvatures, axes = np.linalg.eigh((design * np.maximum(stiffness, 0.0)) @ design.T)
    if not curvatures.min(initial=np.inf) > 1e-12 * curvatures.max(initial=0.0):
        reason = "some coefficient rests on outliers alone; add rows or use a simpler formula"
        return Spread.absent(len(values), reason)
    half = axes / np.sqrt(curvatures)
    root = np.zeros_like(solution.root)
    root[:, : len(half)] = basis @ half @ half.T @ triangle_of((design * pull).T).T
    unit_cost = (column_norms(root.T) / column_norms((basis @ half).T)) ** 2
    method = f"sandwich estimate for the {loss} loss"
    if absolute_sigma:
        freedom, method = math.inf, f"{method}, with sigma as given"
    return Spread(root, scale, freedom, method, idle, unit_cost)


def _influence(loss: str, residuals: Array, threshold: float) -> tuple[Array, Array]:
    """psi and psi'."""
    if loss == "huber":
        return np.clip(residuals, -threshold, threshold), 1.0 * (np.abs(residuals) <= threshold)
    weight = 1 / (1 + residuals * residuals / threshold)
    return residuals * weight, weight * (2 * weight - 1)


def _pooled(loss: str, residuals: Array, threshold: float, size: int) -> tuple[float, float]:
    """The root mean square of psi, with Huber's correction for few rows, and the mean of psi'."""
    pull, stiffness = _influence(loss, residuals, threshold)
    count, mean = len(residuals), stiffness.mean()
    correction = 1 + size / count * stiffness.var() / mean**2
    return correction * math.sqrt(pull @ pull / (count - size)), mean


def _normal_sample() -> Array:
    from scipy.special import ndtri

    return ndtri((np.arange(20_000) + 0.5) / 20_000)


def _density_at_zero(residuals: Array, size: int, scale: float) -> tuple[float, float]:
    """From the gap between two quantiles, and the degrees of freedom that this estimate has."""
    # An l1 fit passes through one row for each coefficient. Those zeros are not noise.
    others = residuals[np.argsort(np.abs(residuals))[size:]]
    width = min(0.97 * len(others) ** (-1 / 3), 0.3)  # Hall and Sheather's bandwidth
    low, high = np.quantile(others, [0.5 - width, 0.5 + width])
    # Rounded data tie at zero, which would make the density infinite.
    density = 2 * width / max(high - low, width * scale)
    return density, len(others) * width / (1 - 2 * width)
