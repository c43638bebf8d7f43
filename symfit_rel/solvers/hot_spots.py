"""The rows of tall data that a fit explains badly, such as a narrow peak that a sample missed."""

import numpy as np

from ..arrays import Array
from ..objectives.problem import Problem, join

# Windows of pure noise stay below this many standard deviations, even in 10^5 tries.
_SIGNIFICANT = 5.5
_BLOCK_ROWS = 2**17


def hot_rows(problem: Problem, values: Array, count: int) -> Problem | None:
    """Up to about `count` rows around the worst local misfits, or None if there are none."""
    bins = int(np.clip(problem.rows // 4, 16, 2**16))
    found = []
    for variable in range(min(len(problem.program.variables), 4)):
        ends = np.array(problem.over_blocks(_ends, variable, rows=2**22))
        low, high = ends.min(), ends.max()
        if not low < high:
            continue
        grid = variable, low, (bins - 0.5) / (high - low), bins
        sums, counts, undefined = sum(problem.over_blocks(_bin, values, grid, rows=_BLOCK_ROWS))
        wanted = undefined > 0 if undefined.any() else _worst_bins(sums, counts)
        if wanted.any():
            share = min(1.0, count / counts[wanted].sum())
            found += problem.over_blocks(_select, values, grid, wanted, share, rows=_BLOCK_ROWS)
    return join(found) if found else None


def _ends(problem: Problem, variable: int) -> tuple[float, float]:
    return problem.inputs[variable].min(), problem.inputs[variable].max()


def _bin_of(problem: Problem, grid: tuple) -> Array:
    variable, low, density, _ = grid
    return ((problem.inputs[variable] - low) * density).astype(np.intp)


def _bin(problem: Problem, values: Array, grid: tuple) -> Array:
    index, residuals, bins = _bin_of(problem, grid), problem.softened(values), grid[-1]
    sums = np.bincount(index, residuals, bins)
    return np.array([np.nan_to_num(sums), np.bincount(index, None, bins), ~np.isfinite(sums)])


def _worst_bins(sums: Array, counts: Array) -> Array:
    """Score windows of every width, and mark the surroundings of the few highest."""
    filled = counts > 0
    centred = sums - counts * (sums.sum() / counts.sum())
    noise = 1.4826 * np.median(np.abs(centred[filled][::7]) / np.sqrt(counts[filled][::7]))
    noise = max(noise, 1e-12 * np.abs(sums).max())
    totals, rows = np.cumsum(np.r_[0, centred]), np.cumsum(np.r_[0, counts])
    windows = []
    width = 1
    while width <= len(sums) // 4:
        stride = max(1, width // 2)
        inside = (rows[width::stride] - rows[:-width:stride]).clip(1)
        score = np.abs(totals[width::stride] - totals[:-width:stride]) / np.sqrt(inside) / noise
        high = np.flatnonzero(score > _SIGNIFICANT)
        windows += [(score[i], i * stride, width) for i in high[np.argsort(-score[high])[:40]]]
        width *= 3
    wanted, taken = np.zeros(len(sums), bool), []
    for _, start, width in sorted(windows, reverse=True):
        # A wide window would thin out the rows of a narrow, stronger one.
        if (
            len(taken) < 6
            and not wanted[start : start + width].any()
            and width <= 9 * min(taken, default=width)
        ):
            wanted[max(0, start - 3 * width) : start + 4 * width] = True
            taken.append(width)
    return wanted


def _select(problem: Problem, values: Array, grid: tuple, wanted: Array, share: float) -> Problem:
    part = problem.take(np.flatnonzero(wanted[_bin_of(problem, grid)]))
    undefined = part.take(np.flatnonzero(~np.isfinite(part.residuals(values)))[:5])
    return join([part.sample(int(np.ceil(share * part.rows))), undefined])
