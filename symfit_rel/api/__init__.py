"""The entry points: check once, choose the route, build the result."""

from ..results.comparison import compare
from ..results.fit import Fit
from ..results.groups import GroupFits
from .fitting import fit
from .groups import fit_groups
from .model import Model
from .tables import read_table

__all__ = ["Fit", "GroupFits", "Model", "compare", "fit", "fit_groups", "read_table"]
