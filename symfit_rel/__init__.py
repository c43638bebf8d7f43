"""Write the formula, get the fit: no starting values, relative error by default."""

from .errors import DataError, FitError, FitWarning, FormulaError, SymfitRelError

__all__ = ["DataError", "FitError", "FitWarning", "FormulaError", "SymfitRelError"]
