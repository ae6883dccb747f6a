"""threadlift doctor, backup, restore and compile."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from app.cli.terminal import AsJson, open_database, print_json, progress_bars, say


def doctor(
    token: Annotated[str | None, Option(help="Also check a member's token that your forum has signed.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check the set-up, and say what to fix. Fails if it finds a problem."""
    from app.service.doctor import examine
    from app.settings import load_settings

    with open_database() as database:
        findings = examine(database, load_settings(), token)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for finding in findings:
            say(f"{finding.level:<8} {finding.message}")
    if any(finding.level == "problem" for finding in findings):
        raise Exit(1)


def backup(file: Annotated[Path, Argument(help="A file that doesn't exist yet.")], as_json: AsJson = False) -> None:
    """Copy the whole site into one file, while it goes on running."""
    from app.settings import load_settings
    from app.store.copying import back_up

    with progress_bars() as progress:
        source, posts = back_up(load_settings().database_url, file, progress)
    if as_json:
        return print_json({"file": str(file), "source": source, "posts": posts})
    return say(f"Wrote {file}, with the {posts:,} posts of {source}.")


def restore(
    file: Annotated[Path, Argument(help="A backup, or a SQLite database of Threadlift's.")], as_json: AsJson = False
) -> None:
    """Fill an empty database, SQLite or Postgres, from a backup."""
    from app.store import copying
    from app.store.stats import read_stats

    with open_database() as database:
        with progress_bars() as progress:
            copying.restore(database, file, progress)
        with database.read() as connection:
            stats = read_stats(connection)
    return print_json(stats) if as_json else say(f"Restored {stats['posts']:,} posts by {stats['users']:,} members.")


def compile_() -> None:
    """Compile the numeric kernels now, as an image's build does. Otherwise each is compiled on its first use."""
    from app.service.compiling import compile_kernels

    with progress_bars() as progress:
        compile_kernels(progress)
