"""Read the formats whose cells have types, as text: JSON, JSON Lines, Parquet and workbooks."""

import io
from datetime import date, time
from itertools import chain
from typing import Any

import polars as pl
import pydantic_core
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from app.errors import UserError
from app.ingest.columns import Layout, simplify
from app.ingest.delimited import HEADER_SEARCH_ROWS, read_grid
from app.ingest.table import Table, rejections

EXACT_FLOATS = 10**15


def as_text(value: object) -> str:
    if value is None or value != value:  # NaN is a missing value.
        return ""
    if isinstance(value, float) and value.is_integer():
        # A longer number has lost digits, and the exponent lets the check on ids see that.
        return str(int(value)) if abs(value) < EXACT_FLOATS else f"{value:.15E}"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | dict):
        return pydantic_core.to_json(value).decode()
    return str(value)


def read_json(text: bytes, layout: Layout) -> Table:
    try:
        document = pydantic_core.from_json(text)
    except ValueError as error:
        return _read_json_lines(text, layout, error)
    if isinstance(document, dict):
        document = _unwrap(document, layout)
    table = _read_records(list(enumerate(document, 1)), layout)
    table.unit = "item"
    return table


def read_parquet(data: bytes, layout: Layout) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        nested = [name for name, dtype in scan.collect_schema().items() if isinstance(dtype, pl.Struct)]
        scan = scan.unnest(nested, separator=".") if nested else scan
        names = scan.collect_schema().names()
        columns = {name: names[position] for name, position in layout.locate(names).items()}
        frame = scan.select(pl.nth(names.index(column)) for column in set(columns.values())).collect()
        rows = pl.DataFrame({name: typed_column(frame[column]) for name, column in columns.items()})
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise UserError(
            f"The Parquet file is cut short, or a column is not text, a number or a time: {cause}."
        ) from error
    return Table(rows.with_columns(row=pl.int_range(1, pl.len() + 1)), columns, unit="row")


def read_workbook(data: bytes, layout: Layout) -> Table:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: _cells(workbook.get_sheet_by_name(name, load_merged_cells=True)) for name in workbook.sheet_names
        }
    except CalamineError as error:
        raise UserError(f"The workbook can't be opened ({error}). Save it again as xlsx, with no password.") from error
    fits = {
        (name, number): layout.fit([as_text(cell) for cell in cells])
        for name, grid in sheets.items()
        for number, cells in enumerate(grid[:HEADER_SEARCH_ROWS])
        if any(cells)
    }
    if not fits:
        raise UserError("The workbook is empty.")
    usable = list(dict.fromkeys(name for (name, _), fit in fits.items() if fit[0] == len(layout.required)))
    if len(usable) > 1:
        raise UserError(f"The sheets {usable[0]!r} and {usable[1]!r} both have the columns. Save each as its own file.")
    name, header = max(fits, key=fits.__getitem__)
    rows = [[as_text(cell) for cell in cells] for cells in sheets[name][header:]]
    table = read_grid(rows[0], [(range(header + 2, header + len(rows) + 1), rows[1:])], layout)
    table.unit = "row"
    return table


def _cells(sheet: CalamineSheet) -> list[list[Any]]:
    """A merged cell's value holds for each row that it covers."""
    grid = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in grid[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = grid[top][column]
    return grid


def _unwrap(document: dict[str, Any], layout: Layout) -> list[Any]:
    """The rows of a wrapper such as {"posts": [...]}, or else the one row that the document is."""
    lists = {name: value for name, value in document.items() if _holds_records(value)}
    fitting = [name for name in lists if layout.fit(list(_flatten(lists[name][0])))[0] == len(layout.required)]
    if len(fitting) > 1 and "posts" not in fitting:
        raise UserError(f"The lists {fitting[0]!r} and {fitting[1]!r} both have the fields. Save each as its own file.")
    choices = [lists["posts"]] if "posts" in fitting else [*lists.values(), [document]]
    rows: list[Any] = max(choices, key=lambda records: layout.fit(list(_flatten(records[0]))))
    return rows


def _holds_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _read_json_lines(text: bytes, layout: Layout, whole_error: ValueError) -> Table:
    records, broken = [], []
    lines = [] if text.lstrip().startswith(b"[") else text.splitlines()
    for number, line in enumerate(lines, 1):
        try:
            records.append((number, pydantic_core.from_json(line.rstrip(b", "))))
        except ValueError as error:
            if line.strip():
                broken.append((number, f"JSON: {str(error).replace('line 1 ', '')}"))
    # Most of a broken document's lines are no records, though some may look like one.
    if sum(isinstance(record, dict) for _, record in records) < max(len(broken), 1) or text.lstrip().startswith(
        (b"{\n", b"{\r")
    ):
        raise UserError(f"The file is not valid JSON: {whole_error}. Mend it there, or export it again.")
    table = _read_records(records, layout)
    table.rejected = pl.concat([table.rejected, rejections(broken)])
    return table


def _read_records(numbered: list[tuple[int, Any]], layout: Layout) -> Table:
    strays = [(number, "JSON: not an object") for number, record in numbered if not isinstance(record, dict)]
    numbers = [number for number, record in numbered if isinstance(record, dict)]
    records = [_flatten(record) for _, record in numbered if isinstance(record, dict)]
    if not records:
        raise UserError("The file holds no JSON objects. It should have one for each row.")
    spellings: dict[str, list[str]] = {}
    for key in dict.fromkeys(chain.from_iterable(records)):
        spellings.setdefault(simplify(key), []).append(key)
    for key in (key for name in ("posts", "replies", "comments") for key in spellings.get(name, ())):
        if any(_holds_records(record.get(key)) for record in records):
            raise UserError(f"The file nests further rows under {key!r}. Export them as one flat list.")
    names = [keys[0] for keys in spellings.values()]
    columns = {name: names[position] for name, position in layout.locate(names).items()}

    def cells(column: str) -> pl.Expr:
        return pl.coalesce(text_column([record.get(key) for record in records]) for key in spellings[simplify(column)])

    rows = pl.select(pl.Series("row", numbers), *(cells(column).alias(name) for name, column in columns.items()))
    return Table(rows, columns, rejections(strays))


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    """{"author": {"id": 7}} has the column `author.id`."""
    if dict not in map(type, record.values()):
        return record
    flat = {}
    for key, value in record.items():
        flat.update(
            {f"{key}.{inner}": cell for inner, cell in value.items()} if isinstance(value, dict) else {key: value}
        )
    return flat


def text_column(values: list[Any]) -> pl.Series:
    return pl.Series(
        [value if value is None or type(value) is str else as_text(value) for value in values], dtype=pl.String
    )


def typed_column(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if column.dtype.time_zone else ""))
    if column.dtype.is_float() or column.dtype.is_nested():
        return text_column(column.to_list())
    return column.cast(pl.String)
