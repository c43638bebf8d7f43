"""The formula grammar, installed as the package symfit_rel_grammar."""
