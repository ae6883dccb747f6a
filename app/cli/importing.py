"""threadlift import."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from app.cli.terminal import AsJson, print_json, progress_bars, say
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
    source: Annotated[
        str,
        Argument(
            help="An export (CSV, TSV, JSON, JSON Lines, Parquet or xlsx), a Stack Exchange or Reddit dump, "
            "a Discourse site's address, or a forum's database URL."
        ),
    ],
    public: Annotated[
        bool, Option("--public", help="Let everyone read the source's forums, unless already declared.")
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
    preset: Annotated[
        Literal["discourse", "phpbb", "flarum"] | None, Option(help="The software whose database it is.")
    ] = None,
    query: Annotated[str | None, Option(help="For any other database: a SELECT with a row for each post.")] = None,
    prefix: Annotated[str | None, Option(help="The preset's table prefix.", show_default="detected")] = None,
    site_url: Annotated[str | None, Option(help="The forum's address, for a preset's links to threads.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Report what would happen, and store nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load posts. Safe to repeat, and to interrupt."""
    from app.ingest.post_file import Reading
    from app.jobs.importing import Import
    from app.settings import load_settings

    reading = Reading(split_maps(maps), timezone, date_format, encoding)
    bots = [check_id("--bot", bot) for bot in bots or []]
    with progress_bars() as progress:
        report = Import(source, reading, public, bots, preset, query, prefix, site_url, dry_run).run(
            load_settings(), progress
        )
    notes = [
        *report.describe_span(),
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
                "columns": report.columns,
                "notes": notes,
                "dry_run": dry_run,
            }
        )
        return
    verb = "Would import" if dry_run else "Imported"
    say(f"{verb} {report.accepted:,} posts; {report.duplicates:,} duplicates; {len(report.rejected):,} rejected.")
    print_rejections(report.rejected, report.unit)
    if renamed := [f"{name} from {column!r}" for name, column in report.columns.items() if name != column]:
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
