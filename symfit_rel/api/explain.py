"""What the compiler made of a formula, in words."""

from ..compiler.curve import Curve
from ..compiler.gradient import gradient
from ..compiler.linearity import logarithm
from ..errors import listing
from ..formula import show, variable_symbol
from ..formula.functions import Log
from ..results.report import labelled, objective_in_words, roles
from ..solvers.routes import REASONS, choose_route

_METHODS = {
    "linear": "one linear solve gives the optimum",
    "log-linear": "one linear solve gives the optimum, if each factor is positive on the data",
    "separable": "the search covers only the others, and a polish follows",
    "nonlinear": "a search finds a start, and a polish with these gradients follows",
}


def explain(curve: Curve, error: str) -> str:
    formula, program = curve.formula, curve.program
    response = formula.response_text if curve.response is None else "y"
    names = formula.coefficients, (*formula.variables, response)
    route = choose_route(program, error)

    label, fitted = "f", program.expression
    slopes = program.gradient
    if error == "relative":
        y = variable_symbol(len(formula.variables))
        label, fitted, slopes = "f/y", fitted / y, [slope / y for slope in slopes]
    elif error == "log":
        label = "ln f"
        fitted = logarithm(fitted, program.coefficients) if route == "log-linear" else Log(fitted)
        slopes = gradient(fitted, program.coefficients)
    target = {"relative": "1", "log": f"ln({response})"}.get(error, response)
    linear = listing([curve.names[j] for j in program.linear], 100) or "none"
    iterated = error == "predicted" and route == "linear"
    method = "the weights 1/f are iterated to a fixed point" if iterated else _METHODS[route]
    lines = [
        *roles(formula),
        ("Linear in f", linear),
        ("Minimises", objective_in_words(error, "l2")),
        (label, f"{show(fitted, *names)}, to be brought near {target}"),
        *((f"d/d {name} ", show(slope, *names)) for name, slope in zip(curve.names, slopes)),
        ("Route", f"{route}: {REASONS[route]}, so {method}"),
    ]
    return f"{formula.shown}\n\n{labelled(lines)}"
