"""A problem whose rows stay in the partitions of a Dask collection. Only reductions travel."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeVar

import dask
import numpy as np

from ..arrays import Array
from ..compiler.program import Program
from .problem import LARGEST_SAMPLE, Problem, join

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class PartitionedProblem(Problem):
    """Its own columns are a sample, or all the rows where they are that few."""

    count: int = 0
    parts: tuple[Any, ...] = ()  # for each partition, a delayed Problem or None
    logged: bool = False  # whether y stands for ln y

    @property
    def rows(self) -> int:
        return self.count

    def sample(self, count: int) -> Problem:
        return self.take(slice(None)).sample(count)

    def in_logarithms(self, program: Program, bounds: tuple[Array, Array] | None) -> Problem:
        y = np.log(self.y)
        return replace(self, program=program, y=y, error="absolute", bounds=bounds, logged=True)

    def over_blocks(self, function: Callable[..., T], *arguments: Any, rows: int = 0) -> list[T]:
        if self.count <= len(self.y):
            return self.take(slice(None)).over_blocks(function, *arguments, rows=rows)
        empty, logged = self.take(np.arange(0)), self.logged

        def work(part: Problem | None) -> list[T]:
            if part is None:
                return []
            y = np.log(part.y) if logged else part.y
            problem = replace(empty, inputs=part.inputs, y=y, sigma=part.sigma)
            with np.errstate(all="ignore"):
                # A caller that sets the block's size has large results: it gets one a partition.
                return problem.over_blocks(function, *arguments, rows=rows and problem.rows)

        return [result for results in compute_each(work, self.parts) for result in results]


def partitioned(parts: Iterable[Any], counts: list[int]) -> PartitionedProblem:
    """The whole of delayed problems with `counts` rows. Drawing its sample takes one pass."""
    parts, share = tuple(parts), min(1.0, LARGEST_SAMPLE / sum(counts))
    samples = compute_each(partial(_sample_of, share), parts)
    sample = join([part for part in samples if part is not None])
    shared = {field.name: getattr(sample, field.name) for field in fields(Problem) if field.init}
    return PartitionedProblem(**shared, count=sum(counts), parts=parts)


def _sample_of(share: float, part: Problem | None) -> Problem | None:
    return None if part is None else part.sample(int(np.ceil(share * part.rows)))


def delay_each(function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
    return [dask.delayed(function, pure=False)(*own) for own in zip(*columns)]


def compute_each(function: Callable[..., T], *columns: Iterable[Any]) -> tuple[T, ...]:
    return dask.compute(*delay_each(function, *columns))
