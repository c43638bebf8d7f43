"""The one family of exceptions, the one warning, and the wording and checks that layers share."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from typing import Any


class SymfitRelError(ValueError):
    """The root of every error that symfit_rel raises."""


class FormulaError(SymfitRelError):
    """The formula cannot be read or cannot be fitted. Carets mark the span where one is known."""

    def __init__(self, message: str, text: str = "", span: tuple[int, int] | None = None) -> None:
        super().__init__(message, text, span)
        self.message, self.text, self.span = message, text, span

    def __str__(self) -> str:
        if self.span is None:
            return self.message
        start, end = self.span
        # A long formula is shown only around the span.
        left = max(0, start - 40)
        shown = "".join(c if c.isprintable() else " " for c in self.text[left : left + 100])
        carets = "^" * max(1, min(end, left + 100) - start)
        return f"{self.message}\n    {shown}\n    {' ' * (start - left)}{carets}"


class DataError(SymfitRelError):
    """The data cannot be used as they are."""


class FitError(SymfitRelError):
    """No trustworthy optimum was found."""


class FitWarning(UserWarning):
    """A fit was found, but something about it deserves doubt."""


def did_you_mean(name: object, choices: Iterable[str]) -> str:
    """A clause that suggests the nearest choice, or nothing."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""


def listing(items: Sequence[object], most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise SymfitRelError(
            f"unknown {option} {value!r}; the choices are {listing(list(choices))}"
            f"{did_you_mean(value, choices)}"
        )


def check_seed(seed: Any) -> None:
    if not ((type(seed) is int or isinstance(seed, Integral)) and int(seed) >= 0):
        raise SymfitRelError(f"seed must be a whole number from 0 up, not {seed!r}")
