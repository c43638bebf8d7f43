"""Confidence intervals of the coefficients."""

import math
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array
from ..errors import FitError, SymfitRelError, check_choice, check_seed
from ..solvers.intervals.profile import profile_end
from ..solvers.intervals.resampling import bootstrap

if TYPE_CHECKING:
    from .fit import Fit

METHODS = ("wald", "profile", "bootstrap")
MOST_RESAMPLES = 1_000_000


def conf_int(
    fit: "Fit", level: float, method: str | None, resamples: int, seed: int
) -> dict[str, tuple[float, float]]:
    if method is None:
        method = "profile" if fit.loss == "l2" and fit.has_data else "wald"
    check_choice("method", method, METHODS)
    critical = fit.spread.critical(level)
    fit.spread.require("confidence intervals")
    if method == "bootstrap":
        ends = _percentiles(fit, level, critical, resamples, seed)
    else:
        ends = fit.values + np.outer([-critical, critical], fit.spread.errors)
        if method == "profile":
            _follow_profiles(fit, critical, ends)
    if fit.bounds:
        ends = np.clip(ends, *fit.bounds)
    low, high = (fit.curve.params(end) for end in ends.tolist())
    return {name: (low[name], high[name]) for name in low}


def _follow_profiles(fit: "Fit", critical: float, ends: Array) -> None:
    """Replace Wald's ends, which are exact where the cost is quadratic."""
    problem, solution, spread = fit.evidence.rows, fit.evidence.solution, fit.spread
    if problem.is_affine and not problem.program.nonlinear and not problem.bounds:
        return
    errors = spread.errors
    for j in np.flatnonzero(errors > 0).tolist():
        stride = critical * (spread.root @ (spread.root[j] / errors[j]))
        rise = critical * critical * spread.unit_cost[j]
        ends[:, j] = [profile_end(problem, solution, j, sign * stride, rise) for sign in (-1, 1)]


def _percentiles(fit: "Fit", level: float, critical: float, resamples: int, seed: int) -> Array:
    from scipy.special import ndtri

    fewest = math.ceil(2 / (1 - level) - 1e-6)
    if not (isinstance(resamples, Integral) and fewest <= resamples <= MOST_RESAMPLES):
        raise SymfitRelError(
            f"at level {level:g}, resamples must be a whole number from {fewest} to "
            f"{MOST_RESAMPLES}, not {resamples!r}"
        )
    check_seed(seed)
    problem, tail = fit.evidence.rows, (1 - level) / 2
    refits = bootstrap(problem, fit.evidence.solution, resamples, seed, fit.absolute_sigma)
    failed = np.isnan(refits).any(axis=0)
    if failed.mean() > tail:
        raise FitError(
            f"the fit is undefined on {failed.sum()} of {resamples} resamples; use method='profile'"
        )
    low, middle, high = np.quantile(refits[:, ~failed], [tail, 0.5, 1 - tail], axis=1)
    # Plain percentiles are too narrow: residuals are smaller than the noise, and its scale is
    # itself estimated. These two factors make the interval Student's on a straight line.
    widening = critical / -ndtri(tail)
    if fit.loss == "l2" and not fit.absolute_sigma:
        widening *= math.sqrt(problem.rows / fit.spread.freedom)
    ends = np.array([low, high])
    on_bound = ends == np.array(problem.limits)
    return np.where(on_bound, ends, fit.values + widening * (ends - middle))
