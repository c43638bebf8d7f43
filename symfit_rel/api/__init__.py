"""The entry points: check once, choose the route, build the result."""

from ..results.comparison import compare
from ..results.fit import Fit
from .fitting import fit
from .model import Model
from .tables import read_table

__all__ = ["Fit", "Model", "compare", "fit", "read_table"]
