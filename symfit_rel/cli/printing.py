"""Text, CSV and JSON on standard output, and notes on standard error."""

import csv
import io
import json
import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from ..arrays import Array
from ..data.cells import is_number
from .wording import reworded


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """A list that, on leaving, holds the text of what would have been warnings."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        yield notes
    notes += [str(warning.message) for warning in caught]


def print_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(map(reworded, notes)):
        click.echo(f"note: {note}", err=True)


def print_text(text: str) -> None:
    print(text, flush=True)


def print_data(text: str) -> None:
    """For other programs, which get UTF-8 whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    print(text, end="" if text.endswith("\n") else "\n", flush=True)


def print_csv(columns: Mapping[str, Array]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in _rows(columns))
    print_data(text.getvalue())


def print_records(columns: Mapping[str, Array]) -> None:
    records = [dict(zip(columns, map(_finite, row))) for row in _rows(columns)]
    print_data(json.dumps(records, indent=2, ensure_ascii=False))


def _rows(columns: Mapping[str, Array]) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns.values()))


def _finite(cell: Any) -> Any:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _inert(cell: Any) -> Any:
    """A cell that no spreadsheet will run as a formula. What is missing is left empty."""
    if not isinstance(cell, str):
        return None if cell != cell else cell
    cell = cell.replace("\r", "\n")  # which the writer would leave unquoted
    runs = cell.lstrip().startswith(("=", "+", "-", "@")) and len(cell) > 1 and not is_number(cell)
    return f"'{cell}" if runs else cell
