"""What to make of a solution that is not sound: an error, or else a note."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data.rows import Rows
from ..errors import DataError, FitError, SymfitRelError, listing
from ..objectives.problem import Problem
from ..solvers.diagnosis import inseparable, undefined_rows
from ..solvers.draws import natural_range
from ..solvers.local.solution import SINGULAR, Outcome, Solution, undetermined
from ..solvers.search.optimum import GLANCE_ROWS

_ORIGIN = "measure the variable from a nearer origin, as in (t - 2000)"


def judge_unsound(
    problem: Problem, solution: Solution, names: Sequence[str], rows: Rows, variables: Sequence[str]
) -> list[str]:
    if solution.outcome is Outcome.UNDEFINED:
        raise _undefined(problem, rows, variables)
    singular = solution.condition > SINGULAR
    if singular and problem.program.nonlinear:
        refuse_inseparable(inseparable(problem, solution.values), names)
    elif singular:
        refuse_inseparable(undetermined(solution), names)
    check_range(solution, names, range(len(names)))
    if solution.outcome is not Outcome.CONVERGED:
        raise FitError(
            f"the fit did not converge: {solution.outcome.value}. Check that the formula suits "
            "the data, or give a start or bounds"
        )
    loose = {*solution.loose, *(undetermined(solution) if singular else ())}
    loose -= set(np.flatnonzero(np.equal(*problem.limits)))
    vast = np.abs(solution.values) > 300 * natural_range(problem.sample(GLANCE_ROWS))
    runaway = [j for j in sorted(loose) if vast[j]]
    named = listing([f"{names[j]} = {solution.values[j]:.3g}" for j in runaway or sorted(loose)])
    if runaway:
        cause = f"the optimum lies at infinity, with {named} still running off"
    else:
        cause = (
            f"the data do not determine {named}: the fit has run off towards infinity or zero, "
            "to where terms merge or vanish, or to the edge of the formula's domain"
        )
    return [f"{cause}; fix or bound it, or use a simpler formula"]


def refuse_inseparable(tangled: Sequence[int], names: Sequence[str]) -> None:
    named = listing([names[j] for j in tangled])
    if len(tangled) == 1:
        raise FitError(f"{named} has no effect on any of these rows; fix it, or take it out")
    if tangled:
        raise FitError(
            f"{named} cannot be told apart: these rows determine only a combination of them. Fix "
            "one or take it out of the formula; look for columns that repeat one another or "
            f"have too few distinct values; or {_ORIGIN}"
        )


def check_range(solution: Solution, names: Sequence[str], positions: Sequence[int] | Array) -> None:
    for j in positions:
        size = abs(solution.values[j])
        lost = size == 0 and not np.isfinite(solution.factor[:, j]).all()
        if lost or 0 < size < 1e-295 or size > 1e295:
            raise FitError(f"{names[j]} is beyond the range of floating-point numbers; {_ORIGIN}")


def _undefined(problem: Problem, rows: Rows, variables: Sequence[str]) -> SymfitRelError:
    signed = problem.error in ("log", "predicted")
    found, first = undefined_rows(problem)
    if first is None:
        return FitError(
            "no coefficients were found at which the formula is defined"
            f"{', and has the sign of the response,' * signed} on every row; "
            f"{'widen the bounds, or ' * bool(problem.bounds)}give such a start"
        )
    values = ", ".join(f"{name} = {x:g}" for name, x in zip(variables, first))
    return DataError(
        f"the formula is undefined{', zero or of the wrong sign' * signed} at {values} whatever "
        f"the coefficients, in {rows.places(found)}. Look for 0/0, a division by zero, or the "
        "logarithm or root of a negative number; drop such rows, or give the value there with "
        "if(x == 0, u, v)"
    )
