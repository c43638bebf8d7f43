"""All that intervals need to know of the rows. It is small, and is what a saved fit keeps."""

import math
from functools import reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import FitError, SymfitRelError
from ..solvers.local.reduction import column_norms


class Spread(NamedTuple):
    root: Array  # L with L L' = covariance: it keeps digits where that would overflow or cancel
    scale: float  # the standard deviation of one residual
    freedom: float  # of Student's t; infinite where the scale is known, zero where there is none
    method: str  # how the covariance was found, or why it was not
    idle: Array  # marks coefficients with no gradient, such as the place of a step
    unit_cost: Array  # by how much the cost rises one standard error along each profile

    @classmethod
    def absent(cls, size: int, reason: str) -> "Spread":
        unknown = np.full(size, np.nan)
        return cls(
            np.full((size, size), np.nan), math.nan, 0.0, reason, np.zeros(size, bool), unknown
        )

    @property
    def errors(self) -> Array:
        return np.where(self.idle, np.nan, column_norms(self.root.T))

    def require(self, wanted: str) -> None:
        if not self.freedom:
            raise FitError(f"this fit has no {wanted}: {self.method}")

    def critical(self, level: Any) -> float:
        """The number of standard errors to either side that hold the truth at this level."""
        from scipy.special import ndtri, stdtrit

        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise SymfitRelError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
        tail = (1 - float(level)) / 2
        return -float(ndtri(tail) if self.freedom == math.inf else stdtrit(self.freedom, tail))

    def error_along(self, gradient: Array) -> Array:
        """The standard error of quantities whose gradients run along the first axis."""
        errors = in_quadrature(*(self.root.T @ gradient.reshape(len(gradient), -1)))
        errors = errors.reshape(gradient.shape[1:])
        if not self.idle.any():
            return errors
        return np.where(gradient[self.idle].any(axis=0), np.nan, errors)


def in_quadrature(first: Array, *others: Array) -> Array:
    """The root of the sum of squares. hypot is slow, so it serves only where squares lose range."""
    total = first * first
    for part in others:
        total = total + part * part
    if total.size and total.item(total.argmin()) > 1e-290 and total.item(total.argmax()) < math.inf:
        return np.sqrt(total)
    return reduce(np.hypot, others, np.abs(first))
