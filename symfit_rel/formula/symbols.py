"""Generated symbols. The user's names never enter sympy, where they could collide or become code."""

import sympy


def coefficient_symbol(index: int) -> sympy.Symbol:
    return sympy.Symbol(f"_c{index}", real=True)


def variable_symbol(index: int) -> sympy.Symbol:
    return sympy.Symbol(f"_x{index}", real=True)
