"""Read concentrations off a four-parameter logistic calibration. The data are made up."""

import numpy as np

import symfit_rel as sr

rng = np.random.default_rng(0)
conc = np.repeat([1, 3, 10, 30, 100, 300, 1000], 2)  # ng/mL, in duplicate
signal = (3.2 - 3.15 / (1 + (conc / 180) ** 1.1)) * rng.lognormal(0, 0.03, conc.size)

formula = "signal ~ top + (bottom - top)/(1 + (conc/ec50)^slope)"
fit = sr.fit(formula, {"conc": conc, "signal": signal})
print(fit, end="\n\n")

print("Standards, read back from the curve")
for nominal, found, percent in zip(*fit.back_calculate()):
    print(f"{nominal:8g} {found:10.4g} {percent:+7.1f}%")

print()
print(fit.invert([0.21, 0.94, 2.05], replicates=2))  # three samples, each the mean of two wells
