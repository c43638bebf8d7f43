"""A scaling law, by Huber's loss on log error, despite two diverged runs. The data are made up."""

import numpy as np

import symfit_rel as sr

rng = np.random.default_rng(1)
N, D = (grid.ravel() for grid in np.meshgrid(np.logspace(7, 10, 8), np.logspace(9, 12, 6)))
loss = (1.7 + 400 / N**0.34 + 410 / D**0.28) * rng.lognormal(0, 0.005, N.size)
loss[[5, 31]] *= 1.25

formula = "loss ~ E + A/N^alpha + B/D^beta"
fit = sr.fit(formula, {"N": N, "D": D, "loss": loss}, error="log", loss="huber")
print(fit, end="\n\n")
print("The best N grows as compute to the power", fit.derive("beta/(alpha + beta)"))

larger = {"N": 7e10, "D": 1.4e12}
(low,), (high,) = fit.band(larger)
print(f"A larger run should reach {fit.predict(larger)[0]:.3f} (95% band {low:.3f} to {high:.3f})")
