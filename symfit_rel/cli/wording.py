"""The library's messages, in the words of the command line."""

import re
import shlex
from collections.abc import Callable

import click

from ..errors import FormulaError, SymfitRelError

_REWORDINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"\b(error|loss|sigma|variables)=\[?'([^']*)'\]?": lambda m: f"--{m[1]} {shlex.quote(m[2])}",
    r"\babsolute_sigma=True": "--absolute-sigma",
    r"\b(with|needs) sigma\b": r"\1 --sigma",
    r"^(by|level|start|starts|seed|threshold|variables) (?=names|lists|must)": r"--\1 ",
    r"^bounds (?=names)": "--bound ",
    r"^fixed (?=names)": "--fix ",
    r"\bor list the variables\b": "or list the variables with --variables",
    r"\buse fit_groups\b": "use --by",
    r"^Glyph .* missing from font.*": "the picture's font lacks some characters, which show as "
    "boxes; choose another font.family in matplotlibrc",
    r", or pass sigma=$": "",
    r"pass sigma=, in the same units": "use --band confidence",
    r" \(sheet= in Python\)|see fit\.candidates, and ": "",
    r"to score given values, use Model\.score": "leave at least one free",
}


def reworded(text: str) -> str:
    for pattern, replacement in _REWORDINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


def error_message(error: SymfitRelError) -> str:
    if isinstance(error, FormulaError):  # the formula above the carets stays as typed
        return str(FormulaError(reworded(error.message), error.text, error.span))
    return reworded(str(error))


def usage_message(error: click.ClickException) -> str:
    message = error.format_message()
    if not isinstance(error, click.UsageError) or isinstance(error, click.BadParameter):
        return message
    if "extra argument" in message:
        return f"{message}; put the formula in quotes, and commas between an option's values"
    if isinstance(error, click.NoSuchOption) and not error.option_name.startswith("--"):
        return f"{message} If that is the formula, put the response first, as in 'y ~ -a*x'."
    command = error.ctx.command_path if error.ctx else "symfit-rel"
    return f"{message} See '{command} --help'."
