"""The verdict on a solution: a refusal, or a note for each thing that deserves doubt.

Every fit passes through here, so each check begins with a test that costs next to nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data.rows import Rows
from ..errors import DataError, FitError, listing
from ..objectives.problem import Problem, spread_rows
from ..solvers.diagnosis import inseparable, undefined_rows
from ..solvers.draws import natural_range
from ..solvers.optimum import GLANCE_ROWS, Optimum
from ..solvers.reduction import column_norms
from ..solvers.solution import SINGULAR, Outcome, Solution, undetermined
from ..solvers.symptoms import constant_cost, has_pole

_ORIGIN = "measure the variable from a nearer origin, as in (t - 2000)"


def judge(
    problem: Problem, optimum: Optimum, names: Sequence[str], rows: Rows, variables: Sequence[str]
) -> list[str]:
    solution = optimum.solution
    notes = [] if solution.is_sound else _unsound(problem, solution, names, rows, variables)
    if problem.program.amplitudes.size and not solution.is_sound or problem.error == "log":
        _check_range(solution, names, problem.program.amplitudes)
    if problem.bounds:
        notes += _on_bounds(problem.bounds, solution.values, names)
    freedom = problem.rows - problem.free_size
    if not freedom:
        return [
            *notes,
            "there are as many coefficients as rows, so nothing checks the fit; add rows",
        ]

    index, seen = None, problem
    if problem.rows > GLANCE_ROWS:
        index = spread_rows(problem.rows, GLANCE_ROWS)
        seen = problem.take(index)
    if optimum.pole or (optimum.pole is None and has_pole(seen, solution.values)):
        notes += _pole(seen, solution.values, variables)
    if optimum.rivals and not notes:
        notes += _rival(problem, optimum, names, freedom)
    if problem.loss == "l2":
        baseline = optimum.baseline or float(constant_cost(seen)) * problem.rows / seen.rows
        if solution.cost > 0.1 * baseline:
            notes += _constant(problem, seen, solution, baseline, freedom)
        if solution.cost > 1e-22 * baseline:
            notes += _dominant_row(problem, seen, index, solution, rows, freedom)
    if problem.error == "relative" and problem.loss != "minimax":
        notes += _bias(problem, seen, solution, freedom)
    return notes


def _unsound(
    problem: Problem, solution: Solution, names: Sequence[str], rows: Rows, variables: Sequence[str]
) -> list[str]:
    if solution.outcome is Outcome.UNDEFINED:
        raise _undefined(problem, rows, variables)
    if solution.condition > SINGULAR and (tangled := inseparable(problem, solution)):
        named = listing([names[j] for j in tangled])
        if len(tangled) == 1:
            raise DataError(f"{named} has no effect on any of these rows; fix it or take it out")
        raise FitError(
            f"{named} cannot be told apart: these rows determine only a combination of them. Fix "
            "one or take it out of the formula; look for columns that repeat one another, or "
            f"have too few distinct values; or {_ORIGIN}"
        )
    _check_range(solution, names, range(len(names)))
    if solution.outcome is not Outcome.CONVERGED:
        raise FitError(
            f"the fit did not converge: {solution.outcome.value}. Check that the formula suits "
            "the data, or give a start or bounds"
        )
    loose = sorted(
        {*solution.loose, *(undetermined(solution) if solution.condition > SINGULAR else ())}
    )
    loose = [j for j in loose if not problem.bounds or problem.bounds[0][j] < problem.bounds[1][j]]
    vast = np.abs(solution.values) > 1e3 * natural_range(problem.sample(GLANCE_ROWS))
    named = listing([f"{names[j]} = {solution.values[j]:.3g}" for j in loose])
    if vast[loose].any():
        cause = "is running off towards infinity, so the data do not determine it"
    else:
        cause = "is not determined: it has run off to where it has no effect of its own, or to the edge of the formula's domain"
    return [f"the coefficient {named} {cause}; fix or bound it, or use a simpler formula"]


def _check_range(
    solution: Solution, names: Sequence[str], positions: Sequence[int] | Array
) -> None:
    for j in positions:
        size = abs(solution.values[j])
        lost = size == 0 and not np.isfinite(solution.factor[:, j]).all()
        if lost or 0 < size < 1e-295 or size > 1e295:
            raise FitError(f"{names[j]} is beyond the range of floating-point numbers; {_ORIGIN}")


def _undefined(problem: Problem, rows: Rows, variables: Sequence[str]) -> Exception:
    found = undefined_rows(problem)
    sign = "" if problem.error in ("relative", "absolute") else ", or not of the response's sign,"
    if not len(found):
        return FitError(
            f"no coefficients were found at which the formula is defined{sign.rstrip(',')} on "
            "every row; give a start at which it is"
        )
    values = ", ".join(f"{name} = {x[found[0]]:g}" for name, x in zip(variables, problem.variables))
    return DataError(
        f"the formula is undefined{sign} at {values} whatever the coefficients, in "
        f"{rows.places(found)}. Look for 0/0, a division by zero, or the logarithm or root of a "
        "negative number; drop such rows, or give the value there with if(x == 0, u, v)"
    )


def _on_bounds(bounds: tuple[Array, Array], values: Array, names: Sequence[str]) -> list[str]:
    lower, upper = bounds
    return [
        f"{names[j]} rests on its bound of {values[j]:g}, so its standard error misleads; "
        "widen the bound, or fix the coefficient"
        for j in np.flatnonzero(((values <= lower) | (values >= upper)) & (lower < upper))
    ]


def _pole(seen: Problem, values: Array, variables: Sequence[str]) -> list[str]:
    where = ""
    if len(variables) == 1:
        # Closing in on the zero tells a pole from a harmless 0/0, as in sin(x - c)/(x - c).
        assert seen.program.divisors
        x, *constants = seen.inputs
        grid = np.linspace(x.min(), x.max(), 200)
        for _ in range(4):
            signs = np.sign(seen.program.divisors(*values, grid, *constants))
            change = (signs[:, 1:] != signs[:, :-1]).any(axis=0).argmax()
            ends = grid[change : change + 2]
            grid = np.linspace(ends[0], ends[1], 200)
        if (
            np.nanmax(np.abs(seen.program.value(*values, ends, *constants)[0]))
            < 10 * np.abs(seen.y).max()
        ):
            return []
        where = f" at {variables[0]} = {ends[0]:.6g},"
    return [
        f"the curve has a pole{where} between the data points; unless that is meant, bound the "
        "coefficients of the divisor or use a simpler formula"
    ]


def _rival(problem: Problem, optimum: Optimum, names: Sequence[str], freedom: int) -> list[str]:
    best = optimum.solution
    residuals = problem.residuals(best.values)
    errors = column_norms(best.root.T) * np.sqrt(residuals @ residuals / freedom)
    for rival in optimum.rivals:
        # Within the 95% likelihood region, yet far outside the standard errors.
        close = rival.cost < best.cost * (1 + (2 if problem.loss == "l1" else 4) / freedom)
        apart = np.flatnonzero((np.abs(rival.values - best.values) > 3 * errors) & (errors > 0))
        moved = np.abs(problem.residuals(rival.values) - residuals).max()
        if rival.is_sound and close and len(apart) and moved > 1e-4 * np.abs(residuals).max():
            values = listing([f"{names[j]} = {rival.values[j]:.4g}" for j in apart], 4)
            return [
                f"a different optimum, with {values}, is nearly as good; see fit.candidates, and "
                "choose with bounds or more data"
            ]
    return []


def _constant(
    problem: Problem, seen: Problem, solution: Solution, baseline: float, freedom: int
) -> list[str]:
    cost = solution.cost
    if seen is not problem:
        # A sample's estimate is too rough for this test.
        squares, cross, weight = sum(problem.over_blocks(_constant_sums, np.median(seen.y)))
        baseline = squares - cross * cross / weight
    extra = problem.free_size - 1
    if extra and baseline > cost > 0:
        ratio = (baseline - cost) / extra / (cost / freedom)
        if ratio > 20:
            return []
        from scipy.special import fdtrc

        # A search tries about as many places or frequencies as there are rows.
        tries = min(problem.rows, 1000) if problem.program.waves or problem.program.locations else 1
        if (
            fdtrc(extra, freedom, ratio) * tries < 0.05
            or cost < 0.5 * baseline
            and tries > 1
            and fdtrc(extra, freedom, ratio) < 0.05
        ):
            return []
    elif baseline > cost or cost <= 1e-26 * np.sum((solution.factor * solution.values) ** 2):
        return []
    return ["the fit is no better than a constant; check the formula and the columns"]


def _constant_sums(problem: Problem, level: float) -> Array:
    y, weights = problem.y, np.ones(problem.rows) if problem.weights is None else problem.weights
    gap = weights * (np.log(y / level) if problem.error in ("log", "predicted") else y - level)
    return np.array(
        [np.einsum("i,i->", *pair) for pair in ((gap, gap), (gap, weights), (weights, weights))]
    )


def _dominant_row(
    problem: Problem,
    seen: Problem,
    index: Array | None,
    solution: Solution,
    rows: Rows,
    freedom: int,
) -> list[str]:
    """A row without which half the objective would go, more than chance explains."""
    block = solution.block
    if index is not None:
        # Such a row is extreme in some column, or else leaves the sample short of the cost.
        suspects = [row for ends in rows.extremes.values() for row in ends]
        if not 0.7 < seen.cost(solution.values) * problem.rows / seen.rows / solution.cost < 1.4:
            suspects.append(
                int(
                    np.abs(
                        np.concatenate(problem.over_blocks(Problem.residuals, solution.values))
                    ).argmax()
                )
            )
        index = np.array(suspects)
        block = problem.take(index).finite_block(solution.values)
    elif block is None:
        block = problem.finite_block(solution.values)
    spread = solution.root.T @ block[:-1]
    spare = 1.000001 - np.einsum("in,in->n", spread, spread)
    relief = block[-1] * block[-1] / spare
    row = relief.argmax()
    share = relief[row] / solution.cost
    if not share > 0.5 or freedom < 3:
        return []
    from scipy.special import stdtr

    student = math.sqrt((freedom - 1) * share / max(1 - share, 1e-12))
    if 2 * stdtr(freedom - 1, -student) * problem.rows > 1e-3:
        return []
    return [
        f"{rows.place(row if index is None else index[row])} dominates the fit: without it, "
        f"{min(share, 1):.0%} of the objective would go; check that row, or use loss='huber' or 'gmse'"
    ]


def _bias(problem: Problem, seen: Problem, solution: Solution, freedom: int) -> list[str]:
    """Dividing by y favours the rows that happen to be low, by about twice the squared scatter."""
    if problem.loss == "l2" and problem.sigma is None and solution.cost < 0.004 * problem.rows:
        return []
    ratios = seen.y / seen.curve(solution.values)
    if problem.loss == "l2":
        residuals = 1 - 1 / ratios
        scatter = math.sqrt(residuals @ residuals / seen.rows)
    else:
        scatter = 1.4826 * float(np.median(np.abs(1 - 1 / ratios)))
    # Log-normal noise of this scatter leaves the level at (1 - scatter^2)^2 of the mean.
    bias = 1 - max(1 - scatter * scatter, 0.0) ** 2
    if not bias > max(0.01, scatter * math.sqrt(problem.free_size / freedom)):
        return []
    return [
        f"with a scatter of {scatter:.0%}, relative error puts the curve about {bias:.0%} too low; "
        "use error='log' for the median, or error='predicted' for the mean"
    ]
