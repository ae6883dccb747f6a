"""What the commands share: results on stdout, progress on stderr, and the database."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from app.errors import UserError
from app.progress import Progress

if TYPE_CHECKING:
    from pydantic import BaseModel

    from app.store.database import Database

Model = TypeVar("Model", bound="BaseModel")
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
ChartFile = Annotated[Path | None, typer.Option(help="Also draw a chart, into a .png, .svg or .pdf file.")]


def optional(text: str, default: object = None) -> Any:
    """An option whose default is applied later, where requests over HTTP get theirs."""
    return typer.Option(help=text, show_default=default is not None and str(default))


def open_database() -> "Database":
    from app.settings import load_settings
    from app.store.database import Database

    return Database(load_settings().database_url)


def choose(option: str, given: list[str] | None, choices: Sequence[str]) -> list[str]:
    """The values of a repeatable option, or all the choices if it was left out."""
    for name in given or []:
        if name not in choices:
            raise UserError(f"{option}: {name!r} is not one of {', '.join(choices)}.")
    return list(dict.fromkeys(given or choices))


def validated(model: type[Model], options: dict[str, Any]) -> Model:
    """The options that were given, checked as they are over HTTP."""
    from pydantic import ValidationError

    try:
        return model.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        option = f"--{str(fault['loc'][0]).replace('_', '-')}: " if fault["loc"] else ""
        raise UserError(f"{option}{fault['msg'].removeprefix('Value error, ')}.") from error


def printable(text: object) -> str:
    """Users' text can't move the cursor or recolour the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text))


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on a terminal, and nothing in a pipe or a log."""
    import rich.progress
    from rich.console import Console

    with rich.progress.Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bars:
        stages: dict[str, rich.progress.TaskID] = {}

        def show(stage: str, done: float) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=None)
            bars.update(stages[stage], completed=done, total=1 if done else None)

        yield show
