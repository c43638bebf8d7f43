"""The groups of a Dask DataFrame: each is brought into one partition, and fitted there."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.labels import categories, combined
from ..data.rows import NoRows
from ..objectives.partitions import compute_each
from ..results.fit import Fit
from ..results.groups import GroupFits
from .cluster import used_columns
from .prepare import Request, read_request

FitAll = Callable[..., GroupFits]


def fit_groups_on_cluster(
    request: Request, frame: Any, by: list[str], fit_all: FitAll
) -> GroupFits:
    """`fit_all(request, data, by)` fits the groups of a table in memory."""
    read = read_request(request, frame)[0].formula
    frame = used_columns(request, frame, tuple(by))
    fit_here = partial(
        fit_all, request._replace(variables=read.variables), by=by, show_progress=False
    )
    found = compute_each(partial(_fit_partition, fit_here, by), frame.shuffle(on=by).to_delayed())
    if not any(part.params for part in found):
        raise NoRows("there are no rows to fit: the data are empty, or each row lacks a value")

    parts = [part for part in found if len(part)]
    stacked = {name: np.concatenate([part.keys[name] for part in parts]) for name in by}
    keys, codes = combined({name: categories(stacked, name) for name in by})
    order = np.argsort(codes)

    def merged(tables: list[dict[str, Array]]) -> dict[str, Array]:
        # A partition may lack a level.
        blanks = [np.full(len(part), np.nan) for part in parts]
        return {
            name: np.concatenate([own.get(name, blank) for own, blank in zip(tables, blanks)])[
                order
            ]
            for name in dict.fromkeys(name for table in tables for name in table)
        }

    names = "objective", "n", "ok", "reason", "notes"
    return GroupFits(
        read.shown,
        keys,
        merged([part.params for part in parts]),
        merged([part.stderr for part in parts]),
        **merged([{name: getattr(part, name) for name in names} for part in parts]),
        keyless=sum(part.keyless for part in found),
        refit=partial(_refit, fit_here, frame, keys),
    )


def _fit_partition(fit_here: FitAll, by: list[str], frame: Any) -> GroupFits:
    try:
        return replace(fit_here(frame), refit=None)  # or the rows would travel back with it
    except NoRows as refusal:  # the shuffle has brought nothing usable here
        keys, codes = combined({name: categories(frame, name) for name in by})
        columns = (
            np.full(len(keys[by[0]]), value) for value in (np.nan, 0, False, str(refusal), "")
        )
        objective, n, ok, reason, notes = columns
        texts = reason.astype(object), notes.astype(object)
        return GroupFits("", keys, {}, {}, objective, n, ok, *texts, int((codes < 0).sum()), None)


def _refit(fit_here: FitAll, frame: Any, keys: dict[str, Array], group: int) -> Fit:
    for name, labels in keys.items():
        frame = frame[frame[name] == labels[group]]
    refit = fit_here(frame.compute()).refit
    assert refit
    return refit(0)
