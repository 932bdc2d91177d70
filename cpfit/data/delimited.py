"""CSV and its relatives, with the line on which each row starts."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cpfit.data.grid import ROWS_SEARCHED, find_header, from_columns, from_rows
from cpfit.data.messages import Faults, counted, shown
from cpfit.data.sheet import Origin, Sheet
from cpfit.data.text import MAX_BYTES
from cpfit.data.writing import ESCAPED
from cpfit.errors import DataError

SEPARATORS = [",", ";", "\t", "|", " "]
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def read_delimited(text: str, name: str, expected: Collection[str], notes: list[str]) -> Sheet:
    import clevercsv  # A tenth of a second, which commands that read no CSV are spared.

    sample = "".join(islice(_lines(text), ROWS_SEARCHED))[:20_000].replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","

    records = _records(text, separator, name)
    top = list(islice(records, ROWS_SEARCHED))
    position = find_header([cells for _, _, cells in top], expected)
    first_line, last_line, headers = top[position]
    if position:
        notes.append(f"{name}: the header is on line {first_line}; what is above it is not read.")

    # Spaces before quotes, or as separators, are beyond the fast parser.
    plain = separator != " " and f'{separator} "' not in sample
    columns = _one_row_a_line(text, separator, last_line, len(headers)) if plain else None
    if columns:
        lines = np.arange(last_line + 1, last_line + 1 + len(columns[0]))
        sheet = from_columns(Origin(name), headers, columns, lines)
    else:
        sheet = _any_rows(name, headers, [*top[position + 1 :], *records], notes)
    return _unescaped(sheet) if "'" in text else sheet


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _records(text: str, separator: str, name: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, last line and cells."""
    csv.field_size_limit(MAX_BYTES)  # jsPsych saves whole web pages in a cell.
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, reader.line_num, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{name}, line {line}: a quotation mark opens a cell and is not closed at its end. "
            "Remove or close it, or save the table again as CSV."
        ) from error


def _one_row_a_line(
    text: str, separator: str, skipped_lines: int, width: int
) -> list[pa.ChunkedArray] | None:
    """The columns, quickly, if every line is one whole row. Then line numbers come for free."""
    start = len("".join(islice(_lines(text), skipped_lines)).encode())
    # In Arrow's own memory: its threads abort the process if they free Python's as it exits.
    content = pa.array([text], pa.large_string()).buffers()[2][start:]
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            content,
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values='"' in text, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if '"' in text:
        line_ends = np.count_nonzero(np.frombuffer(content, np.uint8)[:-1] == ord("\n"))
        if len(table) != line_ends + 1:
            return None
    return table.columns


def _any_rows(
    name: str, headers: list[str], records: list[tuple[int, int, list[str]]], notes: list[str]
) -> Sheet:
    faults, short = Faults(), []
    for line, _, cells in records:
        if len(cells) > len(headers) and "".join(cells[len(headers) :]).strip():
            faults.add(
                f"{name}, line {line}: there are {len(cells)} cells under {len(headers)} headers, "
                f"ending in {shown(cells[-1], quote=True)}. Put quotes around any cell that holds "
                "the separator (such as a decimal comma), or add the missing header."
            )
        elif len(cells) < len(headers) and headers[len(cells)].strip() and "".join(cells).strip():
            short.append(line)
    faults.stop_if_any()
    if short:
        notes.append(
            f"{name}: fewer cells than headers in {counted(len(short), 'row')}, first on line "
            f"{short[0]}. The last columns are taken to be blank there."
        )
    rows, lines = [cells for _, _, cells in records], [line for line, _, _ in records]
    return from_rows(Origin(name), headers, rows, lines)


def _unescaped(sheet: Sheet) -> Sheet:
    """Without the apostrophes with which `write_csv` keeps text from running as a formula."""
    text = {
        re.sub(ESCAPED, r"\1", header): pc.replace_substring_regex(column, ESCAPED, r"\1")
        for header, column in sheet.text.items()
    }
    return replace(sheet, text=text)
