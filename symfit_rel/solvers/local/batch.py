"""Levenberg-Marquardt on many coefficient vectors at once: starts, groups or resamples.

Coefficients have shape (m, k), and every small matrix has the index k last, so that one numpy call
does a step of the algebra for all k.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...objectives.problem import Problem

# Values in one column of a batch: few enough that its temporaries stay in the cache.
BATCH_VALUES = 36_000
# A pivot below this, in a matrix with a unit diagonal, is rounding.
_TINY_PIVOT = 1e-14


class Batch(NamedTuple):
    values: Array
    cost: Array  # infinite where the formula is undefined
    gram: Array  # the cross-products of the block, with gradient columns of unit length
    norms: Array  # the lengths that those columns had


def chunks(count: int, rows: int) -> list[slice]:
    parts = max(1, round(count * rows / BATCH_VALUES))
    size = max(1, -(-count // parts))
    return [slice(start, start + size) for start in range(0, count, size)]


def cross_products(block: Array) -> tuple[Array, Array]:
    """`gram` and `norms` of a block of shape (m + 1, k, n)."""
    size = len(block) - 1
    gram = _products(block)
    squares = gram.reshape(-1, gram.shape[-1])[:: size + 2][:size]
    norms = np.sqrt(squares)
    scale = np.ones(gram.shape[1:])
    scale[:size] = 1 / norms
    if not 1e-140 < norms.min(initial=1.0) <= norms.max(initial=1.0) < 1e140:
        # Squares of columns such as exp(b*year) leave the range of floats: scale those first.
        extreme = np.flatnonzero(~((norms > 1e-140) & (norms < 1e140)).all(axis=0))
        part = block[:, extreme]
        peaks = np.maximum(np.abs(part[:size]).max(axis=-1), 1e-300)
        part[:size] /= peaks[..., None]
        gram[..., extreme] = _products(part)
        lengths = np.maximum(np.sqrt(squares[:, extreme]), 1.0)
        scale[:size, extreme], norms[:, extreme] = 1 / lengths, lengths * peaks
    gram *= scale
    gram *= scale[:, None]
    return gram, norms


def _products(block: Array) -> Array:
    gram = np.empty((len(block), len(block), block.shape[1]))
    # As in `reduction`, BLAS is far quicker when the product is not symmetric.
    gram[:-1] = (block[:-1].transpose(1, 0, 2) @ block.transpose(1, 2, 0)).transpose(1, 2, 0)
    gram[-1, :-1], gram[-1, -1] = gram[:-1, -1], np.vecdot(block[-1], block[-1])
    return gram


def eliminate(matrix: Array, pivots: Sequence[int], whole: bool = False) -> None:
    """Gauss-Jordan elimination in place. A column that adds nothing new gets the solution zero.

    The columns before each pivot are updated only if the `whole` matrix is needed again.
    """
    for pivot in pivots:
        diagonal, rest = matrix[pivot, pivot], matrix[:, 0 if whole else pivot + 1 :]
        row = rest[pivot] * ((diagonal > _TINY_PIVOT) / np.maximum(diagonal, _TINY_PIVOT))
        rest -= matrix[:, pivot, None] * row
        rest[pivot] = row


def _hold(gram: Array, held: Array) -> Array:
    free = np.ones(gram.shape[1:])
    free[:-1] = ~held
    return gram * free * free[:, None]


def project(problem: Problem, values: Array) -> tuple[Array, Array]:
    """The values with their linear coefficients solved for, and the cost there.

    Under log or predicted error, relative error stands in: the two agree to first order.
    """
    linear = list(problem.program.linear)
    affine = problem if problem.is_affine else stand_in(problem)
    gram, norms = cross_products(affine.basis(values[..., None]))
    solved = gram.copy()
    eliminate(solved, range(len(linear)))
    found, cost = solved[:-1, -1], solved[-1, -1]
    if problem.bounds:
        low, high = (bound[linear, None] * norms for bound in problem.bounds)
        held = np.zeros(found.shape, bool)
        for _ in range(2):
            held |= (found < low) | (found > high)
            found = np.clip(found, low, high)
            solved = gram.copy()
            solved[:-1, -1] -= (gram[:-1, :-1] * found).sum(axis=1)
            solved = _hold(solved, held)
            eliminate(solved, range(len(linear)))
            found = np.clip(found + solved[:-1, -1], low, high)
        cost = gram[-1, -1] + (
            found * ((gram[:-1, :-1] * found).sum(axis=1) - 2 * gram[:-1, -1])
        ).sum(0)
    values = values.copy()
    values[linear] = found / norms
    return within(problem, values), cost


def stand_in(problem: Problem) -> Problem:
    """The nearest problem in which the linear coefficients can be projected out."""
    error = "absolute" if problem.error == "absolute" else "relative"
    return replace(problem, error=error, loss="l2")


def within(problem: Problem, values: Array) -> Array:
    if not problem.bounds:
        return values
    return np.clip(values, problem.bounds[0][:, None], problem.bounds[1][:, None])


def evaluate(problem: Problem, values: Array, plain: bool = False) -> Batch:
    block = problem.block(values[..., None], plain)
    gram, norms = cross_products(block)
    broken = ~np.isfinite(norms.sum(axis=0) + gram[-1, -1])
    if broken.any() and problem.take_care(block[:, broken]):
        return evaluate(problem, values, plain)
    return Batch(values, np.where(broken, np.inf, gram[-1, -1]), gram, norms)


def free_gram(problem: Problem, batch: Batch) -> Array:
    """A copy of the cross-products without the coefficients that press on a bound."""
    if not problem.bounds:
        return batch.gram.copy()
    (low, high), pull = problem.bounds, batch.gram[:-1, -1]
    at_low, at_high = batch.values <= low[:, None], batch.values >= high[:, None]
    return _hold(batch.gram, at_low & (pull <= 0) | at_high & (pull >= 0))


def promised_gain(problem: Problem, values: Array) -> Array:
    """What a full step from each column of `values` would take off the cost, to first order."""
    gains = []
    for chunk in chunks(values.shape[1], problem.rows):
        batch = evaluate(problem.curves(chunk), values[:, chunk])
        eliminate(matrix := free_gram(problem, batch), range(len(values)))
        gains.append(batch.cost - matrix[-1, -1])
    return np.concatenate(gains)


def descend_many(
    problem: Problem,
    starts: Array,
    iterations: int = 50,
    tolerance: float = 1e-9,
    *,
    far: bool = False,
) -> Batch:
    """Iterate each start until it promises to gain less than `tolerance` of its cost.

    Starts that may be `far` from an optimum take shorter first steps, scale their amplitudes, and
    have their linear coefficients solved for at every step (variable projection, as by Kaufman).
    """
    parts = [
        _descend(problem.curves(chunk), starts[:, chunk], iterations, tolerance, far)
        for chunk in chunks(starts.shape[1], problem.rows)
    ]
    return Batch(*(np.concatenate(field, axis=-1) for field in zip(*parts)))


def _descend(
    problem: Problem, starts: Array, iterations: int, tolerance: float, far: bool
) -> Batch:
    program = problem.program
    projected = program.linear if far and problem.is_affine else ()
    damped = tuple(j for j in range(program.size) if j not in projected)
    index = np.array(damped, dtype=int)
    bent = program.amplitudes if far else ()

    def visit(problem: Problem, values: Array) -> Batch:
        return evaluate(problem, project(problem, values)[0] if projected else values)

    now = visit(problem, starts)
    result = Batch(*(field.copy() for field in now))
    active = np.arange(starts.shape[1])
    damping = np.full(len(active), 1e-2 if far else 1e-5)
    for iteration in range(iterations + 1):
        matrix = free_gram(problem, now)
        eliminate(matrix, projected, whole=True)
        matrix[index, index] *= 1 + damping
        eliminate(matrix, damped)
        step = matrix[:-1, -1] / now.norms
        going = (now.cost - matrix[-1, -1] > tolerance * now.cost) & (iteration < iterations)
        # Dropping finished members copies their data, so it waits until it pays.
        if (remaining := np.count_nonzero(going)) <= 0.75 * len(active):
            for whole, part in zip(result, now):
                whole[..., active] = part
            if not remaining:
                break
            keep = np.flatnonzero(going)
            active, damping, step = active[keep], damping[keep], step[:, keep]
            now, problem = Batch(*(field[..., keep] for field in now)), problem.curves(keep)
        trial = now.values + step
        if len(bent):
            trial[bent] = now.values[bent] * np.exp(step[bent] / now.values[bent])
        tried = visit(problem, within(problem, trial))
        better = tried.cost < now.cost
        now = Batch(*(np.where(better, new, old) for new, old in zip(tried, now)))
        damping = np.where(better, damping * 0.15, np.maximum(damping * 10, 1e-4))
    return result
