import re

import numpy as np
import pytest

from symfit_rel import FormulaError
from symfit_rel.formula import coefficient_symbol, numeric, read_formula, variable_symbol

COLUMNS = ["y", "x", "x2", "rate", "Conc", "time", "state", "K", "Dose (mg)"]


def _evaluate(expression, values):
    if expression.is_Symbol:
        return np.float64(values[expression])
    if expression.is_Number:
        return np.float64(float(expression))
    parts = [_evaluate(argument, values) for argument in expression.args]
    with np.errstate(all="ignore"):
        if expression.is_Add or expression.is_Mul:
            return np.sum(parts) if expression.is_Add else np.prod(parts)
        return np.power(*parts) if expression.is_Pow else numeric(expression.func)(*parts)


@pytest.fixture
def evaluate():
    """An expression's value in floats, given the value of each symbol."""
    return _evaluate


@pytest.fixture
def value_of():
    """A formula's value, given the value of each name. Names that start with x are variables."""

    def value_of(text, **values):
        formula = read_formula(text, ["y", *(name for name in values if name[0] == "x")])
        by_symbol = {coefficient_symbol(i): values[c] for i, c in enumerate(formula.coefficients)}
        by_symbol |= {variable_symbol(j): values[v] for j, v in enumerate(formula.variables)}
        return _evaluate(formula.expression, by_symbol)

    return value_of


@pytest.fixture
def read():
    return lambda text, columns=COLUMNS, variables=None: read_formula(text, columns, variables)


@pytest.fixture
def refuses(read):
    """Check that a formula is refused with these words, and carets under exactly «this»."""

    def refuses(marked, words, **options):
        with pytest.raises(FormulaError, match=re.escape(words)) as caught:
            read(re.sub("[«»]", "", marked), **options)
        span = (marked.index("«"), marked.index("»") - 1) if "«" in marked else None
        assert caught.value.span == span

    return refuses
