"""Whether two fits are of the same rows, and whether one is a special case of the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem
from ..solvers.draws import no_hints
from ..solvers.local.polish import polish
from ..solvers.search.optimum import SAMPLE_ROWS
from ..solvers.solve import solve
from .fit import Fit

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def same_rows(one: Fit, other: Fit, with_sigma: bool = False) -> bool:
    """Whether the response and the variables that both use agree, in whatever order."""
    shared = [name for name in one.curve.formula.variables if name in other.curve.formula.variables]

    def fingerprint(fit: Fit) -> int:
        positions = [fit.curve.formula.variables.index(name) for name in shared]
        return sum(fit.evidence.rows.over_blocks(_row_hashes, positions, with_sigma)) % 2**64

    return one.n == other.n and fingerprint(one) == fingerprint(other)


def _row_hashes(problem: Problem, positions: Sequence[int], with_sigma: bool) -> int:
    columns = [problem.y, *(problem.inputs[position] for position in positions)]
    if with_sigma and problem.sigma is not None:
        columns.append(problem.sigma)
    mixed = np.zeros(problem.rows, np.uint64)
    for column in columns:
        mixed ^= (column + 0.0).view(np.uint64)  # adding zero makes -0.0 into 0.0
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * _MIXER
    return int(mixed.sum())


def is_nested(small: Fit, large: Fit) -> bool:
    """Whether, under one least-squares objective, `large` can draw the curves that `small` can.

    No reading of the formulas sees every reparametrisation, so `large` is fitted to such curves.
    """
    inner, outer = small.evidence.problem, large.evidence.problem
    alike = (
        small.loss == large.loss == "l2"
        and (small.error, small.absolute_sigma) == (large.error, large.absolute_sigma)
        and inner.free_size < outer.free_size
        and set(small.curve.formula.variables) <= set(large.curve.formula.variables)
        and set(small.curve.levels) <= set(large.curve.levels)
    )
    if not (alike and same_rows(small, large, with_sigma=True)):
        return False
    rows = outer.sample(max(SAMPLE_ROWS, 20 * outer.free_size))
    levels = [name for name, _ in large.curve.levels]
    codes = dict(zip(levels, rows.inputs[len(rows.inputs) - len(levels) :]))
    inputs = small.curve.inputs(
        dict(zip(large.curve.formula.variables, rows.inputs)),
        [codes[name] for name, _ in small.curve.levels],
    )
    # A second curve shows up a match that holds only at the fitted values, as on a bound.
    errors = np.fmin(small.spread.errors, np.abs(small.values) + (small.values == 0))
    nudge = 0.1 * errors * np.where(small.values < inner.limits[1], 1, -1)
    for values in (small.values, np.clip(small.values + nudge, *inner.limits)):
        exact = replace(rows, y=small.curve.program.value(*values, *inputs)[0])
        known = {name.split("[")[0]: value for name, value in zip(small.curve.names, values)}
        known |= dict(zip(small.curve.names, values))
        named = [
            known.get(name, known.get(name.split("[")[0], own))
            for name, own in zip(large.curve.names, large.values)
        ]
        if not _reproduces(exact, [np.clip(named, *outer.limits), large.values]):
            return False
    return True


def _reproduces(exact: Problem, starts: Sequence[Array]) -> bool:
    weights = 1.0 if exact.weights is None else exact.weights
    sizes = np.ones(exact.rows) if exact.error in ("log", "predicted") else exact.y
    limit = 1e-18 * np.sum((sizes * weights) ** 2)
    if any(polish(exact, start).cost <= limit for start in starts):
        return True
    return bool(solve(exact, no_hints(exact.program.size))[2].solution.cost <= limit)
