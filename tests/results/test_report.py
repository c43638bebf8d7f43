"""The report of a fit, on made-up data."""

import numpy as np
import pytest

import symfit_rel as sr

X = np.linspace(1, 10, 30)
DATA = {"x": X, "y": 3 * X**1.5 * np.exp(0.02 * np.random.default_rng(1).standard_normal(30))}


@pytest.mark.parametrize(
    ("options", "word"),
    [({}, "searched"), ({"start": {"a": 3, "b": 1.5}}, "local"), ({"error": "log"}, "direct")],
)
def test_the_report_says_how_the_optimum_was_found(options, word):
    assert f"Optimum       {word}:" in str(sr.fit("a*x^b", DATA, **options))


def test_roles_and_fixed_levels_are_shown():
    data = DATA | {"g": np.tile(["u", "v"], 15)}
    lines = str(sr.fit("a[g]*x^b", data, fixed={"a[u]": 3, "b": 1.5})).splitlines()
    assert {"Variables     x", "Coefficients  a[g], b"} <= set(lines)
    assert [line.split()[0] for line in lines if line.endswith("fixed")] == ["a[u]", "b"]
