"""Where curves cross given heights: a scan of one grid, then bisection, for many at once.

Functions here take and return arrays with a line for each height.
"""

from collections.abc import Callable

import numpy as np

from ..arrays import Array

_MOST_CROSSINGS = 8


def search_grid(low: float, high: float) -> Array:
    """Points dense from `low` to `high` and on every scale near zero, and ever sparser beyond."""
    size = max(abs(low), abs(high)) or 1.0
    outwards = (high - low or size) * np.logspace(-3, 9, 73)
    least = min(abs(low) or size, abs(high) or size)
    scales = np.geomspace(max(1e-12 * least, 1e-300), size, 150)
    points = [np.linspace(low, high, 401), low - outwards, high + outwards, -scales, [0.0], scales]
    return np.unique(np.r_[*points])


def crossings(
    curve: Callable[[Array], Array],
    heights: Array,
    grid: Array,
    span: tuple[float, float],
    beyond: bool,
) -> Array:
    """The first few crossings within `span`, padded with NaN.

    Failing those, the curve is followed `beyond` each end until it turns, breaks or meets a pole.
    """
    f = curve(grid[None])
    gap = f - heights
    on, across = gap == 0, np.sign(gap[:, :-1]) * np.sign(gap[:, 1:]) < 0
    first, last = np.searchsorted(grid, span)
    inner = np.zeros(len(grid), bool)
    inner[first : last + 1] = True
    roots = _roots(curve, heights, grid, gap, on & inner, across & inner[:-1] & inner[1:])
    if not beyond or not (lacking := np.isnan(roots).all(axis=1, keepdims=True)).any():
        return roots
    reach = np.zeros(f.shape, bool)
    reach[:, : first + 1], reach[:, last:] = _steady(f[:, first::-1])[:, ::-1], _steady(f[:, last:])
    reach = reach & lacking
    # Far out, a curve lies on its asymptote to the last digit without ever reaching it.
    on[:, 1:-1] &= (gap[:, :-2] != 0) & (gap[:, 2:] != 0)
    on[:, [0, -1]] = False
    outer = _roots(curve, heights, grid, gap, on & reach, across & reach[:, :-1] & reach[:, 1:])
    return np.hstack([roots, outer])


def _steady(f: Array) -> Array:
    """Marks the points up to which each line is defined and goes one way."""
    change = np.diff(f, axis=1, prepend=f[:, :1])
    noise = 1e-12 * np.maximum(np.abs(f), np.abs(f[:, :1]))
    rose, fell = (np.logical_or.accumulate(side * change > noise, axis=1) for side in (1, -1))
    return np.logical_and.accumulate(~(rose & fell) & np.isfinite(f), axis=1)


def _roots(
    curve: Callable[[Array], Array],
    heights: Array,
    grid: Array,
    gap: Array,
    on: Array,
    across: Array,
) -> Array:
    """The roots on the grid points marked `on`, and in the cells marked `across`."""
    marked = on.copy()
    marked[:, :-1] |= across
    count = np.clip(marked.sum(axis=1).max(), 1, _MOST_CROSSINGS)
    left = np.argsort(~marked, axis=1, kind="stable")[:, :count]
    line = np.arange(len(gap))[:, None]
    right = np.where(on[line, left], left, np.minimum(left + 1, len(grid) - 1))
    side = np.sign(gap[line, left])
    near, far = _bisect(lambda x: (curve(x) - heights) * side > 0, grid[left], grid[right])
    # The sign also changes at a pole or a step, but there the gap does not shrink.
    before = np.fmax(np.abs(gap[line, left]), np.abs(gap[line, right]))
    closed = np.abs(curve(far) - curve(near)) <= 1e-3 * before + 1e-14 * np.abs(heights)
    return np.where(marked[line, left] & closed, far, np.nan)


def edges(holds: Callable[[Array], Array], grid: Array, start: Array) -> Array:
    """The two ends of the stretch around each `start` on which a test holds; infinite if open."""
    fails = ~holds(grid[None])
    below = np.where(fails & (grid < start), grid, -np.inf).max(axis=1, keepdims=True)
    above = np.where(fails & (grid > start), grid, np.inf).min(axis=1, keepdims=True)
    lowest = np.minimum(grid[np.minimum(np.searchsorted(grid, below) + 1, len(grid) - 1)], start)
    highest = np.maximum(grid[np.searchsorted(grid, above) - 1], start)
    outside = np.hstack([below, above])
    inside = _bisect(holds, np.hstack([lowest, highest]), outside)[0]
    return np.where(np.isinf(outside), outside, inside)


def _bisect(holds: Callable[[Array], Array], inside: Array, outside: Array) -> tuple[Array, Array]:
    for _ in range(52):
        middle = (inside + outside) / 2
        good = holds(middle)
        inside, outside = np.where(good, middle, inside), np.where(good, outside, middle)
    return inside, outside
