"""The result of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiler.curve import Curve
from ..solvers.reduction import column_norms
from .covariance import covariance_root
from .evidence import Candidate, Evidence
from .new_rows import new_inputs
from .scores import Scores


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
    evidence: Evidence

    @property
    def formula(self) -> str:
        return self.curve.formula.shown

    @property
    def params(self) -> dict[str, float]:
        """Every coefficient by name, the fixed ones too."""
        return self.curve.params(self.values.tolist())

    @cached_property
    def _spread(self) -> tuple[Array, float]:
        with np.errstate(all="ignore"):
            return covariance_root(self.evidence, self.absolute_sigma)

    @property
    def stderr(self) -> dict[str, float]:
        """Standard errors: zero for a fixed coefficient, NaN where there is none."""
        errors = column_norms(self._spread[0].T)
        idle = ~self.evidence.solution.root.any(axis=1) & ~np.equal(*self.evidence.problem.limits)
        free = dict(zip(self.curve.names, np.where(idle, np.nan, errors).tolist()))
        return {name: free.get(name, 0.0) for name in self.curve.all_names}

    @property
    def cov(self) -> Array:
        """The covariance matrix, in the order of `params`."""
        names, root = self.curve.all_names, self._spread[0]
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

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.6g}" for name, value in list(self.params.items())[:8])
        return f"<Fit of {self.formula}: {values}>"

    def __str__(self) -> str:
        from .report import report

        return report(self)
