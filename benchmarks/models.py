"""Formulas with their hand-written numpy twins, and made-up data with 3% noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    formula: str
    function: Callable[..., np.ndarray]
    truth: dict[str, float]

    @property
    def start(self) -> dict[str, float]:
        """Each coefficient about 15% off."""
        factors = [0.85, 1.15] * 3
        return {name: value * factor for (name, value), factor in zip(self.truth.items(), factors)}

    @property
    def guess(self) -> list[float]:
        return list(self.start.values())

    def data(self, rows: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(rows)
        x = np.linspace(0.25, 10, rows)
        return {"x": x, "y": self.function(x, **self.truth) * (1 + 0.03 * rng.normal(size=rows))}


RECOVERY = Case(
    "top - drop*exp(-x/tau)",
    lambda x, top, drop, tau: top - drop * np.exp(-x / tau),
    {"top": 9.0, "drop": 7.0, "tau": 2.5},
)
CASES = [
    RECOVERY,
    Case(
        "a*x^n*exp(-k*x)",
        lambda x, a, n, k: a * x**n * np.exp(-k * x),
        {"a": 4.0, "n": 1.5, "k": 0.5},
    ),
    Case(
        "low + (high - low)/(1 + (mid/x)^n)",
        lambda x, low, high, mid, n: low + (high - low) / (1 + (mid / x) ** n),
        {"low": 1.0, "high": 8.0, "mid": 3.0, "n": 2.2},
    ),
    Case(
        "a*exp(-b*exp(-k*x)) + c",
        lambda x, a, b, k, c: a * np.exp(-b * np.exp(-k * x)) + c,
        {"a": 10.0, "b": 6.0, "k": 0.6, "c": 1.0},
    ),
    Case(
        "h/(1 + ((x - m)/w)^2) + a + b*x",
        lambda x, h, m, w, a, b: h / (1 + ((x - m) / w) ** 2) + a + b * x,
        {"h": 6.0, "m": 4.0, "w": 1.2, "a": 2.0, "b": 0.3},
    ),
]
POWER_LAW = Case("a*x^n", lambda x, a, n: a * x**n, {"a": 3.0, "n": 1.4})
PLANE = "a*p + b*q + c*r + d*s + k"


def plane(rows: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(rows)
    columns = rng.uniform(1, 10, (4, rows))
    y = (5 + np.array([1.0, 2.0, 0.5, 3.0]) @ columns) * (1 + 0.03 * rng.normal(size=rows))
    return dict(zip("pqrs", columns), y=y)


def weighted_design(data: dict[str, np.ndarray]) -> np.ndarray:
    return np.column_stack([*map(data.get, "pqrs"), np.ones(len(data["y"]))]) / data["y"][:, None]
