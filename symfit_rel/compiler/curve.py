"""A formula with its fixed values and levels settled: the bridge from names to arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ..arrays import Array
from ..errors import FormulaError, listing
from ..formula import Formula, coefficient_symbol, read_expression, read_formula, variable_symbol
from .codegen import Kernel, generate
from .gradient import gradient
from .levels import LevelledProgram
from .program import Program

CACHE_SIZE = 256

Fixed = tuple[tuple[str, float], ...]
Levels = tuple[tuple[str, tuple[Any, ...]], ...]


@dataclass(frozen=True, eq=False)
class Curve:
    formula: Formula
    fixed: Fixed = ()  # whole coefficients, with all their levels
    levels: Levels = ()  # each level column with its labels, in order

    def __reduce__(self) -> tuple:
        return Curve, (self.formula, self.fixed, self.levels)

    @cached_property
    def all_names(self) -> tuple[str, ...]:
        """Every coefficient, fixed or free, with one name for each level of a free one."""
        return tuple(name for base in self.formula.coefficients for name in self.expand(base))

    @cached_property
    def level_columns(self) -> tuple[str, ...]:
        return tuple(filter(None, dict.fromkeys(self.formula.level_columns)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The free coefficients, in the program's order."""
        fixed = dict(self.fixed)
        return tuple(name for name in self.all_names if name not in fixed)

    def expand(self, coefficient: str) -> list[str]:
        column = self.formula.level_columns[self.formula.coefficients.index(coefficient)]
        if column is None or not self.levels or coefficient in dict(self.fixed):
            return [coefficient]
        return [f"{coefficient}[{label}]" for label in dict(self.levels)[column]]

    @cached_property
    def constants(self) -> tuple[np.float64, ...]:
        fixed = dict(self.fixed)
        values = (fixed[name] for name in self.formula.coefficients if name in fixed)
        return tuple(map(np.float64, values))

    @cached_property
    def program(self) -> Program:
        formula, fixed = self.formula, dict(self.fixed)
        # Only 0 and 1 can change the route. Other values are arguments, and so compile once.
        pattern = tuple(
            "free" if name not in fixed else int(fixed[name]) if fixed[name] in (0, 1) else "any"
            for name in formula.coefficients
        )
        program = _program(formula.expression, pattern, len(formula.variables))
        free = [i for i, state in enumerate(pattern) if state == "free"]
        if program.expression.has(sp.zoo, sp.nan):
            raise FormulaError(f"with {self._fixed_text()} the formula divides by zero")
        present = program.expression.free_symbols
        if lost := [formula.coefficients[i] for i in free if coefficient_symbol(i) not in present]:
            raise FormulaError(
                f"with {self._fixed_text()}, {listing(lost)} can have no effect; fix that too, "
                "or take it out of the formula"
            )
        if not self.levels:
            return program
        position = {column: index for index, (column, _) in enumerate(self.levels)}
        columns = [position.get(formula.level_columns[i] or "") for i in free]
        return LevelledProgram(program, columns, [len(labels) for _, labels in self.levels])

    def _fixed_text(self) -> str:
        return listing([f"{name} = {value:g}" for name, value in self.fixed])

    @cached_property
    def response(self) -> Kernel | None:
        """The left side as a function of its columns, or None for a plain column."""
        left = self.formula.response
        return None if left.is_Symbol else _of_names(left, len(self.formula.response_columns))

    def inputs(self, columns: Mapping[str, Array], codes: Sequence[Array] = ()) -> tuple[Any, ...]:
        """The program's inputs. `codes` has the level numbers for each level column."""
        return (*[columns[name] for name in self.formula.variables], *self.constants, *codes)

    def params(self, values: Sequence[Any]) -> dict[str, Any]:
        """Every coefficient by name, from the values of the free ones."""
        free = dict(zip(self.names, values))
        if not self.fixed:
            return free
        known = free | dict(self.fixed)
        return {name: known[name] for name in self.all_names}


@lru_cache(CACHE_SIZE)
def compile_curve(
    text: str,
    columns: tuple[str, ...] | None,
    variables: tuple[str, ...] | None,
    fixed: Fixed = (),
    levels: Levels = (),
) -> Curve:
    if fixed or levels:
        return Curve(compile_curve(text, columns, variables).formula, fixed, levels)
    return Curve(read_formula(text, columns, variables))


@lru_cache(CACHE_SIZE)
def _program(expression: sp.Expr, pattern: tuple[str | int, ...], variables: int) -> Program:
    states = {coefficient_symbol(i): state for i, state in enumerate(pattern)}
    numbers = {symbol: sp.Integer(state) for symbol, state in states.items() if state in (0, 1)}
    return Program(
        expression.xreplace(numbers),
        [symbol for symbol, state in states.items() if state == "free"],
        [variable_symbol(j) for j in range(variables)],
        [symbol for symbol, state in states.items() if state != "free"],
    )


@lru_cache(CACHE_SIZE)
def compile_expression(
    text: str, names: tuple[str, ...], what: str, with_gradient: bool = False
) -> tuple[Kernel, tuple[str, ...]]:
    """A kernel for [*gradient, value] of an expression of `names`, and the names that it takes."""
    expression, used = read_expression(text, names, what)
    return _of_names(expression, len(used), with_gradient), used


def _of_names(expression: sp.Expr, count: int, with_gradient: bool = False) -> Kernel:
    symbols = [variable_symbol(j) for j in range(count)]
    slopes = gradient(expression, symbols) if with_gradient else []
    return generate(symbols, [*slopes, expression], symbols)
