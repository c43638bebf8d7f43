"""Find the header among the first rows of a file, led by the names that the formula uses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from ..errors import DataError
from .cells import SHEET_ERROR, is_missing, is_number

Row = tuple[int, list[str]]  # the line it starts on, and its cells without their padding

SEARCHED_ROWS = 1000
_MOST_UNITS_ROWS = 2
_SAMPLED_ROWS = 10
is_comment = re.compile(rf"(?!{SHEET_ERROR}$)#|```").match
# A digit that starts a word is a measurement ('<0.5', 'ca. 3'), except in units such as '1/s'.
_has_value = re.compile(r"(?!\W?(1 ?/|10\^))(.*[\s<>≤≥~=$€£(])?[-+−]?[.,]?\d").match
_is_prose = re.compile(r"[^\W\d_]{2}\W+[^\W\d_]{2}").search
_opens_footnote = re.compile(r"(?i)(data |foot)?(source|note)s? ?:").match


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]  # empty where a column has none
    separator: str  # empty in a workbook
    commented: bool
    body: int  # the first line after the header and its units
    found: dict[str, str]  # the formula's names that it holds, and how it spells them
    has_response: bool
    numeric: int  # how many of its names stand right above numbers, in rows of its own width
    starts_with_words: bool  # whether the first column does

    @property
    def strength(self) -> tuple[bool, bool, int]:
        """How surely this is the table that the formula means."""
        heads_table = self.numeric > 0 and (bool(self.found) or len(self.names) > 1)
        return heads_table, self.has_response, len(self.found)

    def rivals(self, best: "Header") -> bool:
        """Whether the formula could mean this table as well as the best one."""
        return self.strength == best.strength or (
            self.strength[:2] == best.strength[:2] and len(self.found) > 1
        )


def tidy(name: str) -> str:
    return normalize("NFC", " ".join(name.split()))


def spellings(names: Sequence[str], header: Sequence[str]) -> dict[str, str]:
    """The header's spelling of each name it holds. Case is ignored where that has one reading."""
    cells = set(header)
    found = {name: tidy(name) for name in names if tidy(name) in cells}
    free: dict[str, list[str]] = {}
    for cell in cells - set(found.values()):
        free.setdefault(cell.casefold(), []).append(cell)
    loose = {
        n: tidy(n).casefold() for n in names if n not in found and (len(n) > 2 or n == names[0])
    }
    for name, folded in loose.items():
        if len(free.get(folded, ())) == 1 and list(loose.values()).count(folded) == 1:
            found[name] = free[folded][0]
    return found


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def lines_up(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a row and the header differ in nothing but trailing separators."""
    return len(cells) >= filled_width(names) and filled_width(cells) <= len(names)


def is_footnote(cells: Sequence[str], header: Header) -> bool:
    """Whether a row at the table's end is blank, or is prose that cannot be a measurement."""
    filled = [cell for cell in cells if cell]
    if not filled or _opens_footnote(" ".join(filled)):
        return True
    if any(map(is_number, filled)) or not _is_prose(" ".join(filled)):
        return False
    if not lines_up(cells, header.names):
        return not any(map(_has_value, filled[1:]))
    # Below names, lone words may be one more name, whose values are missing.
    return filled_width(cells) == 1 < len(header.names) and not header.starts_with_words


def with_row_names(rows: list[Row], text: str, separator: str) -> list[Row]:
    """R's write.table starts each row with a quoted name, for which the header has no cell."""
    quoted = '"[^"\n]*"'
    gap = re.escape(separator)
    # Between commas, a cell too many may be half of 1,5.
    if separator == "," or not re.match(f"{quoted}({gap}{quoted})*\n{quoted}{gap}", text):
        return rows
    (line, names), *body = rows
    filled = [cells for _, cells in body if cells]
    if {len(cells) for cells in filled} != {len(names) + 1} or not any(c[-1] for c in filled):
        return rows
    distinct = len({cells[0] for cells in filled}) == len(filled)
    return [(line, ["", *names]), *body] if distinct else rows


def find_header(readings: dict[str, list[Row]], names: Sequence[str]) -> Header | None:
    """The best header, given the first rows as split by each separator, likeliest first."""
    headers = list(_candidates(readings, names, by_name=True))
    if not any(header.numeric for header in headers):
        headers += _candidates(readings, names, by_name=False)
    best = max(headers, key=_rank, default=None)
    if best is None:
        return None
    plausible = len(best.names) > 1 and best.separator != " " and _holds_only_words(best.names)
    if not (best.found or best.numeric or plausible):
        return None
    unit = "line" if best.separator else "row"
    for other in headers:
        above = other.separator == best.separator and other.numeric and other.body < best.line
        if above and (other.rivals(best) if best.found else other.names == best.names):
            raise DataError(
                f"{unit} {other.line} and {unit} {best.line} both head a table; keep only one, "
                "or join them under one header with a column that tells them apart"
            )
    return best


def _rank(header: Header) -> tuple[int, ...]:
    names = set(header.names) - {"", "|"}
    return (
        *header.strength,
        header.numeric,
        not header.commented,
        len(names) if header.numeric else not any(map(is_number, names)),
        # Of comments, the last is the header; of plain rows, the first, and the next holds units.
        header.line if header.commented else -header.line,
        len(names) > 1,
    )


def _candidates(
    readings: dict[str, list[Row]], names: Sequence[str], by_name: bool
) -> Iterator[Header]:
    wanted = {tidy(name).casefold() for name in names}
    for separator, rows in readings.items():
        for index, (line, cells) in enumerate(rows):
            if not any(cells):
                continue
            commented = bool(is_comment(cells[0])) and cells[0] not in names
            if commented:
                first = cells[0].lstrip("# \t")
                cells = cells[1:] if separator == " " and not first else [first, *cells[1:]]
            if by_name:
                if wanted.isdisjoint(
                    tidy(cell).casefold() for cell in cells if not is_number(cell)
                ):
                    continue
            elif index and any(rows[index - 1][1]) and any(map(is_number, cells)):
                continue
            cells = [tidy(cell) for cell in cells]
            found = spellings(names, cells)
            start = _skip_units(rows, index + 1, set(found.values()))
            yield Header(
                line=line,
                names=cells,
                separator=separator,
                commented=commented,
                body=rows[start][0] if start < len(rows) else rows[-1][0] + 1,
                found=found,
                has_response=bool(names) and names[0] in found,
                numeric=_count_numeric(cells, rows[start:]),
                starts_with_words=start < len(rows) and _holds_only_words(rows[start][1][:1]),
            )


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or _has_value(cell))


def _is_reading(cell: str) -> bool:
    return bool(is_number(cell) or is_missing(cell))


def _holds_only_words(cells: Sequence[str]) -> bool:
    return any(cells) and all(_is_word(cell) for cell in cells if cell)


def _skip_units(rows: list[Row], start: int, found: set[str]) -> int:
    """Where the data begin: past rows of units, if numbers follow them."""
    units = 0
    for index in range(start, len(rows)):
        cells = rows[index][1]
        if not any(cells):
            if not (units or found):
                break  # words after a gap are more likely the header, and this row a title
        elif not _holds_only_words(cells):
            return index if any(map(_has_value, cells)) else start
        elif units == _MOST_UNITS_ROWS or (found and found <= set(cells)):
            break  # the same names again mean that the row above was a title
        else:
            units += 1
    return start


def _count_numeric(names: list[str], rows: list[Row]) -> int:
    numeric: set[int] = set()
    sampled = 0
    for _, cells in rows:
        if not any(cells) or is_comment(cells[0]):
            continue
        if sampled == _SAMPLED_ROWS or _holds_only_words(cells):
            break
        sampled += 1
        if len(names) == 1 and (re.search(r"^\W*\d|[,;]\S", names[0]) or not _is_reading(cells[0])):
            return 0  # likely whole lines, split by the wrong separator
        if lines_up(cells, names):
            numeric.update(i for i, cell in enumerate(cells[: len(names)]) if is_number(cell))
    return sum(not _is_reading(names[i]) for i in numeric)
