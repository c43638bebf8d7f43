"""`predict`, on made-up rows."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats


@pytest.fixture(autouse=True)
def saved(run):
    assert run("fit lines.csv a*x --error absolute --save fit.json").status == 0


def test_rows_keep_their_place_and_their_text(run):
    result = run("predict fit.json -", "id;x;predicted\n007;1,5;-1\n=A1;;-2\n-b;10;3\n")
    assert [row["id"] for row in result.rows] == ["007", "'=A1", "'-b"]
    assert [row["predicted"] for row in result.rows] == ["-1", "-2", "3"]
    first, missing, last = (row["predicted_"] for row in result.rows)
    assert (float(first), missing, float(last)) == (approx(3.75, rel=1e-14), "", approx(25))
    assert "outside the fitted range, 1 to 4, in line 4" in result.err and "line 3" in result.err


@pytest.mark.parametrize(("band", "own"), [("confidence", 0), ("prediction", 1)])
def test_bands_match_the_closed_form(run, band, own):
    (row,) = run(f"predict fit.json - --band {band} --level 0.9", "x\n2\n").rows
    reach = stats.t.ppf(0.95, 5) * np.sqrt(0.25 * 42 / 5 * (own + 4 / 42))
    assert [float(row["low"]), float(row["high"])] == approx([5 - reach, 5 + reach])


def test_a_fit_with_levels_comes_through_a_pipe(run):
    rows = run("predict - lines.csv", run("fit lines.csv a[g]*x --json").out).rows
    assert [float(row["predicted"]) for row in rows] == approx([2, 4, 8, 3, 6, 12])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lines.csv fit.json", "lines.csv: this is not a saved fit"),
        ("absent.json lines.csv", "cannot read 'absent.json'"),
        ("fit.json planets.csv", "planets.csv: the new data need a column 'x'"),
        ("- -", "only one file"),
        ("fit.json lines.csv --level 0.9", "--level needs --band"),
        ("fit.json lines.csv --band confidence --level 95", "--level must"),
    ],
)
def test_bad_input_gets_one_message(run, arguments, message):
    result = run(f"predict {arguments}")
    assert (result.status, result.out) == (2, "") and message in result.err


def test_awkward_cells_and_every_digit_survive(run):
    given = 'x;"a,b";mass\n0,30000000000000004;"say ""hi"", twice";1,5\n1e-300;"two\nlines";2,25\n'
    rows = run("predict fit.json -", given).rows
    assert [float(row["x"]) for row in rows] == [0.1 + 0.2, 1e-300]
    assert [row["a,b"] for row in rows] == ['say "hi", twice', "two\nlines"]
    assert [row["mass"] for row in rows] == ["1.5", "2.25"]
