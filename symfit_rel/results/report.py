"""A fit in words."""

import math
import textwrap
from typing import TYPE_CHECKING

from ..data.columns import place
from ..errors import listing
from ..formula import Formula
from ..objectives.errors import ERRORS
from ..objectives.losses import LOSSES
from ..solvers.routes import REASONS

if TYPE_CHECKING:
    from .fit import Fit

WIDTH = 96


def roles(formula: Formula) -> list[tuple[str, str]]:
    pairs = zip(formula.coefficients, formula.level_columns)
    coefficients = [f"{name}[{column}]" if column else name for name, column in pairs]
    return [("Variables", ", ".join(formula.variables)), ("Coefficients", ", ".join(coefficients))]


def objective_in_words(error: str, loss: str, weighted: bool = False) -> str:
    residual = f"{error} errors, {ERRORS[error]}" + (", each divided by sigma" if weighted else "")
    return (
        f"gamma deviance of the {residual}"
        if error == "predicted"
        else f"{LOSSES[loss]} {residual}"
    )


def facts(fit: "Fit") -> list[tuple[str, str]]:
    """What was fitted, and how."""
    method = (
        "searched"
        if fit.searched
        else "direct"
        if fit.route.endswith(("-linear",)) or fit.route == "linear"
        else "local, from the given start"
    )
    threshold = "" if fit.threshold is None else f", with threshold {fit.threshold:.4g}"
    return [
        *roles(fit.curve.formula),
        ("Route", f"{fit.route} ({REASONS[fit.route]}); {method}"),
        ("Minimised", objective_in_words(fit.error, fit.loss, fit.sigma is not None) + threshold),
        ("Objective", f"{fit.objective:.7g}"),
        ("Rows", f"{fit.n} used" + (f", {fit.dropped} dropped" if fit.dropped else "")),
    ]


def estimates(fit: "Fit") -> list[tuple[str, str, str]]:
    """A row for each coefficient: its name, value and standard error."""
    errors = fit.stderr

    def error_of(name: str) -> str:
        if name not in fit.curve.names:
            return "fixed"
        return "none" if math.isnan(errors[name]) else f"{errors[name]:.3g}"

    return [
        (name, f"{value:#.{_digits(value, errors[name])}g}", error_of(name))
        for name, value in fit.params.items()
    ]


def _digits(value: float, error: float) -> int:
    """Seven, or as many as a location such as a Unix time needs."""
    if not (value and 0 < error < math.inf):
        return 7
    return min(max(7, math.ceil(math.log10(abs(value) / error)) + 2), 12)


def closeness(fit: "Fit") -> list[tuple[str, str]]:
    scores = fit.scores
    lines = [("RMS error", f"{scores.rmse:.4g}, R² {scores.r2:.6g}")]
    if math.isfinite(scores.mape):
        percent = f"typical {100 * scores.mape:.3g}%, worst {100 * scores.max_relative:.3g}%"
        lines.insert(0, ("Error", percent))
    if len(fit.outliers):
        lines.append(("Outliers", listing([place(None, row) for row in fit.outliers], 6)))
    return lines


def labelled(lines: list[tuple[str, str]]) -> str:
    return "\n".join(
        textwrap.fill(text, WIDTH, initial_indent=f"{label:<14}", subsequent_indent=" " * 14)
        for label, text in lines
    )


def report(fit: "Fit") -> str:
    rows = [("", "estimate", "std. error"), *estimates(fit)]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    table = [f"  {a:<{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}" for a, b, c in rows]
    ending = closeness(fit) + [("Note", note) for note in fit.notes]
    return "\n\n".join([fit.formula, labelled(facts(fit)), "\n".join(table), labelled(ending)])
