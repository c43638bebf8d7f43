"""Groups and levels."""

from collections.abc import Iterator

import numpy as np
from measure import Row, mean_of, race, timed
from models import CASES, Case
from scipy.optimize import curve_fit, least_squares
from scipy.sparse import csr_array, hstack

import symfit_rel as sr

POINTS = 32


def long_format(case: Case, count: int) -> dict[str, np.ndarray]:
    """Curves whose coefficients are each up to 15% from the case's."""
    rng, x = np.random.default_rng(count), np.linspace(0.25, 10, POINTS)
    truth = [value * rng.uniform(0.85, 1.15, (count, 1)) for value in case.truth.values()]
    y = case.function(x, *truth) * (1 + 0.03 * rng.normal(size=(count, POINTS)))
    return {"curve": np.repeat(np.arange(count), POINTS), "x": np.tile(x, count), "y": y.ravel()}


def _groups(case: Case, count: int, targets: tuple) -> list[Row]:
    data = long_format(case, count)
    x, curves = data["x"][:POINTS], data["y"].reshape(count, POINTS)
    guess = list(case.truth.values())
    theirs, found = timed(
        lambda: [curve_fit(case.function, x, y, guess, sigma=y)[0] for y in curves]
    )
    reached = np.square(1 - case.function(x, *np.transpose(found)[..., None]) / curves).sum(axis=1)
    rows = []
    for task, start, target in zip(("from a start", "no start"), (case.truth, None), targets):
        ours, fits = timed(
            lambda start=start: sr.fit_groups(case.formula, data, by="curve", start=start)
        )
        agrees = (fits.objective <= reached * (1 + 1e-8)).all()
        size = f"{count:,} × {POINTS}"
        rows.append(
            Row(
                f"fit_groups, {task}",
                size,
                ours,
                "curve_fit loop, with a start",
                theirs,
                agrees,
                target,
            )
        )
    return rows


def _levels(count: int, points: int) -> Row:
    rng = np.random.default_rng(count)
    level, x = np.repeat(np.arange(count), points), np.tile(np.geomspace(0.1, 20, points), count)
    truth = rng.uniform(50, 200, count)
    y = truth[level] * x / (2 + x) * (1 + 0.03 * rng.normal(size=len(x)))
    rows = np.arange(len(x))

    def jacobian(c: np.ndarray) -> object:
        shape = x / (c[-1] + x) / y
        shared = -c[level] * shape / (c[-1] + x)
        return hstack([csr_array((shape, (rows, level))), shared[:, None]])

    def theirs() -> float:
        start = np.r_[np.full(count, 100.0), 1.5]
        return (
            2
            * least_squares(
                lambda c: c[level] * x / (c[-1] + x) / y - 1, start, jacobian, x_scale="jac"
            ).cost
        )

    return race(
        f"Joint fit of {count} levels, no start",
        len(x),
        lambda: sr.fit("Vm[level]*x/(K + x)", {"level": level, "x": x, "y": y}),
        "least_squares, with a start and a sparse Jacobian",
        theirs,
        lambda fit, reached: fit.objective <= reached * (1 + 1e-9),
    )


def many_curves() -> Iterator[Row]:
    for count, targets in (2, (None, None)), (156, (None, None)), (10_000, (30, 5)):
        yield from map(mean_of, map(list, zip(*(_groups(case, count, targets) for case in CASES))))
    for count, points in (2, 25), (200, 20), (10, 100_000):
        yield _levels(count, points)
