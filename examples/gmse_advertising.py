"""Mayilvahanan's experiment on the geometric mean of squared errors (GMSE).

    python gmse_advertising.py Advertising.csv

The file, with columns TV and sales, comes with An Introduction to Statistical Learning.

We depart from the paper twice, since the plain GMSE is zero for any line through one point. The
paper crops the whole product at t, where we add t to each squared error. And it keeps the start
of least plain GMSE, which luck can make zero, where we keep that of least objective. Our random
starts are also not the paper's, so the rows differ from its Table 1.
"""

import sys

import symfit_rel as sr

if len(sys.argv) != 2:
    sys.exit(__doc__)
data = sr.read_table(sys.argv[1])
line = sr.Model("sales ~ a*TV + b", variables=["TV"])
gmse = {"error": "absolute", "loss": "gmse", "threshold": 0.001}

fit = line.fit(data, **gmse, starts=15, start={"a": (0.01, 0.06), "b": (1, 10)})
print("15 random starts within the paper's ranges, the best first")
print(*(f"{title:>10}" for title in ("a start", "b start", "a", "b", "GMSE", "objective")))
for tried in fit.candidates:
    row = (*tried.start.values(), *tried.params.values(), tried.scores.gmse, tried.objective)
    print(*(f"{number:10.5f}" for number in row))

print()
for name, params in {
    "Least squares": line.fit(data, error="absolute").params,
    "The paper's best": {"a": 0.0438047482327082, "b": 7.40050081849523},
    "Best of these 15": fit.params,
    "Full search": line.fit(data, **gmse).params,
}.items():
    score = line.score(data, params).gmse
    print(f"{name:<17} a = {params['a']:.5f}  b = {params['b']:.4f}  GMSE = {score:.4f}")
