"""The result of a fit."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiler.curve import Curve
from ..errors import FitWarning
from . import bands, estimate, intervals, inverse, saving
from .covariance import find_spread
from .evidence import Candidate, Evidence, Saved
from .new_rows import new_inputs
from .report import report
from .scores import Scores
from .spread import Spread


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Fitted coefficients, and all that can be asked of them."""

    curve: Curve
    values: Array  # of the free coefficients
    objective: float
    route: str
    searched: bool
    error: str
    loss: str
    threshold: float | None
    sigma: str | float | None  # a column or an expression, a number, or "" for an array
    absolute_sigma: bool
    n: int
    dropped: int
    ranges: dict[str, tuple[float, float]]  # of each column used
    notes: tuple[str, ...]
    evidence: Evidence | Saved

    @property
    def formula(self) -> str:
        return self.curve.formula.shown

    @property
    def params(self) -> dict[str, float]:
        """Every coefficient by name, the fixed ones too."""
        return self.curve.params(self.values.tolist())

    @property
    def has_data(self) -> bool:
        """False for a fit that was loaded from JSON."""
        return not isinstance(self.evidence, Saved)

    @property
    def bounds(self) -> tuple[Array, Array] | None:
        """The lower and the upper bounds of `values`."""
        return self.evidence.bounds

    @cached_property
    def spread(self) -> Spread:
        if isinstance(self.evidence, Saved):
            return self.evidence.spread
        with np.errstate(all="ignore"):
            return find_spread(self.evidence, self.absolute_sigma)

    @property
    def stderr(self) -> dict[str, float]:
        """Standard errors: zero for a fixed coefficient, NaN where there is none."""
        errors = self.spread.errors
        if self.bounds:
            errors[np.equal(*self.bounds)] = 0.0
        free = dict(zip(self.curve.names, errors.tolist()))
        return {name: free.get(name, 0.0) for name in self.curve.all_names}

    @property
    def cov(self) -> Array:
        """The covariance matrix, in the order of `params`."""
        names, root = self.curve.all_names, self.spread.root
        free = [names.index(name) for name in self.curve.names]
        cov = np.zeros((len(names), len(names)))
        with np.errstate(all="ignore"):
            cov[np.ix_(free, free)] = root @ root.T
        return cov

    @property
    def residuals(self) -> Array:
        """The residual of each row used, under the fit's error and divided by sigma."""
        return self.evidence.residuals

    @property
    def scores(self) -> Scores:
        return self.evidence.scores

    @property
    def outliers(self) -> Array:
        """The positions in the data, from 0, of the rows that a robust loss treats as outliers."""
        return self.evidence.outliers

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        """Each start that was tried, the best first."""
        return self.evidence.candidates(self.curve)

    def predict(self, new: Any) -> Array:
        """The right side of the formula at new rows: NaN where a value is missing."""
        inputs, missing = new_inputs(self.curve, new)
        with np.errstate(all="ignore"):
            return np.where(missing, np.nan, self.curve.program.value(*self.values, *inputs)[0])

    def band(
        self, new: Any, kind: str = "prediction", level: float = 0.95, sigma: Any = None
    ) -> tuple[Array, Array]:
        """(low, high) at new rows: for a new observation, or with kind="confidence" for the curve.

        A prediction band needs the new rows' sigma, if the fit had one: the columns that it
        named, or else `sigma`.
        """
        with np.errstate(all="ignore"):
            return bands.band(self, new, kind, level, sigma)

    def conf_int(
        self,
        level: float = 0.95,
        method: str | None = None,
        *,
        resamples: int = 1000,
        seed: int = 0,
    ) -> dict[str, tuple[float, float]]:
        """(low, high) for each coefficient, by "profile", "wald" or "bootstrap".

        The default is the profile under l2, and Wald's under a robust loss or without the data.
        """
        with np.errstate(all="ignore"):
            return intervals.conf_int(self, level, method, resamples, seed)

    def derive(self, expression: str, level: float = 0.95) -> estimate.Estimate:
        """An expression of the coefficients, such as "ln(2)/c1", with its interval."""
        with np.errstate(all="ignore"):
            return estimate.derive(self, expression, level)

    def invert(
        self,
        y: Any,
        at: Any = None,
        *,
        variable: str | None = None,
        replicates: float = 1,
        level: float = 0.95,
        sigma: Any = None,
        within: tuple[float, float] | None = None,
        strict: bool = True,
    ) -> estimate.Estimate:
        """The x at which the formula's left side is `y`, for one value or many, with its interval.

        at: the other variables, the levels, and any columns that sigma needs.
        variable: the one to solve for, where `at` leaves that open.
        replicates: how many measurements `y` is the mean of; infinite for an exact value.
        within: where to look, in place of the data's range and the curve's continuation.
        strict: if false, a value with no solution or several gives NaN and a note, not an error.
        """
        with np.errstate(all="ignore"):
            found = inverse.invert(self, y, at, variable, replicates, level, sigma, within, strict)
        for note in found.notes:
            if note not in estimate.absence(self):
                warnings.warn(note, FitWarning, stacklevel=2)
        return found

    def back_calculate(self, variable: str | None = None) -> inverse.BackCalculation:
        """Each fitted row's x as read back from its response: `.nominal`, `.found`, `.percent`."""
        with np.errstate(all="ignore"):
            return inverse.back_calculate(self, variable)

    def plot(self, ax: Any = None) -> Any:
        """Draw the data, the curve, its band and the residuals."""
        from . import plots

        return plots.plot(self, ax)

    def to_json(self) -> str:
        """All that predicting, bands, derived values and inversion need, without the data."""
        return saving.to_json(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Fit":
        """The fit that `to_json` wrote. Nothing in the text is run."""
        return cls(**saving.read_fields(text))

    def _repr_html_(self) -> str:
        from . import notebook

        return notebook.fit_html(self)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.6g}" for name, value in list(self.params.items())[:8])
        return f"<Fit of {self.formula}: {values}>"

    def __str__(self) -> str:
        return report(self)
