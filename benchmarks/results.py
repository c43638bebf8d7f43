"""What follows a fit: predictions, bands, intervals and inverse predictions."""

from collections.abc import Iterator

import lmfit
import numpy as np
from measure import SIZES, Row, close, mean_of, race
from models import CASES, RECOVERY, Case
from scipy.optimize import brentq, curve_fit

import symfit_rel as sr


def _both(case: Case, rows: int) -> tuple[dict[str, np.ndarray], sr.Fit, lmfit.model.ModelResult]:
    data = case.data(rows)
    fit = sr.fit(case.formula, data, start=case.start)
    model = lmfit.Model(case.function)
    return data, fit, model.fit(data["y"], x=data["x"], weights=1 / data["y"], **fit.params)


def _bootstrap(case: Case) -> Row:
    data, fit, _ = _both(case, 50)
    x, best, curve = data["x"], list(fit.params.values()), fit.predict(data)
    residuals = fit.residuals * np.sqrt(50 / (50 - len(best)))

    def loop() -> np.ndarray:
        samples = curve / (1 - np.random.default_rng(0).choice(residuals, (1000, 50)))
        found = [curve_fit(case.function, x, y, best, sigma=y)[0] for y in samples]
        return np.quantile(found, [0.025, 0.975], axis=0).T

    def agree(ours: dict, theirs: np.ndarray) -> bool:
        return close(np.diff(list(ours.values())), np.diff(theirs), 0.25)

    task = "Bootstrap, 1,000 refits"
    return race(
        task, 50, lambda: fit.conf_int(method="bootstrap"), "curve_fit loop", loop, agree, 20
    )


def _profile(case: Case, rows: int) -> Row:
    _, fit, peer = _both(case, rows)

    def agree(ours: dict, theirs: dict) -> bool:
        return all(close(ours[name], [own[0][1], own[-1][1]], 1e-3) for name, own in theirs.items())

    return race(
        "Profile intervals",
        rows,
        lambda: fit.conf_int(method="profile"),
        "lmfit conf_interval",
        lambda: lmfit.conf_interval(peer, peer, sigmas=[0.95]),
        agree,
        10 if rows == 50 else None,
    )


def _at_new_rows(rows: int) -> Iterator[Row]:
    case = RECOVERY
    _, fit, peer = _both(case, 50)
    x, best = np.linspace(0.5, 6, rows), list(fit.params.values())
    y = case.function(x, *best)
    yield race(
        "predict",
        rows,
        lambda: fit.predict({"x": x}),
        "numpy",
        lambda: case.function(x, *best),
        close,
    )
    yield race(
        "Confidence band",
        rows,
        lambda: fit.band({"x": x}, kind="confidence")[1],
        "lmfit eval_uncertainty",
        lambda: y + peer.eval_uncertainty(sigma=0.95, x=x),
        close,
    )
    # The loop's time is in proportion to the rows, so a part of it is timed.
    some = y[:: max(1, rows // 5000)]
    found = race(
        "invert, with intervals",
        rows,
        lambda: fit.invert(y).value,
        "brentq loop, no intervals",
        lambda: [brentq(lambda x, y=own: case.function(x, *best) - y, 0.25, 10) for own in some],
        lambda ours, theirs: close(ours[:: rows // len(some)], theirs),
    )
    yield found._replace(theirs=found.theirs * rows / len(some))


def after_a_fit() -> Iterator[Row]:
    yield from sorted(
        (row for rows in SIZES for row in _at_new_rows(rows)), key=lambda row: row.task
    )
    yield mean_of([_bootstrap(case) for case in CASES])
    yield mean_of([_profile(case, 50) for case in CASES])
    for rows in SIZES[1:]:
        yield _profile(RECOVERY, rows)
