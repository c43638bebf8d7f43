"""Why relative error, when y runs from 10 to 1000. The data are made up.

The argument is Gholamy and Kreinovich's: a miss of 5 is 0.5% of 1000, but 50% of 10.
"""

import numpy as np

import symfit_rel as sr

rng = np.random.default_rng(0)
x = np.geomspace(1, 17, 12)
y = (4 + 3 * x + 3.27 * x**2) * rng.lognormal(0, 0.05, x.size)
data = {"x": x, "y": y}

absolute = sr.fit("a + b*x + c*x^2", data, error="absolute")
relative = sr.fit("a + b*x + c*x^2", data)

print("How far each fitted curve is from y")
print(f"{'y':>8}{'absolute':>10}{'relative':>10}")
for measured, one, other in zip(y, absolute.predict(data), relative.predict(data)):
    print(f"{measured:8.1f}{one / measured - 1:+10.1%}{other / measured - 1:+10.1%}")
print(f"{'worst':>8}{absolute.scores.max_relative:10.1%}{relative.scores.max_relative:10.1%}")
print(f"{'RMSE':>8}{absolute.scores.rmse:10.1f}{relative.scores.rmse:10.1f}")
