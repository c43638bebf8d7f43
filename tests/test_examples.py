"""Every example runs, and prints what its made-up truth or its paper says."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from reference import DATA, needs_data

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def output(request, capsys, monkeypatch):
    """Runs the example that the test is named after."""

    def run(*arguments):
        script = EXAMPLES / f"{request.node.name.removeprefix('test_')}.py"
        monkeypatch.setattr("sys.argv", [str(script), *map(str, arguments)])
        runpy.run_path(str(script), run_name="__main__")
        return capsys.readouterr().out

    return run


def numbers(text, label):
    """For each line with the label, the numbers that follow it."""
    ends = [line.partition(label)[2] for line in text.splitlines() if label in line]
    pattern = r"(?<![\w.])[-+]?\d+\.?\d*(?:e[-+]\d+)?"
    return [[float(number) for number in re.findall(pattern, end)] for end in ends]


def test_every_example_has_a_test():
    assert [
        path.name for path in EXAMPLES.glob("*.py") if f"test_{path.stem}" not in globals()
    ] == []


def test_assay_calibration(output):
    ((ec50, error),) = numbers(output(), "  ec50  ")
    assert abs(ec50 - 180) < 2 * error < 30


def test_half_life(output):
    ((*_, low, high),) = numbers(output(), "Terminal half-life")
    assert 5 < low < np.log(2) / 0.12 < high < 6.5


def test_scaling_law(output):
    text = output()
    assert "row 6 (index 5) and row 32 (index 31)" in text
    assert numbers(text, "beta) =")[0][0] == approx(0.28 / 0.62, abs=0.01)


def test_decay(output):
    text = output()
    assert numbers(text, "y0 known:") == [[100, approx(0.25, rel=0.01)]]
    assert numbers(text, "y0 fitted:") == [approx([100, 0.25], rel=0.02)]
    theirs = numbers(text, "curve_fit:") + numbers(text, "lstsq:")
    assert len(theirs) == 3
    np.testing.assert_allclose(numbers(text, "symfit_rel:"), theirs, rtol=1e-6)


def test_ten_to_thousand(output):
    text = output()
    (worst,), (rmse,) = numbers(text, "worst"), numbers(text, "RMSE")
    assert worst[0] > 30 and worst[1] < 10 and rmse[0] < rmse[1]


@needs_data
def test_gmse_advertising(output):
    text = output(DATA / "advertising.csv")
    a, b, *_, objective = np.loadtxt(text.splitlines()[2:17]).T
    assert ((a >= 0.01) & (a <= 0.06) & (b >= 1) & (b <= 10)).all()
    assert len(set(a)) == 15 and (np.diff(objective) >= 0).all()
    assert numbers(text, "The paper's best")[0][2] == approx(2.123238, abs=1e-4)
    assert numbers(text, "Full search") == [approx([0.05541, 5.640, 1.76], rel=1e-3)]


def test_minimax_exp(output):
    text = output()
    peaks, worst = np.array(numbers(text, "peaks:")), np.array(numbers(text, "relative error:"))
    assert peaks.shape == (2, 6) and (worst < 2e-5).all()
    np.testing.assert_allclose(peaks, worst * [-1, 1, -1, 1, -1, 1], rtol=1e-4)


def test_many_curves(output):
    text = output()
    assert "500 of 500" in text
    for label, truth in {"Vm[treated]": 210, "Vm[untreated]": 160, "  Km  ": 0.06}.items():
        assert numbers(text, label)[0][0] == approx(truth, rel=0.1)
