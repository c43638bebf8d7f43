import math

import pytest
import sympy

from symfit_rel.formula.functions import Elementary


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("a*x*9^«9^9^9»", "too large"),
        ("a*x + «ln(-1)»", "not a real number"),
        ("a*x + «(-8)^(1/3)»", "not a real number"),
        ("a*x + «sqrt(x - x - 1)»", "not a real number"),
        ("a*x + «ln(0)»", "infinite"),
        ("a*x + «gamma(200)»", "too large"),
        ("a*x/«(1 - 1)»", "division by zero"),
        ("a/«(x - x)»", "division by zero"),
        ("a + «1e300*x*1e300»", "too large"),
        ("a + «1e-300*x*1e-300»", "too small"),
        ("«1e300*(a + 1e300*x)»", "out of range"),
    ],
)
def test_bad_constants(refuses, marked, words):
    refuses(marked, words)


@pytest.mark.parametrize(
    "text", ["exp(ln(x))", "sqrt(x)^2", "sqrt(x)*sqrt(x)", "x^1.5/x^0.5", "(2*x^0.25)^4"]
)
def test_the_domain_is_not_widened(value_of, text):
    assert math.isnan(value_of(f"a*{text}", a=1, x=-2))


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("exp(x - 1000.0)", 1001, math.e),
        ("sqrt(x^2)", -3, 3),
        ("sqrt(-2*x)", -8, 4),
        ("sqrt((x - 5)/3)", 5, 0),
        ("(-1)^x", 3, -1),
        ("0^(-x)", -2, 0),
        ("10^(x + 400)", -399, 10),
        ("2^(10^(x + 1e9))", -1e9, 2),
        ("1^(400^((-x)^1e308))", 0.5, 1),
        ("2^sin(x)^1e9*0.5^sin(x)^1e9", 0.5, 1),
        ("(2*x)^(9^12)", 0.5, 1),
        ("(x/1000)^200", 1000, 1),
        ("(1e-200*x)^2", 2e200, 4),
        ("(0.1234567*x)^0.37", 2, 0.2469134**0.37),
        ("2^((x/12 + 1)^0.3333333)", 12, 2 ** (2**0.3333333)),
        ("sqrt(1 + (x^2/12 + 1)^0.3333333)", 6, math.sqrt(1 + 4**0.3333333)),
        ("x*ln(6.022e23)*sqrt(2)*pi", 1, math.log(6.022e23) * math.sqrt(2) * math.pi),
    ],
)
def test_sympy_neither_stalls_nor_changes_the_value(read, value_of, text, x, expected):
    assert value_of(f"a*{text}", a=1, x=x) == pytest.approx(expected, rel=1e-13, abs=0)
    allowed = (sympy.Add, sympy.Mul, sympy.Pow, sympy.Symbol, sympy.Rational, Elementary)
    expression = read(f"a*{text}").expression
    assert all(isinstance(node, allowed) for node in sympy.preorder_traversal(expression))
