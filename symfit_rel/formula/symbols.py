"""Generated symbols. The user's names stay out of sympy, so none can collide or become code."""

import sympy


def coefficient_symbol(index: int) -> sympy.Symbol:
    return sympy.Symbol(f"_c{index}", real=True)


def has_coefficient(expression: sympy.Expr) -> bool:
    return any(symbol.name.startswith("_c") for symbol in expression.free_symbols)


def variable_symbol(index: int) -> sympy.Symbol:
    return sympy.Symbol(f"_x{index}", real=True)
