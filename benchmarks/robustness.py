"""The bias of each error, and what outliers do to each loss, on made-up data.

python benchmarks/robustness.py
"""

import warnings

import numpy as np

import symfit_rel as sr


def bias() -> None:
    print("| Log-normal scatter | relative | log | predicted | absolute |\n" + "| --- " * 5 + "|")
    x = np.linspace(1, 10, 1_000_000)
    for scatter in 0.04, 0.1, 0.3:
        y = x * np.random.default_rng(0).lognormal(-(scatter**2) / 2, scatter, len(x))  # mean x
        errors = "relative", "log", "predicted", "absolute"
        found = [sr.fit("a*x", {"x": x, "y": y}, error=error).params["a"] - 1 for error in errors]
        print(f"| {scatter:.0%} | {' | '.join(f'{value:+z.1%}' for value in found)} |")


def line(seed: int, in_y: int, in_x: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 100)
    y = 2 * x + 1 + rng.normal(size=100)
    y[:in_y] += rng.uniform(10, 60, in_y)
    x[:in_x] += rng.uniform(20, 40, in_x)
    return {"x": x, "y": y}


def outliers(runs: int = 300) -> None:
    print("\n| Data | l2 | l1 | huber | gmse |\n" + "| --- " * 5 + "|")
    for title, *counts in ("clean", 0, 0), ("30% outliers in y", 30, 0), ("20% in x", 0, 20):
        cells = []
        for loss in "l2", "l1", "huber", "gmse":
            options = {"error": "absolute", "loss": loss}
            fits = [sr.fit("a*x + b", line(seed, *counts), **options) for seed in range(runs)]
            cells.append(f"{np.sqrt(np.mean([(fit.params['a'] - 2) ** 2 for fit in fits])):.3f}")
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    bias()
    outliers()
