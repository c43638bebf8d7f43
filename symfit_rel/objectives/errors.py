"""An error turns each row into a residual."""

import numpy as np

from ..arrays import Array

ERRORS = {
    "relative": "(y - f)/y",
    "log": "ln y - ln f",
    "absolute": "y - f",
    "predicted": "(y - f)/f",
}
# Under these errors the residual is affine in f, so a linear coefficient stays linear.
AFFINE_ERRORS = ("relative", "absolute")


def row_weights(error: str, y: Array, sigma: Array | None) -> Array | None:
    """The factor of each residual that does not depend on f, or None where it is 1."""
    if error == "relative":
        return np.reciprocal(y if sigma is None else y * sigma)
    return None if sigma is None else np.reciprocal(sigma)


def compare(error: str, y: Array, f: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """The residuals, and the rate at which each falls as f rises (None where that is 1).

    For predicted error the rate is that with the divisor frozen.
    """
    if error in AFFINE_ERRORS:
        return (y - f, None) if weights is None else ((y - f) * weights, weights)
    residuals = np.log(y / f) if error == "log" else (y - f) / f
    return (residuals, 1 / f) if weights is None else (residuals * weights, weights / f)


def deviance_factor(y: Array, f: Array) -> Array:
    """What makes the square of r = (y - f)/f into the gamma deviance 2[r - ln(y/f)]."""
    r = (y - f) / f
    # Near zero the closed form cancels, and its series does not.
    series = 1 + r * (-2 / 3 + r * (1 / 2 + r * (-2 / 5 + r * (1 / 3 - r * 2 / 7))))
    return np.sqrt(np.where(np.abs(r) < 3e-3, series, 2 * (r - np.log(y / f)) / (r * r)))
