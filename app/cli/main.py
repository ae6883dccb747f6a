"""The command's entry point."""

import gc
import io
import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer

from app.cli import access, evaluating, importing, models, operating, pricing, serving, simulating, workers
from app.cli.terminal import note, say
from app.errors import UserError

cli = Typer(
    help="Personal sidebars that bring more people into a forum's discussions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("threadlift"))
        raise Exit


@cli.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


cli.command()(serving.demo)
cli.command("import")(importing.import_)
cli.command()(models.learn)
cli.command()(serving.serve)
cli.command()(workers.worker)
cli.command()(models.sidebar)
cli.command()(evaluating.evaluate)
cli.command()(simulating.simulate)
cli.command()(pricing.tisa)
cli.command()(operating.doctor)
cli.command()(operating.backup)
cli.command()(operating.restore)
cli.command("compile")(operating.compile_)
cli.add_typer(pricing.influencers, name="influencers")
cli.add_typer(models.models, name="models")
cli.add_typer(models.export, name="export")
cli.add_typer(access.keys, name="keys")
cli.add_typer(access.forums, name="forums")


def main() -> None:
    # As an exception, so that SIGTERM cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal may not have every script.
    # The libraries make many objects that live to the end. Collecting them is a large part of a short command.
    gc.set_threshold(50_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status."""
    try:
        cli(arguments, prog_name="threadlift")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        note(f"Error: {_explain(error)}")
    return 1


def _explain(error: Exception) -> str:
    from sqlalchemy.exc import DBAPIError

    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, DBAPIError):
        cause = " ".join(str(error.orig).split())
        return f"The database failed: {cause}. Check THREADLIFT_DATABASE_URL, and that it is running and has room."
    if isinstance(error, OSError) and error.filename:
        return f"Can't use {error.filename}: {error.strerror}."
    raise error
