"""A formula compiled once, with no data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..compiler.curve import Curve, compile_curve
from ..errors import SymfitRelError, check_choice, listing
from ..objectives.errors import ERRORS
from ..results.fit import Fit
from ..results.scores import Scores, compute_scores
from ..solvers.routes import choose_route
from .checks import check_values
from .explain import explain
from .fitting import fit
from .options import check_text, listed, read_bounds, read_hints, whole_fixed
from .prepare import Request, prepare
from .transform import Transformed, transformed


class Model:
    """A formula whose `variables` are named outright. Every other name is a coefficient."""

    def __init__(self, formula: str, variables: Sequence[str] | None = None) -> None:
        check_text(formula)
        self._key = formula, None, listed(variables, "variables")
        self._curve = compile_curve(*self._key)

    @property
    def formula(self) -> str:
        return self._curve.formula.shown

    @property
    def variables(self) -> tuple[str, ...]:
        return self._curve.formula.variables

    @property
    def coefficients(self) -> tuple[str, ...]:
        return self._curve.formula.coefficients

    @property
    def linear(self) -> tuple[str, ...]:
        """The coefficients in which f is jointly affine."""
        return tuple(self.coefficients[j] for j in self._curve.program.linear)

    def _with(self, error: str, fixed: Mapping[str, float] | None) -> Curve:
        check_choice("error", error, ERRORS)
        curve = compile_curve(*self._key, whole_fixed(self._curve, fixed or {}))
        read_bounds(curve, None, fixed)
        return curve

    def route(self, error: str = "relative", *, fixed: Mapping[str, float] | None = None) -> str:
        """'linear', 'log-linear', 'separable' or 'nonlinear'."""
        return choose_route(self._with(error, fixed).program, error)

    def explain(self, error: str = "relative", *, fixed: Mapping[str, float] | None = None) -> str:
        """The roles of the names, what is fitted to what, the gradients, and the route."""
        return explain(self._with(error, fixed), error)

    def fit(self, data: Any, **options: Any) -> Fit:
        """Takes the options of `symfit_rel.fit`."""
        return fit(self._key[0], data, **{"variables": self._key[2], **options})

    def score(self, data: Any, params: Mapping[str, float]) -> Scores:
        """The scores of given coefficients on the data."""
        with np.errstate(all="ignore"):
            prepared = prepare(Request(self._key[0], "absolute", variables=self._key[2]), data)
            check_values(prepared, error_was_chosen=True)
        curve, _, problem, _ = prepared
        if curve.levels and isinstance(params, Mapping):  # held-out rows may lack some levels
            absent = {name for name in params if "[" in str(name)} - set(curve.names)
            params = {name: value for name, value in params.items() if name not in absent}
        hints = read_hints(curve, None, params, option="params")
        if lacking := [name for name, low, high in zip(curve.names, *hints[:2]) if low != high]:
            raise SymfitRelError(f"params needs a single value for {listing(lacking)}")
        return compute_scores(problem, hints.low)

    def transform(
        self,
        data: Any,
        error: str | None = None,
        *,
        sigma: Any = None,
        fixed: Mapping[str, float] | None = None,
    ) -> Transformed:
        """The same problem, for any package that minimises absolute error."""
        if error == "predicted":
            raise SymfitRelError(
                "predicted error is an iteration, not one least-squares problem; "
                "transform with error='relative' or 'log'"
            )
        with np.errstate(all="ignore"):
            text, _, variables = self._key
            request = Request(text, error, sigma=sigma, fixed=fixed, variables=variables)
            check_values(prepared := prepare(request, data), error is not None)
            curve, _, problem, _ = prepared
            if problem.bounds:
                raise SymfitRelError("transform can fix a whole coefficient, but not one level")
            return transformed(
                curve, problem, choose_route(curve.program, problem.error) == "linear"
            )

    def _repr_html_(self) -> str:
        from ..results.notebook import model_html

        return model_html(self._curve.formula, self.linear)

    def __repr__(self) -> str:
        return f"Model({self.formula!r}, variables={list(self.variables)!r})"
