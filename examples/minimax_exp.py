"""Approximations of exp on [0, 1] with the least possible worst relative error."""

import numpy as np

import symfit_rel as sr

x = np.linspace(0, 1, 2001)
data = {"x": x, "y": np.exp(x)}

for formula in ("a + b*x + c*x^2 + d*x^3 + f*x^4", "(a + b*x + c*x^2)/(1 + d*x + f*x^2)"):
    fit = sr.fit(formula, data, loss="minimax")
    print(fit.formula)
    for name, value in fit.params.items():
        print(f"  {name} = {value:.12g}")
    print(f"  worst relative error: {fit.objective:.4e}")

    # The mark of the best approximation: equal peaks of alternating sign, one more than the
    # number of coefficients.
    lobes = np.split(fit.residuals, np.flatnonzero(np.diff(fit.residuals > 0)) + 1)
    print("  peaks:", *(f"{max(lobe, key=abs):+.4e}" for lobe in lobes))
