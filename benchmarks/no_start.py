"""How often and how quickly a fit with no start reaches the known optimum of published problems.

python benchmarks/no_start.py
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from measure import duration

import symfit_rel as sr

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import reference  # noqa: E402


def report(title: str, problems: list[tuple[str, dict, str, float]]) -> None:
    solved, times = [], []
    for seed in range(5):
        solved.append(0)
        for formula, data, error, best in problems:
            if not seed:
                sr.fit(formula, data, error=error)  # compiles
            start = time.perf_counter()
            fit = sr.fit(formula, data, error=error, seed=seed)
            times.append(time.perf_counter() - start)
            solved[-1] += reference.reaches(fit, best)
    counts = ", ".join(map(str, solved))
    median, slowest = duration(np.median(times)), duration(max(times))
    print(f"| {title} | {counts} of {len(problems)} | {median} | {slowest} |")


if __name__ == "__main__":
    if not reference.CASES:
        sys.exit(f"the reference data are not at {reference.DATA}")
    warnings.simplefilter("ignore")
    print("| Problems | Solved, seeds 0 to 4 | Median | Slowest |\n| --- | --- | --- | --- |")
    nist = [reference.nist(name) for name in reference.NIST["nonlinear"]]
    report("NIST nonlinear", [(own.formula, own.data, "absolute", own.objective) for own in nist])
    cases = [
        (case["formula"], reference.csv(f"cases/{case['name']}.csv"), error, best["sse"])
        for case in reference.CASES
        for error, best in case["best"].items()
    ]
    report("Published data sets", cases)
