"""Read and write CSV files as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

MAX_TABLE_BYTES = 50 * 2**20
DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 30
_FORMULA_START = r"\s*[-=+@]"


@dataclass(frozen=True)
class Row:
    """A row's cells by field name, and the number of its last line in the file."""

    line_number: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Header:
    """A header row: each column's normalized heading, and its field, or "" if it has none."""

    line_number: int
    delimiter: str
    headings: tuple[str, ...]
    fields: tuple[str, ...]


def read_table_file(path: Path) -> bytes:
    """Read a file of at most `MAX_TABLE_BYTES`."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // 2**20} MB")
    return path.read_bytes()


def decode_lines(content: bytes, path: Path) -> list[str]:
    """Split UTF-8 text into lines that end with a line feed. `path` is for error messages."""
    try:
        return io.StringIO(content.decode("utf-8-sig"), newline=None).readlines()
    except UnicodeError:
        raise ValueError(
            f'{path} is not UTF-8 text; save it as "CSV UTF-8", or as text with the encoding UTF-8'
        ) from None


def normalize_heading(text: str) -> str:
    """Reduce a column heading to its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", text.casefold())


def clean_cell(text: str) -> str:
    """Remove the padding of a cell, and the escapes that keep it from being a formula."""
    text = re.sub(r'^="(.*)"$', r"\1", text.strip())
    return re.sub(rf"^'(?={_FORMULA_START}|\d+$)", "", text)


def find_header(lines: Sequence[str], field_by_heading: Mapping[str, str]) -> Header | None:
    """Find the row and delimiter that give the most recognized headings.

    Parameters
    ----------
    lines : sequence of str
    field_by_heading : mapping
        The field that each heading stands for. Its keys are results of `normalize_heading`.
    """
    best_header = None
    best_score = (0, 0)
    for line_number, line in enumerate(lines[:_HEADER_SEARCH_LINES], 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter))
            headings = tuple(map(normalize_heading, cells))
            fields = tuple(field_by_heading.get(heading, "") for heading in headings)
            score = (len(set(fields) - {""}), len(fields))
            if score[0] > 0 and score > best_score:
                best_header = Header(line_number, delimiter, headings, fields)
                best_score = score
    return best_header


def parse_rows(path: Path, lines: Sequence[str], header: Header) -> list[Row]:
    """Parse the rows below `header`, without blank ones. `path` is for error messages."""
    reader = csv.reader(
        lines[header.line_number :], delimiter=header.delimiter, skipinitialspace=True
    )
    rows = []
    try:
        for values in reader:
            line_number = header.line_number + reader.line_num
            values = [clean_cell(value) for value in values]
            if any(values[len(header.fields) :]):
                raise ValueError(
                    f"{path}, line {line_number}: {len(values)} cells, but the header has "
                    f"{len(header.fields)}; put quotes around a cell with {header.delimiter!r}"
                )
            cells: dict[str, str] = {}
            for field, value in zip(header.fields, values, strict=False):
                if field:
                    cells.setdefault(field, value)
            if any(cells.values()):
                rows.append(Row(line_number, cells))
    except csv.Error as error:
        raise ValueError(f"{path}, line {header.line_number + reader.line_num}: {error}") from None
    return rows


def parse_form(content: bytes, path: Path, columns: Sequence[str]) -> list[Row]:
    """Parse a table that `mark` wrote and a person filled in. Every row gets all `columns`."""
    lines = decode_lines(content, path)
    if not lines:
        return []
    header = find_header(lines, {column: column for column in columns})
    if not header or not set(columns) <= set(header.fields):
        raise ValueError(f"{path} must keep its header, with the columns {', '.join(columns)}")
    return [
        Row(row.line_number, dict.fromkeys(columns, "") | row.cells)
        for row in parse_rows(path, lines, header)
    ]


def serialize_table(rows: Iterable[Sequence[object]], encoding: str = "utf-8-sig") -> bytes:
    """Format rows as CSV, with an apostrophe before text that a spreadsheet would evaluate.

    The default `encoding` has the byte order mark by which Excel recognizes UTF-8.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_escape_formula, row) for row in rows)
    return buffer.getvalue().encode(encoding, "backslashreplace")


def _escape_formula(value: object) -> object:
    if isinstance(value, str) and re.match(_FORMULA_START, value):
        return f"'{value}"
    return value
