"""Many curves: a fit for each, or one fit with a shared coefficient. The data are made up."""

import numpy as np

import symfit_rel as sr

rng = np.random.default_rng(0)
doses = [0.02, 0.06, 0.11, 0.22, 0.56, 1.1]

# 500 enzyme variants in one long table, each with its own Vm and Km.
Vm, Km = rng.uniform(100, 300, 500), rng.uniform(0.05, 0.2, 500)
variant, conc = np.repeat(np.arange(500), len(doses)), np.tile(doses, 500)
rate = Vm[variant] * conc / (Km[variant] + conc) * rng.lognormal(0, 0.03, conc.size)
screen = {"variant": variant, "conc": conc, "rate": rate}

fits = sr.fit_groups("rate ~ Vm*conc/(Km + conc)", screen, by="variant")
print(f"{fits.ok.sum()} of {len(fits.groups)} variants fitted")  # fits.table() suits a DataFrame
best = fits.groups[np.nanargmax(fits.params["Vm"] / fits.params["Km"])]
print(f"The most efficient is variant {best}:", fits[best].derive("Vm/Km"), end="\n\n")

# One enzyme in two states. Vm[state] gives each its own Vm, and they share Km.
state, conc = np.repeat(["treated", "untreated"], len(doses)), np.tile(doses, 2)
rate = np.where(state == "treated", 210, 160) * conc / (0.06 + conc) * rng.lognormal(0, 0.03, 12)
trial = {"state": state, "conc": conc, "rate": rate}

fit = sr.fit("rate ~ Vm[state]*conc/(Km + conc)", trial)
print(fit, end="\n\n")
print(sr.compare(fit, sr.fit("rate ~ Vm*conc/(Km + conc)", trial)))  # does the state matter?
