"""Starts for a joint fit with levels, from searches on far smaller problems."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..compiler.levels import LevelledProgram
from ..objectives.grouping import Grouping
from ..objectives.problem import LARGEST_SAMPLE, Problem
from .draws import Hints
from .search import search, search_curves
from .twins import choose_twin


def level_starts(problem: Problem, program: LevelledProgram, hints: Hints) -> Array:
    """Three starts: all rows pooled, then each level alone around two guesses of what is shared."""
    problem = problem.sample(LARGEST_SAMPLE)
    first = [slots[0] for slots in program.slots]
    edges = np.array(first)
    bounds = problem.bounds and (
        np.minimum.reduceat(problem.bounds[0], edges),
        np.maximum.reduceat(problem.bounds[1], edges),
    )
    codes = problem.inputs[-len(program.counts) :]
    base = replace(
        problem, program=program.base, inputs=problem.inputs[: -len(codes)], bounds=bounds
    )
    low, high = np.minimum.reduceat(hints.low, edges), np.maximum.reduceat(hints.high, edges)
    base_hints = Hints(low, high, seed=hints.seed)
    pooled = search(base.sample(1000).in_order(), base_hints).values[:, :1]
    pooled = choose_twin(base.sample(1000), pooled, base_hints.middle)[:, 0]

    cells, cell_codes = np.unique(np.array(codes), axis=1, return_inverse=True)
    grouping = Grouping(cell_codes.ravel(), cells.shape[1])
    shared = [j for j, column in enumerate(program.columns) if column is None]

    def each_cell(held: Array | None) -> Array:
        lower, upper = (limit.copy() for limit in base.limits)
        if held is not None:
            lower[shared] = upper[shared] = held[shared]
        found = np.empty((program.base.size, cells.shape[1]))
        part = replace(base, bounds=(lower, upper))
        for members in grouping.sets():
            curves = grouping.curves(part, members)
            values = search_curves(curves, base_hints, rounds=3)
            found[:, members] = choose_twin(curves, values, base_hints.middle)
        return np.where(np.isfinite(found), found, pooled[:, None])

    def by_level(found: Array) -> Array:
        values = []
        for row, column, usual in zip(found, program.columns, pooled):
            if column is None:
                values.append(np.median(row))
                continue
            own = (row[cells[column] == level] for level in range(program.counts[column]))
            values += [np.median(part) if len(part) else usual for part in own]
        return np.array(values)

    alone = each_cell(None)
    guesses = [each_cell(pooled), each_cell(np.median(alone, axis=1))] if shared else [alone]
    starts = np.array([pooled[program.origin], *map(by_level, guesses)])
    starts = np.vstack([starts, np.where(np.isnan(hints.middle), starts[-1], hints.middle)])
    return np.clip(starts, *problem.limits).T
