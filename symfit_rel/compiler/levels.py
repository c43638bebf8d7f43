"""`Vm[state]`: one coefficient for each level of a column, on a program compiled once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from .codegen import Kernel
from .guesses import Source
from .program import Program

# Each level's own twins cost a projection apiece. Past this many, they come sorted from the search.
_MOST_TWINNED = 12


class LevelledProgram(Program):
    """Takes the base program's inputs, and then a column of level numbers for each level column.

    The base kernels run unchanged, with a value a row for each coefficient that has levels.
    """

    def __init__(self, base: Program, columns: Sequence[int | None], counts: Sequence[int]) -> None:
        self.base, self.columns, self.counts = base, tuple(columns), tuple(counts)
        sizes = [1 if column is None else counts[column] for column in columns]
        # The base coefficient behind each of ours, and ours for each base coefficient.
        self.origin = np.repeat(np.arange(base.size), sizes)
        self.slots = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        self.size, self.variables = sum(sizes), base.variables
        self.linear, self.nonlinear = self._widen(base.linear), self._widen(base.nonlinear)
        self.breaks, self.steps = self._widen(base.breaks), self._widen(base.steps)
        self.locations = self._widen(base.locations)
        self.amplitudes = np.array(self._widen(base.amplitudes), dtype=int)
        self.terms = [self._widen(term) for term in base.terms]
        self.terms += [(slot,) for slot in self.nonlinear]
        self.flips = [self._widen(members) for members in base.flips]
        self.divisors, self.has_curved_divisor = base.divisors and self._divisors, False
        self.families, self.waves = [], []
        for level in range(min(max(counts), _MOST_TWINNED)):
            self._add_twins(level)
        self.value = self._wrap("value", ())
        self.fused = self._wrap("fused", range(base.size))
        self.careful = self._wrap("careful", range(base.size))
        self.basis = self._wrap("basis", base.linear)
        self.guess = lambda source: base.guess(_Pooled(source, self))  # type: ignore[arg-type]

    @cached_property
    def log_linear(self) -> tuple[Program, list[int]] | None:
        if self.base.log_linear is None:
            return None
        affine, logged = self.base.log_linear
        return LevelledProgram(affine, self.columns, self.counts), list(self._widen(logged))

    def __reduce__(self) -> tuple:
        return LevelledProgram, (self.base, self.columns, self.counts)

    def _widen(self, positions: Any) -> tuple[int, ...]:
        return tuple(int(slot) for position in positions for slot in self.slots[position])

    def _add_twins(self, level: int) -> None:
        """The base formula's symmetries, on the coefficients that one level uses."""
        own = [int(slots[min(level, len(slots) - 1)]) for slots in self.slots]
        flips = [tuple(own[j] for j in members) for members in self.base.flips]
        self.flips += [members for members in flips if members not in self.flips]
        families = [[tuple(own[j] for j in term) for term in terms] for terms in self.base.families]
        self.families += [family for family in families if family not in self.families]
        for wave, base_kernel in self.base.waves:

            def kernel(*arguments: Any, base_kernel: Kernel = base_kernel) -> list[Any]:
                inputs = arguments[self.size : -len(self.counts)]
                return base_kernel(*(arguments[slot] for slot in own), *inputs)

            roles = {role: getattr(wave, role) for role in ("frequency", "phase", "amplitude")}
            moved = {role: own[j] for role, j in roles.items() if j is not None}
            self.waves.append((wave._replace(**moved), kernel))

    def _call(self, kernel: Kernel, arguments: Sequence[Any]) -> tuple[list[Any], Sequence[Array]]:
        """A base kernel's outputs, and the level numbers."""
        values, first_code = np.array(arguments[: self.size]), len(arguments) - len(self.counts)
        codes = arguments[first_code:]
        by_row = [
            values[slots[0]] if column is None else _by_row(values[slots], codes[column])
            for slots, column in zip(self.slots, self.columns)
        ]
        return kernel(*by_row, *arguments[self.size : first_code]), codes

    def _divisors(self, *arguments: Any) -> list[Array]:
        """Signed so that each level's first row is positive: only a change within one is a pole."""
        assert self.base.divisors
        divisors, codes = self._call(self.base.divisors, arguments)
        if codes[0].ndim > 1:
            return []
        cells = np.ravel_multi_index(codes, self.counts)
        _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
        return [divisor * np.sign(divisor[..., first[cell]]) for divisor in divisors]

    def _wrap(self, name: str, differentiated: Sequence[int]) -> Kernel:
        def kernel(*arguments: Any) -> list[Any]:
            (*slopes, f), codes = self._call(getattr(self.base, name), arguments)
            outputs = []
            for position, slope in zip(differentiated, slopes):
                if (column := self.columns[position]) is None:
                    outputs.append(slope)
                else:
                    levels = range(self.counts[column])
                    outputs += [np.where(codes[column] == level, slope, 0.0) for level in levels]
            return [*outputs, f]

        return kernel


def _by_row(values: Array, codes: Array) -> Array:
    if values.ndim == 1:
        return values[codes]
    return values[codes, np.arange(values.shape[1])[:, None], 0]


class _Pooled:
    """A source of guesses for the base program, which gives every level the same value."""

    def __init__(self, source: Source, program: LevelledProgram) -> None:
        self.source, self.program = source, program

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)

    def arguments(self, rows: Array) -> list[Any]:
        full, program = self.source.arguments(rows), self.program
        return [full[slots[0]] for slots in program.slots] + full[
            program.size : -len(program.counts)
        ]

    def assign(self, coefficient: int, values: Array) -> None:
        for slot in self.program.slots[coefficient]:
            self.source.assign(slot, values)
