"""threadlift import."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from app.cli.terminal import AsJson, open_database, print_json, progress_bars, say
from app.errors import UserError
from app.ids import check_id

if TYPE_CHECKING:
    import polars as pl

REJECTIONS_SHOWN = 10

Maps = Annotated[list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Name a field's column. Repeatable.")]
DateFormat = Annotated[
    str | None, Option(help="day-first, month-first, spreadsheet, or a pattern such as '%d/%m/%Y %H:%M'.")
]
Encoding = Annotated[str | None, Option(help="The text's encoding, such as utf-8.", show_default="detected")]


def import_(
    source: Annotated[Path, Argument(help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx; plain or compressed.")],
    public: Annotated[
        bool, Option("--public", help="Let everyone read the file's forums, unless already declared.")
    ] = False,
    maps: Maps = None,
    bots: Annotated[
        list[str] | None, Option("--bot", metavar="ID", help="A bot or shared account. Repeatable.")
    ] = None,
    timezone: Annotated[
        str | None, Option(help="The zone of times that have none, such as Europe/Berlin.", show_default="UTC")
    ] = None,
    date_format: DateFormat = None,
    encoding: Encoding = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Report what would happen, and store nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load posts from a file. Safe to repeat, and to interrupt."""
    from app.ingest.loading import import_posts, preview_import
    from app.ingest.post_file import Reading, read_post_file

    chosen = split_maps(maps)
    bots = [check_id("--bot", bot) for bot in bots or []]
    with progress_bars() as progress:
        progress("Reading the file", 0)
        table = read_post_file(source, Reading(chosen, timezone, date_format, encoding))
        progress("Reading the file", 1)
        with open_database() as database:
            if dry_run:
                report = preview_import(database, table, public=public)
            else:
                report = import_posts(database, table, public=public, bots=bots, progress=progress)

    notes = [
        *table.notes,
        *report.notes("`threadlift forums set FORUM --public` or `--group NAME`, or import with --public"),
    ]
    if as_json:
        print_json(
            {
                "accepted": report.accepted,
                "duplicates": report.duplicates,
                "rejected": len(report.rejected),
                "reasons": report.rejected.rename({"row": "line"}).to_dicts(),
                "undeclared_forums": report.undeclared_forums,
                "columns": table.columns,
                "notes": notes,
                "dry_run": dry_run,
            }
        )
        return
    verb = "Would import" if dry_run else "Imported"
    say(f"{verb} {report.accepted:,} posts; {report.duplicates:,} duplicates; {len(report.rejected):,} rejected.")
    print_rejections(report.rejected, table.unit)
    if renamed := [f"{name} from {column!r}" for name, column in table.columns.items() if name != column]:
        say(f"Read {', '.join(renamed)}.")
    for text in notes:
        say(text)


def print_rejections(rejected: "pl.DataFrame", unit: str) -> None:
    for row, reason in rejected.head(REJECTIONS_SHOWN).iter_rows():
        say(f"  {unit} {row}, {reason}")
    if len(rejected) > REJECTIONS_SHOWN:
        say(f"  and {len(rejected) - REJECTIONS_SHOWN:,} more, which --json lists")


def split_maps(pairs: list[str] | None) -> dict[str, str]:
    chosen = {}
    for pair in pairs or []:
        name, equals, column = pair.partition("=")
        if not equals:
            raise UserError(f"--map {pair}: write it as FIELD=COLUMN, such as --map user_id=Sender.")
        chosen[name.strip()] = column.strip()
    return chosen
