"""The best optimum of a problem: straight from a start where that can be trusted, or by search."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...compiler.levels import LevelledProgram
from ...objectives.problem import Problem, join
from ..draws import Hints
from ..local.polish import polish
from ..local.reduction import column_norms
from ..local.solution import Outcome, Solution
from .hot_spots import binned, hot_rows
from .levels import search_levels
from .rounds import search
from .starts import TIE, Tried, pole_penalty
from .symptoms import constant_cost, has_pattern, has_pole
from .twins import choose_twin

# The search sees every row of data up to twice this long, and otherwise samples of this size.
SAMPLE_ROWS = 512
GLANCE_ROWS = 2000


class Optimum(NamedTuple):
    solution: Solution
    searched: bool = False
    tried: Tried | None = None
    rivals: tuple[Solution, ...] = ()  # other optima of nearly the same cost
    baseline: float | None = None  # the cost of the best constant, where that was worked out
    pole: bool | None = None


def find_optimum(problem: Problem, hints: Hints) -> Optimum:
    """For least squares on a nonlinear problem."""
    if not hints.is_start or hints.starts:
        return _search(problem, hints, None)
    local = polish_from(problem, hints.low)
    if local.is_sound:
        baseline = constant_baseline(problem)
        if _is_convincing(problem, local, hints.low, baseline):
            return Optimum(local, baseline=baseline, pole=False)
    return _search(problem, hints, local)


def _is_convincing(problem: Problem, local: Solution, start: Array, baseline: float) -> bool:
    # On few or noisy rows no pattern can show, so there the start itself must have been near.
    if local.cost > 0.05 * baseline or problem.rows < problem.program.size + 10:
        far = len(problem.program.nonlinear) > 1 and _is_far(local.values, start)
        if far or not local.cost < 0.5 * baseline:
            return False
    return not is_suspect(problem, local, baseline)


def _is_far(values: Array, start: Array) -> bool:
    change = values / start - 1
    return not change.dot(change) < 1


def constant_baseline(problem: Problem) -> float:
    """The cost of the best constant, estimated from a sample where the rows are many."""
    seen = problem.sample(GLANCE_ROWS)
    return float(constant_cost(seen)) * problem.rows / seen.rows


def polish_from(problem: Problem, start: Array) -> Solution:
    """Polish, and return to the start's twin if the descent has jumped to another."""
    solution = polish(problem, start)
    if not _is_far(solution.values, start) or solution.outcome is Outcome.UNDEFINED:
        return solution
    return _as_twin(problem, solution, start)


def _as_twin(problem: Problem, solution: Solution, reference: Array) -> Solution:
    twin = choose_twin(problem.sample(GLANCE_ROWS), solution.values[:, None], reference)[:, 0]
    if (twin == solution.values).all():
        return solution
    other = polish(problem, twin)
    return other if other.cost <= solution.cost * (1 + 1e-6) + solution.rounding else solution


def is_suspect(problem: Problem, solution: Solution, baseline: float = 0.0) -> bool:
    """Whether the residuals or a pole suggest that a better optimum exists."""
    seen, values, block = problem.sample(GLANCE_ROWS), solution.values, solution.block
    if seen.program.divisors and has_pole(seen, values):
        return True
    if solution.cost < 1e-24 * baseline:
        return False
    residuals = seen.softened(values) if block is None else block[-1]
    if has_pattern(residuals, seen.variables):
        return True
    if problem.rows <= 2 * SAMPLE_ROWS:
        return False
    # A narrow feature that the sample lacks leaves its coefficients weak, or shows in the cost.
    variance = residuals @ residuals / seen.rows
    weak = (np.abs(values) < 30 * math.sqrt(variance) * column_norms(solution.root.T)).any()
    unseen = problem.loss == "l2" and solution.cost > 1.25 * variance * problem.rows
    return bool(weak or unseen) and hot_rows(problem, values, 1) is not None


def rank(problem: Problem, solution: Solution) -> float:
    pole = has_pole(problem.sample(GLANCE_ROWS), solution.values)
    return solution.cost * (pole_penalty(problem) if pole else 1.0)


def is_better(problem: Problem, new: Solution, old: Solution | None) -> bool:
    if old is None or old.outcome is Outcome.UNDEFINED:
        return True
    if new.is_sound and not old.is_sound:
        return rank(problem, new) <= rank(problem, old) * (1 + 1e-9) + new.rounding
    return rank(problem, new) < rank(problem, old) * (1 - 1e-9) - old.rounding


def _search(problem: Problem, hints: Hints, best: Solution | None) -> Optimum:
    if isinstance(problem.program, LevelledProgram) and not hints.starts:
        return finish(problem, search_levels(problem, problem.program, hints), hints, best, 1.5)
    seeds = None if best is None else np.array([hints.low, best.values]).T
    if problem.rows <= 2 * SAMPLE_ROWS:
        return finish(problem, search(problem.in_order(), hints, seeds), hints, best)
    return _search_tall(problem, hints, seeds, best)


def finish(
    problem: Problem, tried: Tried, hints: Hints, best: Solution | None, margin: float = 0.0
) -> Optimum:
    """Polish the distinct optima that are near the best, and let them challenge `best`."""
    margin = margin or 1.02 + 6 / max(problem.rows - problem.program.size, 1)
    solutions = [] if best is None else [best]
    tied = np.flatnonzero(np.abs(tried.cost[:12] / tried.cost[0] - 1) <= TIE)
    chosen = [*tied, *leaders(tried, margin)[1:]]
    twins = choose_twin(problem.sample(GLANCE_ROWS), tried.values[:, chosen or [0]], hints.middle).T
    first = min(twins[: max(len(tied), 1)], key=partial(_preference, problem, hints.middle))
    for start in [first, *twins[max(len(tied), 1) :]]:
        solutions.append(found := _as_twin(problem, polish(problem, start), hints.middle))
        if is_better(problem, found, best):
            best = found
    assert best is not None
    return Optimum(best, True, tried, tuple(other for other in solutions if other is not best))


def _preference(problem: Problem, reference: Array, values: Array) -> tuple:
    """An order on equally good optima: near the start, then positive, then smaller."""
    distance = np.nansum(np.abs(values - reference) / (np.abs(values) + np.abs(reference)))
    negative = values < 0
    sizes = [float(f"{abs(values[j]):.1e}") for j in problem.program.nonlinear]
    return round(distance, 1), negative.sum(), negative.tolist(), sizes


def leaders(tried: Tried, margin: float, most: int = 4) -> list[int]:
    """The first start to reach each of the best few optima."""
    chosen = [0]
    for index in np.flatnonzero((tried.rank <= tried.rank[0] * margin) & np.isfinite(tried.rank)):
        if len(chosen) < most and tried.rank[index] > tried.rank[chosen[-1]] * (1 + 1e-4):
            chosen.append(int(index))
    return chosen


def _search_tall(
    problem: Problem, hints: Hints, seeds: Array | None, best: Solution | None
) -> Optimum:
    """Search a sample, polish on all rows, and go on while those show what the sample lacked."""
    program, baseline = problem.program, constant_baseline(problem)
    base, hot, failures = problem.sample(SAMPLE_ROWS // 2), [], 0
    for attempt in range(5 + len(program.locations)):
        if best is not None:
            if (rows := hot_rows(problem, best.values, SAMPLE_ROWS)) is not None:
                hot.append(rows)
            if failures or rows is None:
                base = problem.sample(min(5 * base.rows, 16 * SAMPLE_ROWS))
        faint = attempt == 1 and _may_hide_a_faint_peak(problem)
        sample = join([binned(problem, 2 * SAMPLE_ROWS) if faint else base, *hot]).in_order()
        # Frequencies beyond the sample's own reach are slow to look for, so they wait a turn.
        tried = search(sample, hints, seeds, 1.0 if best is None else problem.rows / base.rows)
        judges = [sample] if faint else [problem.sample(16 * SAMPLE_ROWS), *hot]
        found = _best_on_all_rows(problem, judges, tried, hints)
        if improved := is_better(problem, found, best):
            best = found
        assert best is not None
        failures, seeds = failures + (not improved), best.values[:, None]
        if hints.starts or failures > (base.rows < problem.rows // 4):
            break
        if best.is_sound and best.cost < 0.5 * baseline:
            # Where the starts agree on a smooth formula, a misfit is the formula's own.
            agreed = np.mean(tried.rank <= tried.rank[0] * (1 + 1e-4)) > 0.3
            smooth = agreed and not (program.locations or program.waves)
            if (smooth and (attempt or hot)) or not is_suspect(problem, best, baseline):
                break
    assert best is not None
    return Optimum(best, True, tried, baseline=baseline)


def _may_hide_a_faint_peak(problem: Problem) -> bool:
    """Whether the means of bins could show what no few rows do. They would blur a wave."""
    program = problem.program
    one_curve = len(program.variables) == 1 and not isinstance(program, LevelledProgram)
    has_peak = bool(program.locations) and not program.waves
    return one_curve and has_peak and problem.rows > 16 * SAMPLE_ROWS


def _best_on_all_rows(
    problem: Problem, judges: list[Problem], tried: Tried, hints: Hints
) -> Solution:
    starts = tried.values[:, leaders(tried, 1.1)]
    if starts.shape[1] > 1:
        wider = join(judges)
        starts = np.array([polish(wider, start).values for start in starts.T]).T
        starts = starts[:, np.argsort([problem.cost(start) for start in starts.T])]
    start = choose_twin(problem.sample(GLANCE_ROWS), starts[:, :1], hints.middle)[:, 0]
    return _as_twin(problem, polish(problem, start), hints.middle)
