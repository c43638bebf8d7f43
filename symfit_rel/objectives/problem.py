"""A program joined to rows of data, an error and a loss: all that a solver sees."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from ..arrays import Array
from ..compiler.program import Program
from .errors import AFFINE_ERRORS, compare, deviance_factor, row_weights
from .losses import THRESHOLD_LOSSES, soften, total_cost

T = TypeVar("T")

# Rows in a block: few enough that a block's temporaries stay in the cache.
BLOCK_ROWS = 20_000
LARGEST_SAMPLE = 50_000
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(eq=False, slots=True)
class Problem:
    """One curve has columns of shape (n,); many have shape (curves, n), padded with sigma = inf.

    Coefficients have shape (m,), or (m, k, 1) for k vectors at once, one a curve if there are many.
    Callers silence numpy's floating-point warnings: an undefined value is NaN, and expected.
    """

    program: Program
    inputs: tuple[Any, ...]
    y: Array
    sigma: Array | None
    error: str
    loss: str = "l2"
    threshold: float = 0.0
    bounds: tuple[Array, Array] | None = None
    careful: bool = False  # whether the gradient has been seen to need Program.careful
    _weights: Array | None = field(default=None, init=False)

    @property
    def rows(self) -> int:
        return self.y.shape[-1]

    @property
    def free_size(self) -> int:
        """The number of coefficients that their bounds do not pin."""
        return self.program.size - (int(np.equal(*self.bounds).sum()) if self.bounds else 0)

    @property
    def variables(self) -> tuple[Array, ...]:
        return self.inputs[: len(self.program.variables)]

    @property
    def limits(self) -> tuple[Array, Array]:
        """The bounds, infinite where there are none."""
        infinite = np.full(self.program.size, np.inf)
        return self.bounds or (-infinite, infinite)

    @property
    def is_affine(self) -> bool:
        """Whether the cost is quadratic in the linear coefficients."""
        return self.loss == "l2" and self.error in AFFINE_ERRORS

    @property
    def weights(self) -> Array | None:
        if self._weights is None:
            self._weights = row_weights(self.error, self.y, self.sigma)
        return self._weights

    def curve(self, values: Array) -> Array:
        return self.program.value(*values, *self.inputs)[0]

    def residuals(self, values: Array) -> Array:
        """The plain residuals, which the loss has not touched."""
        return self.residuals_of(self.curve(values))

    def residuals_of(self, f: Array) -> Array:
        return compare(self.error, self.y, f, self.weights)[0]

    def softened(self, values: Array) -> Array:
        return self._weigh(self.curve(values), plain=False)[0]

    def cost(self, values: Array) -> Array:
        if self.rows > BLOCK_ROWS and values.ndim == 1:
            return total_cost(
                "minimax" if self.loss == "minimax" else "l1",
                np.array(self.over_blocks(Problem.cost, values)),
            )
        return total_cost(self.loss, self.softened(values))

    def block(self, values: Array, plain: bool = False) -> Array:
        """The weighted gradient J, with the residuals r last: r(c + step) is near r - step @ J."""
        kernel = self.program.careful if self.careful else self.program.fused
        try:  # Python's floats meet an array quicker than numpy's scalars do
            outputs = kernel(*(values.tolist() if values.ndim == 1 else values), *self.inputs)
        except ZeroDivisionError:
            outputs = kernel(*values, *self.inputs)
        return self._stack(outputs, values, plain)

    def finite_block(self, values: Array, plain: bool = False) -> Array:
        """As `block`, with a gradient that is finite wherever f is."""
        block = self.block(values, plain)
        return self.block(values, plain) if self.take_care(block) else block

    def take_care(self, block: Array) -> bool:
        """Turn to the careful gradient if `block` shows the need, and say whether it did."""
        if self.careful:
            return False
        finite: Any = np.isfinite(block).all(axis=-1)
        self.careful = bool((finite[-1] & ~finite.all(axis=0)).any())
        return self.careful

    def basis(self, values: Array) -> Array:
        """The block of the linear coefficients alone, at zero: the design, then the target."""
        return self._stack(self.program.basis(*values, *self.inputs), values, plain=True)

    def _weigh(self, f: Array, plain: bool) -> tuple[Array, Array | None]:
        weights = self.weights if self._weights is None else self._weights
        residuals, rate = compare(self.error, self.y, f, weights)
        if not plain and self.error == "predicted":
            factor = deviance_factor(self.y, f)
            return residuals * factor, rate / factor
        if not plain and self.loss in THRESHOLD_LOSSES:
            residuals, slope = soften(self.loss, residuals, self.threshold)
            return residuals, slope if rate is None else rate * slope
        return residuals, rate

    def _stack(self, outputs: list[Any], values: Array, plain: bool) -> Array:
        residuals, rate = self._weigh(outputs.pop(), plain)
        shape = self.y.shape if values.ndim == 1 else (values.shape[1], self.y.shape[-1])
        block = np.empty((len(outputs) + 1, *shape), residuals.dtype)
        for position, output in enumerate(outputs):
            if rate is None:
                block[position] = output
            else:
                np.multiply(output, rate, block[position])
        block[-1] = residuals
        return block

    def with_columns(self, change: Callable[[Array], Array]) -> "Problem":
        """The same problem with `change` applied to every column."""
        return Problem(
            self.program,
            tuple(change(column) if column.ndim else column for column in self.inputs),
            change(self.y),
            None if self.sigma is None else change(self.sigma),
            self.error,
            self.loss,
            self.threshold,
            self.bounds,
            self.careful,
        )

    def take(self, rows: Array | slice) -> "Problem":
        """Some rows of one curve. Indices of shape (curves, n) make many curves of it."""
        return self.with_columns(lambda column: column[rows])

    def curves(self, chosen: Array | slice | int) -> "Problem":
        """Some of many curves. Columns of shape (n,) are shared by all."""
        if self.y.ndim == 1:
            return self
        return self.with_columns(lambda column: column[chosen] if column.ndim == 2 else column)

    def over_blocks(self, function: Callable[..., T], *arguments: Any, rows: int = 0) -> list[T]:
        """`function(block of rows, *arguments)` for every block, in order."""
        threaded, width = self.rows > 8 * BLOCK_ROWS, self.program.size
        # Threads wait less for each other on longer blocks, until BLAS starts threads of its own.
        longest = min(max(BLOCK_ROWS, 990_000 // (width * (width + 1))), 50_000)
        size = rows or min(longest if threaded else BLOCK_ROWS, 2**22 // width)
        if self.rows <= size:
            return [function(self, *arguments)]
        parts = [slice(start, start + size) for start in range(0, self.rows, size)]

        def run(part: slice) -> T:
            return function(self.take(part), *arguments)

        return in_threads(run, parts) if threaded else list(map(run, parts))

    def total(self, function: Callable[..., Array], *arguments: Any, rows: int = 0) -> Array:
        """The sum of `function` over the blocks."""
        return reduce(np.add, self.over_blocks(function, *arguments, rows=rows))

    def sample(self, count: int) -> "Problem":
        return self if self.rows <= count else self.take(spread_rows(self.rows, count))

    def in_order(self) -> "Problem":
        """The rows sorted, so that no result depends on the order in which they came."""
        return self.take(np.lexsort((self.y, *self.variables[::-1])))

    def in_logarithms(self, program: Program, bounds: tuple[Array, Array] | None) -> "Problem":
        """ln y against another program, under absolute error."""
        return replace(self, program=program, y=np.log(self.y), error="absolute", bounds=bounds)

    def least_squares(self) -> "Problem":
        return self if self.loss == "l2" else replace(self, loss="l2")


def spread_rows(rows: int, count: int) -> Array:
    """`count` row numbers, spread evenly but never in step with a period of the data."""
    steps = np.arange(count) * _GOLDEN
    return ((np.arange(count) + steps - np.floor(steps)) * (rows / count)).astype(np.intp)


def join(parts: Sequence[Problem]) -> Problem:
    """The rows of several problems that are otherwise alike."""
    first, sigma = parts[0], None
    if any(part.sigma is not None for part in parts):
        sigma = np.hstack(
            [np.ones(part.rows) if part.sigma is None else part.sigma for part in parts]
        )
    inputs = zip(*(part.inputs for part in parts))
    return replace(
        first,
        inputs=tuple(np.concatenate(same) if same[0].ndim else same[0] for same in inputs),
        y=np.concatenate([part.y for part in parts]),
        sigma=sigma,
    )


def in_threads(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Map over the cores. numpy releases the interpreter's lock while it computes."""

    def run(share: Sequence[Any]) -> list[T]:
        with np.errstate(all="ignore"):  # each thread has its own error state
            return [function(item) for item in share]

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Beyond four threads the lock, held between numpy's calls, eats the gain.
    workers = min(cores or 1, 4, len(items))
    if workers < 2:
        return run(items)
    size = -(-len(items) // workers)
    with ThreadPoolExecutor(workers - 1) as pool:
        others = pool.map(
            run, [items[start : start + size] for start in range(size, len(items), size)]
        )
        return run(items[:size]) + [result for share in others for result in share]
