"""The command line, as whole processes."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from measure import SIZES, Row, close, race
from models import RECOVERY

SCRIPT = f"""
import sys, numpy as np, pandas as pd
from scipy.optimize import curve_fit
data = pd.read_csv(sys.argv[1])
function = lambda x, top, drop, tau: top - drop * np.exp(-x / tau)
print(curve_fit(function, data.x, data.y, {RECOVERY.guess}, sigma=data.y)[0].tolist())
"""


def run(*arguments: str) -> str:
    return subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, text=True
    ).stdout


def _on_file(path: str, rows: int) -> Iterator[Row]:
    def ours() -> list[float]:
        answer = run("-m", "symfit_rel", "fit", path, RECOVERY.formula, "--json")
        return list(json.loads(answer)["params"].values())

    def script() -> list[float]:
        return json.loads(run("-c", SCRIPT, path))

    task = "symfit-rel fit, no start"
    if rows == SIZES[0]:
        peer, imports = (
            "importing sympy, scipy.optimize, lark",
            "import sympy, scipy.optimize, lark",
        )
        yield race(
            task,
            rows,
            ours,
            peer,
            lambda: run("-c", imports),
            lambda found, _: close(found, script()),
            1 / 1.5,
        )
    yield race(
        task, rows, ours, "pandas and curve_fit", script, close, 1 if rows == SIZES[-1] else None
    )


def processes() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for rows in SIZES:
            path = Path(folder, f"{rows}.csv")
            pd.DataFrame(RECOVERY.data(rows)).to_csv(path, index=False, float_format="%.8g")
            yield from _on_file(str(path), rows)
