"""The formula language: text to syntax tree, names to roles, tree to sympy, and back to text."""

from .functions import numeric
from .printing import show
from .reading import Formula, formula_names, read_expression, read_formula
from .roles import match_column
from .symbols import coefficient_symbol, variable_symbol
from .typesetting import latex

__all__ = [
    "Formula",
    "coefficient_symbol",
    "formula_names",
    "latex",
    "match_column",
    "numeric",
    "read_expression",
    "read_formula",
    "show",
    "variable_symbol",
]
