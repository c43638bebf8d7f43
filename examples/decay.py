"""Radioactive decay, by the three recipes of Gholamy and Kreinovich. The data are made up."""

import numpy as np
from scipy.optimize import curve_fit

import symfit_rel as sr

rng = np.random.default_rng(0)
x1 = np.linspace(0, 20, 40)
data = {"x1": x1, "y": 100 * np.exp(-0.25 * x1) * rng.lognormal(0, 0.03, x1.size)}

decay = sr.Model("y0*exp(-c1*x1)", variables=["x1"])
print("y0 known: ", decay.fit(data, fixed={"y0": 100}).params)
print("y0 fitted:", decay.fit(data).params, end="\n\n")

# transform restates the problem for software that knows only absolute error.
print("Nonlinear, first idea: fit f/y to 1")
t = decay.transform(data, error="relative")
print("  curve_fit:", *curve_fit(t.function, t.inputs, t.target, [90, 0.2], jac=t.jacobian)[0])
print("  symfit_rel:", *decay.fit(data, error="relative").params.values())

print("Nonlinear, second idea: fit ln f to ln y")
t = decay.transform(data, error="log")
print("  curve_fit:", *curve_fit(t.function, t.inputs, t.target, [90, 0.2], jac=t.jacobian)[0])
print("  symfit_rel:", *decay.fit(data, error="log").params.values())

print("Linear, as when the rate is known and a background is not: fit each term over y to 1")
linear = sr.Model("y0*exp(-0.25*x1) + background", variables=["x1"])
t = linear.transform(data, error="relative")
print("  lstsq:", *np.linalg.lstsq(t.design, t.target)[0])
print("  symfit_rel:", *linear.fit(data, error="relative").params.values())
