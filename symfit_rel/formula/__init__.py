"""Formula text in, sympy expressions and the role of each name out."""
