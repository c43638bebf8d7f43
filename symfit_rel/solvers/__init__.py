"""Optimisers, as functions on arrays: no sympy, no names, no tables."""
