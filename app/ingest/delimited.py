"""Read CSV with any separator, and any grid of cells that has a header somewhere near its top."""

import csv
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice
from operator import itemgetter

import polars as pl

from app.ingest.columns import Layout
from app.ingest.table import Table, rejections

HEADER_SEARCH_ROWS = 50
HEADER_SEARCH_BYTES = 2**20
USUAL_SEPARATORS = ",\t;|"
PIECE = 2**22  # Bytes that are checked at a time, since a check takes five times their memory.
CHUNK = 500  # Small enough to be freed before the garbage collector looks at it.
LINE_END = re.compile(r"\r\n|\r|\n")

Chunk = tuple[Sequence[int], list[list[str]]]
"""Some rows, after the line on which each begins."""

csv.field_size_limit(min(sys.maxsize, 2**31 - 1))


def read_delimited(text: bytes, layout: Layout) -> Table:
    top = text[:HEADER_SEARCH_BYTES].splitlines(keepends=True)[:HEADER_SEARCH_ROWS]
    separator, header = _find_header([line[:10_000].decode(errors="ignore") for line in top], layout)
    names = _split(top[header].decode(errors="ignore"), separator)
    body = text[sum(map(len, top[: header + 1])) :]
    # Most TSV has no quoting at all, so a title may well begin with a quotation mark.
    for quote in ['"', None] if separator == "\t" else ['"']:
        if _is_regular(body, separator, quote, len(names)):
            return _read_regular(body, separator, quote, names, header + 2, layout)
    broken: list[tuple[int, str]] = []
    used = layout.locate(names).values()

    def swallows_rows(cells: list[str]) -> bool:
        """Two stray quotes make one cell of the rows between them. Only a post's body could rightly look so."""
        later_lines = (LINE_END.split(cells[at])[1:] for at in used if at < len(cells))
        return any(line.count(separator) >= len(names) - 1 for lines in later_lines for line in lines)

    table = read_grid(
        names, _parse(text.splitlines(keepends=True), header + 1, separator, swallows_rows, broken), layout
    )
    table.rejected = pl.concat([table.rejected, rejections(broken)])
    return table


def read_grid(header: Sequence[str], chunks: Iterable[Chunk], layout: Layout) -> Table:
    positions = layout.locate(header)
    numbers: list[int] = []
    columns: dict[str, list[str]] = {name: [] for name in positions}
    too_wide: list[tuple[int, str]] = []
    for chunk in chunks:
        is_even = set(map(len, chunk[1])) == {len(header)}
        chunk_numbers, rows = chunk if is_even else _even_out(chunk, len(header), too_wide)
        numbers += chunk_numbers
        for name, position in positions.items():
            columns[name] += map(itemgetter(position), rows)
    frame = pl.DataFrame({"row": numbers, **columns}, {"row": pl.Int64, **dict.fromkeys(columns, pl.String)})
    return Table(frame, {name: header[position] for name, position in positions.items()}, rejections(too_wide))


def _find_header(lines: list[str], layout: Layout) -> tuple[str, int]:
    """The separator and the line under which the most fields have a column."""

    def fit(choice: tuple[str, int]) -> tuple[int, int]:
        return layout.fit(_split(lines[choice[1]], choice[0]))

    marks = sorted({mark for line in lines for mark in line if not mark.isalnum()} - set('"\r\n\0'))
    choices = [
        (mark, number) for number, line in enumerate(lines) for mark in chain(USUAL_SEPARATORS, marks) if mark in line
    ]
    best = max(choices, key=fit, default=(",", 0))
    if fit(best)[1]:
        return best
    # No name is known, so the error should list the likeliest header: the first line with the most cells.
    usual = (choice for choice in choices if choice[0] in USUAL_SEPARATORS)
    return max(usual, key=lambda choice: len(_split(lines[choice[1]], choice[0])), default=(",", 0))


def _split(line: str, separator: str) -> list[str]:
    return [
        name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])
    ]


def _is_regular(body: bytes, separator: str, quote: str | None, width: int) -> bool:
    """Whether every line is one well-formed row. Polars reads those ten times as fast, but no others safely."""
    cell = rf'(?:[^"\r\n{separator}]*|"(?:[^"\r\n]|"")*")' if quote else rf"[^\r\n{separator}]*"
    row = rf"{cell}(?:[{separator}]{cell}){{{width - 1}}}"
    is_usual = b"\n" in body and width <= 100 and separator in USUAL_SEPARATORS
    stream = io.BytesIO(body)
    pieces = (pl.Series([piece]).cast(pl.String) for piece in iter(lambda: stream.read(PIECE) + stream.readline(), b""))
    return is_usual and all(piece.str.contains(rf"^(?:{row}\r?\n)*(?:{row})?$").item() for piece in pieces)


def _read_regular(
    body: bytes, separator: str, quote: str | None, header: list[str], first_line: int, layout: Layout
) -> Table:
    positions = layout.locate(header)
    cells = pl.scan_csv(body, has_header=False, separator=separator, quote_char=quote, infer_schema=False)
    fields = (pl.nth(position).alias(name) for name, position in positions.items())
    rows = cells.select(*fields).with_columns(row=pl.int_range(pl.len()) + first_line).collect()
    return Table(rows, {name: header[position] for name, position in positions.items()})


def _parse(
    lines: list[bytes],
    done: int,
    separator: str,
    swallows_rows: Callable[[list[str]], bool],
    broken: list[tuple[int, str]],
) -> Iterator[Chunk]:
    """The rows after the first `done` lines. A broken quote costs one line, and not those after it."""
    while done < len(lines):
        remaining = map(bytes.decode, map(lines.__getitem__, range(done, len(lines))))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=separator != " ", strict=True)
        rows: list[list[str]] = []
        is_broken = False
        try:
            rows.extend(islice(reader, CHUNK))
        except csv.Error:
            is_broken = True
        if reader.line_num == len(rows):
            starts: Sequence[int] = range(done + 1, done + len(rows) + 2)
        else:
            if (stray := next((at for at, cells in enumerate(rows) if swallows_rows(cells)), None)) is not None:
                rows, is_broken = rows[:stray], True
            heights = (1 + len(LINE_END.findall(",".join(cells))) for cells in rows)
            starts = list(accumulate(heights, initial=done + 1))
        yield starts[:-1], rows
        if is_broken:
            broken.append((starts[-1], "quotes: a quoted cell is not closed, or text follows its closing quote"))
        done = starts[-1] if is_broken else starts[-1] - 1


def _even_out(chunk: Chunk, width: int, too_wide: list[tuple[int, str]]) -> Chunk:
    """Empty cells at the end of a row may be left out, or added."""
    numbers, rows = [], []
    for number, cells in zip(*chunk, strict=True):
        if any(cell.strip() for cell in cells[width:]):
            too_wide.append((number, f"cells: {len(cells)} where the header has {width}; a quote may be missing"))
        else:
            numbers.append(number)
            rows.append((cells + [""] * width)[:width])
    return numbers, rows
