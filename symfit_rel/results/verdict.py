"""The verdict on a solution: a note for each thing that deserves doubt.

Every fit passes through here, so each check begins with a test that costs next to nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data.rows import Rows
from ..errors import listing
from ..objectives.problem import Problem
from ..solvers.curves import Curves
from ..solvers.local.reduction import Reducer, column_norms
from ..solvers.local.solution import Solution
from ..solvers.search.optimum import GLANCE_ROWS, Optimum, constant_baseline
from ..solvers.search.symptoms import constant_cost, has_pole
from .refusals import check_range, judge_unsound


def judge(
    problem: Problem, optimum: Optimum, names: Sequence[str], rows: Rows, variables: Sequence[str]
) -> list[str]:
    """The notes on a fit. One that cannot be trusted at all raises instead."""
    solution = optimum.solution
    notes = [] if solution.is_sound else judge_unsound(problem, solution, names, rows, variables)
    if problem.error == "log":
        check_range(solution, names, problem.program.amplitudes)
    if problem.bounds:
        notes += _on_bounds(problem.bounds, solution.values, names)
    freedom = problem.rows - problem.free_size
    if not freedom:
        return [
            *notes,
            "there are as many coefficients as rows, so nothing checks the fit; add rows",
        ]

    seen, dominant = problem.sample(GLANCE_ROWS), []
    if optimum.pole or (optimum.pole is None and has_pole(seen, solution.values)):
        notes += _pole(seen, solution.values, variables)
    if optimum.rivals and not notes and solution.cost > solution.rounding:
        notes += _rival(problem, optimum, names, freedom)
    if problem.loss == "l2":
        baseline = optimum.baseline or constant_baseline(problem)
        if solution.cost >= 0.1 * baseline:
            notes += _constant(problem, seen, solution, baseline, freedom)
        if solution.cost > 1e-22 * baseline > 0 and freedom > 2:
            dominant = _near_zero_row(problem, solution, rows) or _dominant_row(
                problem, seen, solution, rows, freedom
            )
            notes += dominant
    else:
        notes += _robust_constant(seen, solution)
    if problem.error == "relative" and problem.loss != "minimax" and not dominant:
        notes += _bias(problem, seen, solution, freedom)
    return notes


def may_need_notes(problem: Problem, found: Curves, rows: Array) -> Array:
    """Which of many curves `judge` might have something to say of."""
    freedom, scatter = rows - problem.free_size, found.squares / rows
    lower, upper = (limit[:, None] for limit in problem.limits)
    doubt = (((found.values <= lower) | (found.values >= upper)) & (lower < upper)).any(axis=0)
    doubt |= found.pole | (
        found.baseline < found.cost * (1 + (3 + 3 * problem.free_size) / freedom)
    )
    if problem.program.waves or problem.program.locations:
        doubt |= found.cost > 0.4 * found.baseline
    doubt |= found.relief > found.squares * np.clip(1.1 - freedom / 60, 0.5, 0.95)
    if problem.error == "relative":
        doubt |= 2 * scatter > np.maximum(0.01, np.sqrt(scatter * problem.free_size / freedom))
    return doubt


def _on_bounds(bounds: tuple[Array, Array], values: Array, names: Sequence[str]) -> list[str]:
    lower, upper = bounds
    return [
        f"{names[j]} rests on its bound of {values[j]:g}, so its standard error misleads; "
        "widen the bound, or fix the coefficient"
        for j in np.flatnonzero(((values <= lower) | (values >= upper)) & (lower < upper)).tolist()
    ]


def _pole(seen: Problem, values: Array, variables: Sequence[str]) -> list[str]:
    where = ""
    if sum(column.ndim for column in seen.inputs) == 1:
        # Closing in on the zero tells a pole from a harmless 0/0, as in sin(x - c)/(x - c).
        assert seen.program.divisors
        x, *constants = seen.inputs
        ends = np.array([x.min(), x.max()])
        for _ in range(4):
            grid = np.linspace(ends[0], ends[1], 200)
            signs = np.sign(seen.program.divisors(*values, grid, *constants))
            change = (signs[:, 1:] != signs[:, :-1]).any(axis=0).argmax()
            ends = grid[change : change + 2]
        heights = np.abs(seen.program.value(*values, ends, *constants)[0])
        if np.fmax.reduce(heights) < 10 * np.abs(seen.y).max():
            return []
        where = f" at {variables[0]} = {ends[0]:.6g},"
    return [
        f"the curve has a pole{where} between the data points; unless that is meant, bound the "
        "coefficients of the divisor or use a simpler formula"
    ]


def _rival(problem: Problem, optimum: Optimum, names: Sequence[str], freedom: int) -> list[str]:
    """An optimum within the 95% likelihood region, yet far outside the standard errors."""
    best, seen = optimum.solution, problem.sample(GLANCE_ROWS)
    residuals = seen.residuals(best.values)
    variance = residuals @ residuals / seen.rows * problem.rows / freedom
    errors = column_norms(best.root.T) * math.sqrt(variance)
    for rival in optimum.rivals:
        close = rival.cost < best.cost * (1 + (2 if problem.loss == "l1" else 4) / freedom)
        apart = np.flatnonzero((np.abs(rival.values - best.values) > 3 * errors) & (errors > 0))
        moved = np.abs(seen.residuals(rival.values) - residuals).max()
        if rival.is_sound and close and len(apart) and moved > 1e-4 * np.abs(residuals).max():
            values = listing([f"{names[j]} = {rival.values[j]:.4g}" for j in apart.tolist()], 4)
            return [
                f"a different optimum, with {values}, is nearly as good; see fit.candidates, and "
                "choose with bounds or more data"
            ]
    return []


_CONSTANT = "the fit is no better than a constant; check the formula and the columns"


def _constant(
    problem: Problem, seen: Problem, solution: Solution, baseline: float, freedom: int
) -> list[str]:
    """An F test against the best constant."""
    cost, extra = solution.cost, max(problem.free_size - 1, 1)
    if seen.rows < problem.rows and cost > 0.7 * baseline:  # a sample's estimate is then too rough
        squares, cross, weight = problem.total(_constant_sums, np.median(seen.y))
        baseline = squares - cross * cross / weight
    if np.ptp(seen.y) and baseline > cost > 0:
        ratio = (baseline - cost) / extra / (cost / freedom)
        if ratio > 20:
            return []
        from scipy.special import fdtrc

        # A search tries about as many places or frequencies as there are rows.
        hunts = (problem.program.waves or problem.program.locations) and cost > 0.4 * baseline
        if fdtrc(extra, freedom, ratio) * (min(problem.rows, 1000) if hunts else 1) < 0.05:
            return []
    return [_CONSTANT]


def _constant_sums(problem: Problem, level: float) -> Array:
    y, weights = problem.y, np.ones(problem.rows) if problem.weights is None else problem.weights
    gap = weights * (np.log(y / level) if problem.error in ("log", "predicted") else y - level)
    pairs = (gap, gap), (gap, weights), (weights, weights)
    return np.array([np.einsum("i,i->", *pair) for pair in pairs])


def _robust_constant(seen: Problem, solution: Solution) -> list[str]:
    """The likelihood-ratio test for l1, which outliers cannot sway as they would an F test."""
    sizes = np.abs(seen.residuals(solution.values))
    if seen.loss == "minimax":
        return [_CONSTANT] if sizes @ sizes > 0.9 * constant_cost(seen) else []
    flat = np.abs(seen.residuals_of(np.full(seen.rows, np.median(seen.y))))
    if np.median(flat) > 1.3 * np.median(sizes):
        return []
    gain = 2 * (flat.sum() - sizes.sum()) / (1.86 * np.median(sizes))
    return [] if gain > 2 * seen.free_size else [_CONSTANT]


def _dominant_row(
    problem: Problem, seen: Problem, solution: Solution, rows: Rows, freedom: int
) -> list[str]:
    """A row without which half the objective would go, far more than chance explains."""
    if seen.rows < problem.rows:
        # Whether or not it holds such a row, a sample's own optimum then has a different cost.
        own = Reducer(seen)(solution.values)[0][-1, -1] ** 2
        if 0.7 < own * problem.rows / seen.rows / solution.cost < 1.4:
            return []
    if solution.block is not None:
        relief, row, leverage, far = _influence(solution.block, solution.root)
    else:
        parts = problem.over_blocks(_influence_in_block, solution.values, solution.root)
        offsets = np.cumsum([0, *(part[-1] for part in parts)])
        relief, row = max((part[0], part[1] + offset) for part, offset in zip(parts, offsets))
        leverage, far = max((part[2], part[3] + offset) for part, offset in zip(parts, offsets))
    if not 0.5 < (share := relief / solution.cost) < 1.01:
        if leverage < 0.995 or freedom < 5 * problem.program.size or rows.labels:
            return []
        return [
            f"{rows.place(far)} dominates the fit: the curve would pass through it whatever its "
            "value, so no other row checks it; confirm that row, or add rows near it"
        ]
    from scipy.special import stdtr

    student = math.sqrt((freedom - 1) * share / max(1 - share, 1e-12))
    # Real noise has heavier tails than the normal, so the bar is high.
    if 2 * stdtr(freedom - 1, -student) * problem.rows > (1e-3 if share > 0.95 else 1e-7):
        return []
    return [
        f"{rows.place(row)} dominates the fit: without it, {min(share, 1):.0%} of the objective "
        "would go; check that row, or use loss='huber' or loss='gmse'"
    ]


def _near_zero_row(problem: Problem, solution: Solution, rows: Rows) -> list[str]:
    """A response so near zero that it pins the curve there. Its leverage then rounds to 1."""
    if problem.error != "relative" or solution.cost < 0.3 * problem.rows or not rows.columns:
        return []
    sizes = np.abs(problem.y)
    least, next_least = np.partition(sizes, 1)[:2]
    if least > 1e-3 * next_least:
        return []
    return [
        f"{rows.place(int(sizes.argmin()))} dominates the fit, as its response is so near zero; "
        "check that row, or use error='absolute'"
    ]


def _influence(block: Array, root: Array) -> tuple[float, int, float, int]:
    """The most that dropping a row would save, r^2/(1 - leverage), and the greatest leverage."""
    spread = root.T.dot(block[:-1])
    spread *= spread
    leverage, residuals = np.add.reduce(spread), block[-1]
    relief = residuals * residuals / (1 + 1e-11 - leverage)
    row, far = relief.argmax(), leverage.argmax()
    return relief[row], row, leverage[far], far  # type: ignore[return-value]


def _influence_in_block(problem: Problem, values: Array, root: Array) -> tuple:
    return *_influence(problem.finite_block(values), root), problem.rows


def _bias(problem: Problem, seen: Problem, solution: Solution, freedom: int) -> list[str]:
    """Dividing by y favours the rows that happen to be low, by about twice the squared scatter."""
    if problem.loss == "l2" and problem.sigma is None and solution.cost < 0.004 * problem.rows:
        return []
    residuals = 1 - seen.curve(solution.values) / seen.y
    if problem.loss == "l2":
        scatter = math.sqrt(residuals @ residuals / seen.rows)
    else:
        scatter = 1.4826 * float(np.median(np.abs(residuals)))
    # Log-normal noise of this scatter leaves the level at (1 - scatter^2)^2 of the mean.
    bias = 1 - max(1 - scatter * scatter, 0.0) ** 2
    if not bias > max(0.01, scatter * math.sqrt(problem.free_size / freedom)):
        return []
    return [
        f"with a scatter of {scatter:.0%}, relative error has a downward bias of about {bias:.0%}; "
        "use error='log' for the median, or error='predicted' for the mean"
    ]
