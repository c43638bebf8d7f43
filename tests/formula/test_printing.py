import pytest

from symfit_rel.formula import coefficient_symbol, latex, show


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("y0 * exp( - c1*x )", "y ~ y0*exp(-c1*x)"),
        ("log(y)=((b))−a×x²", "ln(y) ~ b - a*x^2"),
        ("a*-x**-b/(c*x)", "y ~ a*(-x^(-b))/(c*x)"),
        ("(-x)^2-(a-(x^b)^c)", "y ~ (-x)^2 - (a - (x^b)^c)"),
        ("if(`x`≥a,arctan(x),1e-3)", "y ~ if(x >= a, atan(x), 1e-3)"),
    ],
)
def test_shown(read, text, shown):
    assert read(text).shown == shown


@pytest.mark.parametrize(
    ("text", "slope"),
    [
        ("exp(-k*x)", "-x*exp(-k*x)"),
        ("x/(k + x)", "-x/(k + x)^2"),
        ("sqrt(k)*`Dose (mg)`", "`Dose (mg)`/(2*sqrt(k))"),
        ("k*(1 - x)^(1/3)*0.1", "0.1*(1 - x)^(1/3)"),
        ("k*pi*ln(x - 1700000123)", "3.14159*ln(x - 1700000123)"),
        ("k*if(x > 2, x, 0)", "if(2 < x, x, 0)"),
    ],
)
def test_show_a_gradient(read, text, slope):
    formula = read(text)
    derivative = formula.expression.diff(coefficient_symbol(0))
    assert show(derivative, formula.coefficients, formula.variables) == slope


def test_latex(read):
    assert latex(read("rate ~ Vm*x^2/(k1 + sqrt(x)) - 1e-3")) == (
        r"\mathrm{rate} = \frac{\mathrm{Vm} \cdot {x}^{2}}{k_{1} + \sqrt{x}} - 1 \times 10^{-3}"
    )


def test_names_stay_text_in_latex(read):
    name = r"<b>$\x{%}_"
    assert latex(read(f"a*`{name}`", ["y", name])) == (
        r"y = a \cdot \mathrm{\lt{}b\gt{}\$\backslash{}x\{\%\}\_}"
    )
