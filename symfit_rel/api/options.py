"""The options of a fit, checked and turned from names into arrays."""

import math
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiler.curve import Curve, Fixed
from ..errors import FormulaError, SymfitRelError, check_choice, check_seed, did_you_mean, listing
from ..objectives.errors import ERRORS
from ..objectives.losses import LOSSES, THRESHOLD_LOSSES
from ..solvers.draws import Hints

MOST_STARTS = 100_000


def check_text(formula: Any) -> None:
    if not isinstance(formula, str):
        raise FormulaError(
            f"the formula comes first, as text like 'y ~ a*x', not as {type(formula).__name__}"
        )


def check_objective(error: str | None, loss: str, threshold: float | None) -> None:
    if error is not None:
        check_choice("error", error, ERRORS)
    check_choice("loss", loss, LOSSES)
    if error == "predicted" and loss != "l2":
        raise SymfitRelError(
            f"error='predicted' works with loss='l2' only; with loss={loss!r} use error='log'"
        )
    if threshold is not None:
        if loss not in THRESHOLD_LOSSES:
            raise SymfitRelError(f"loss={loss!r} has no threshold; only 'huber' and 'gmse' do")
        if not _number(threshold, "threshold") > 0:
            raise SymfitRelError(f"threshold must be above zero, not {threshold!r}")


def listed(names: Any, option: str) -> tuple[str, ...] | None:
    if names is None:
        return None
    found = tuple(names) if hasattr(names, "__iter__") and not isinstance(names, str) else (names,)
    if not all(isinstance(name, str) for name in found):
        raise SymfitRelError(f"{option} must be a column's name or a list of names, not {names!r}")
    return found


def _number(value: Any, what: str, infinite: bool = False) -> float:
    if isinstance(value, Real) and (math.isfinite(value) or (infinite and math.isinf(value))):
        return float(value)
    raise SymfitRelError(f"{what} must be a {'' if infinite else 'finite '}number, not {value!r}")


def _pair(value: Any, what: str, open_ends: bool) -> tuple[float, float]:
    if not isinstance(value, tuple | list | np.ndarray) or np.shape(np.array(value, object)) != (
        2,
    ):
        raise SymfitRelError(f"{what} must be a pair (low, high), not {value!r}")
    ends = zip(value, (-math.inf, math.inf))
    low, high = (
        _number(far if end is None and open_ends else end, what, open_ends) for end, far in ends
    )
    if low > high or low == math.inf or high == -math.inf:
        raise SymfitRelError(f"{what} is ({low:g}, {high:g}); put the lower end first")
    return low, high


def _items(option: str, mapping: Any) -> Any:
    if type(mapping) is not dict and not isinstance(mapping, Mapping):
        raise SymfitRelError(f"{option} must map names to values, as in {option}={{'c1': ...}}")
    return mapping.items()


def whole_fixed(curve: Curve, fixed: Mapping[str, float]) -> Fixed:
    """The fixed coefficients that the compiler can take out. A single level is pinned instead."""
    coefficients = curve.formula.coefficients
    found = tuple(
        (name, _number(value, f"the fixed value of {name}"))
        for name, value in _items("fixed", fixed)
        if name in coefficients
    )
    if len(found) == len(coefficients):
        raise SymfitRelError("every coefficient is fixed; to score given values, use Model.score")
    return found


def _positions(curve: Curve, option: str, mapping: Any) -> Iterator[tuple[str, list[int], Any]]:
    """Each entry with the free coefficients that it sets. One for a level overrides one for all."""
    names, formula = curve.names, curve.formula
    entries = _items(option, mapping)
    for name, value in (
        sorted(entries, key=lambda entry: entry[0] in names) if curve.levels else entries
    ):
        if name in names:
            yield name, [names.index(name)], value
        elif name in formula.coefficients:
            yield name, [names.index(own) for own in curve.expand(name) if own in names], value
        else:
            role = (
                "a variable, not a coefficient" if name in formula.variables else "no coefficient"
            )
            raise SymfitRelError(
                f"{option} names {name!r}, which is {role}; the coefficients are "
                f"{listing(curve.all_names)}{did_you_mean(name, curve.all_names)}"
            )


def read_bounds(
    curve: Curve, bounds: Mapping[str, Any] | None, fixed: Mapping[str, float] | None
) -> tuple[Array, Array] | None:
    if bounds is None and fixed is None:
        return None
    lower, upper = np.full(len(curve.names), -np.inf), np.full(len(curve.names), np.inf)
    for name, positions, value in _positions(curve, "bounds", {} if bounds is None else bounds):
        lower[positions], upper[positions] = low, high = _pair(value, f"the bound of {name}", True)
        if fixed and name in fixed and not low <= _number(fixed[name], name) <= high:
            raise SymfitRelError(
                f"{name} is fixed at {fixed[name]:g}, outside its bounds ({low:g}, {high:g})"
            )
    for name, positions, value in _positions(curve, "fixed", fixed or {}):
        lower[positions] = upper[positions] = _number(value, f"the fixed value of {name}")
    return (lower, upper) if np.isfinite([lower, upper]).any() else None


def read_hints(
    curve: Curve,
    bounds: tuple[Array, Array] | None,
    start: Mapping[str, Any] | None,
    starts: int | None = None,
    seed: int = 0,
    option: str = "start",
) -> Hints:
    if starts is not None and not (isinstance(starts, Integral) and 0 < starts <= MOST_STARTS):
        raise SymfitRelError(
            f"starts must be a whole number from 1 to {MOST_STARTS}, not {starts!r}"
        )
    check_seed(seed)
    low, high = [math.nan] * len(curve.names), [math.nan] * len(curve.names)
    for name, positions, value in _positions(curve, option, start) if start is not None else ():
        if type(value) in (float, int) and math.isfinite(value):
            ends = (float(value),) * 2
        elif isinstance(value, tuple | list) or np.ndim(value) > 0:
            ends = _pair(value, f"the start of {name}", False)
        else:
            ends = (_number(value, "the start of " + name),) * 2
        for position in positions:
            low[position], high[position] = ends
    is_start, lowest = all(map(float.__eq__, low, high)), np.array(low)
    hints = Hints(lowest, lowest if is_start else np.array(high), starts, seed, is_start)
    return hints if bounds is None else _within_bounds(hints, bounds, curve.names)


def _within_bounds(hints: Hints, bounds: tuple[Array, Array], names: tuple[str, ...]) -> Hints:
    lower, upper = bounds
    pinned = lower == upper
    for j in np.flatnonzero(((hints.high < lower) | (hints.low > upper)) & ~pinned):
        raise SymfitRelError(
            f"the start of {names[j]}, {hints.middle[j]:g}, is outside its bounds "
            f"({lower[j]:g}, {upper[j]:g}); move the start or widen the bounds"
        )
    low, high = (np.where(pinned, lower, np.clip(end, lower, upper)) for end in hints[:2])
    return hints._replace(low=low, high=high, is_start=bool((low == high).all()))
