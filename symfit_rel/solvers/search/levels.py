"""Starts for a joint fit with levels, from searches on far smaller problems."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...compiler.levels import LevelledProgram
from ...objectives.grouping import Grouping
from ...objectives.problem import LARGEST_SAMPLE, Problem, spread_rows
from ..draws import Hints
from ..local.polish import holding
from .rounds import search, search_curves
from .starts import Tried, ranked, score
from .twins import choose_twin

# A joint problem with more coefficients is searched on a few of its levels.
_LARGEST_SEARCHED = 24
_PILOT_CELLS = 4


def search_levels(problem: Problem, program: LevelledProgram, hints: Hints) -> Tried:
    """Starts for the joint fit, best first.

    Pooling the levels, or fitting each alone, cannot tell which of two like terms has the levels.
    So a joint search, on few levels if they are many, settles the shared coefficients.
    """
    problem = problem.sample(LARGEST_SAMPLE)
    cells = _Cells(problem, program, hints)
    alone = cells.fit_each(None)
    starts = [cells.by_level(alone)]
    if program.size <= _LARGEST_SEARCHED or len(cells.codes.T) <= _PILOT_CELLS:
        best = search(problem.sample(1000).in_order(), hints, np.transpose(starts)).values[:, 0]
        starts.append(best)
        shared = best[cells.first]
    else:
        pilot, joint, slots = cells.few()
        own = Hints(hints.low[slots], hints.high[slots], seed=hints.seed)
        best = search(pilot.sample(1000).in_order(), own, starts[0][slots, None]).values[:, 0]
        shared = best[[own_slots[0] for own_slots in joint.slots]]
    if cells.shared:
        starts.append(cells.by_level(cells.fit_each(shared)))
    points = np.clip(starts, *problem.limits).T
    cost = score(problem, points)
    return ranked(Tried(points, points, cost, cost))


class _Cells:
    """The combinations of levels that occur, each as a curve of the formula without levels."""

    def __init__(self, problem: Problem, program: LevelledProgram, hints: Hints) -> None:
        self.problem, self.program = problem, program
        self.first = first = np.array([slots[0] for slots in program.slots])
        self.shared = [j for j, column in enumerate(program.columns) if column is None]
        lower, upper = problem.limits
        bounds = np.minimum.reduceat(lower, first), np.maximum.reduceat(upper, first)
        inputs, codes = (
            problem.inputs[: -len(program.counts)],
            problem.inputs[-len(program.counts) :],
        )
        self.base = replace(
            problem, program=program.base, inputs=inputs, bounds=problem.bounds and bounds
        )
        low, high = np.minimum.reduceat(hints.low, first), np.maximum.reduceat(hints.high, first)
        self.hints = Hints(low, high, seed=hints.seed)
        keys, self.cell_of_row = np.unique(
            np.ravel_multi_index(codes, program.counts), return_inverse=True
        )
        self.codes = np.array(np.unravel_index(keys, program.counts))
        self.grouping = Grouping(self.cell_of_row, len(keys))

    def fit_each(self, shared: Array | None) -> Array:
        """Each cell's optimum, with the shared coefficients free or held as in `shared`."""
        base = self.base if shared is None else holding(self.base, shared, self.shared)
        found = np.empty((base.program.size, self.codes.shape[1]))
        for members in self.grouping.sets():
            curves = self.grouping.curves(base, members)
            if curves.rows > 256:
                chosen = spread_rows(curves.rows, 256)
                curves = curves.with_columns(lambda column, chosen=chosen: column[:, chosen])  # type: ignore[misc]
            values = search_curves(curves, self.hints, rounds=3, small_rounds=2).values
            found[:, members] = choose_twin(curves, values, self.hints.middle)
        return found

    def by_level(self, found: Array) -> Array:
        """Joint values from the cells': the median of those that concern each."""
        values = []
        for row, column in zip(found, self.program.columns):
            known = np.isfinite(row)
            usual = np.median(row[known]) if known.any() else 1.0
            if column is None:
                values.append(usual)
                continue
            own = (
                row[known & (self.codes[column] == level)]
                for level in range(self.program.counts[column])
            )
            values += [
                np.median(part) if len(part) > 1 else part[0] if len(part) else usual
                for part in own
            ]
        return np.array(values)

    def few(self) -> tuple[Problem, LevelledProgram, Array]:
        """The joint problem on a few cells, and where its coefficients stand among all."""
        chosen = spread_rows(self.codes.shape[1], _PILOT_CELLS)
        rows = self.problem.take(np.isin(self.cell_of_row, chosen))
        count = len(self.program.counts)
        levels, codes = zip(*(np.unique(own, return_inverse=True) for own in rows.inputs[-count:]))
        joint = LevelledProgram(
            self.program.base, self.program.columns, [len(own) for own in levels]
        )
        pairs = zip(self.program.slots, self.program.columns)
        slots = np.concatenate(
            [own if column is None else own[levels[column]] for own, column in pairs]
        )
        bounds = rows.bounds and (rows.bounds[0][slots], rows.bounds[1][slots])
        return (
            replace(rows, program=joint, inputs=rows.inputs[:-count] + codes, bounds=bounds),
            joint,
            slots,
        )
