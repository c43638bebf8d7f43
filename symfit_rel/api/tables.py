"""`read_table`: the command line's file reader, for library users."""

import os
from typing import TYPE_CHECKING, BinaryIO

from ..formula import formula_names

if TYPE_CHECKING:
    from ..data.table import Table


def read_table(
    source: str | os.PathLike[str] | BinaryIO,
    formula: str | None = None,
    *,
    sheet: str | int | None = None,
) -> "Table":
    """The columns of a CSV, TSV, text, xlsx or Parquet file. A formula helps to find the header."""
    from ..data.files import read_file

    return read_file(source, names=formula_names(formula) if formula else (), sheet=sheet)
