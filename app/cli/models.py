"""threadlift learn, models, sidebar and export."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from app import limits
from app.cli.terminal import AsJson, note, open_database, print_json, print_table, progress_bars, say
from app.errors import UserError
from app.sidebar.algorithms import Algorithm

export = Typer(help="Write data to stdout.", no_args_is_help=True)
models = Typer(help="List the models, and go back to an earlier one.", no_args_is_help=True)


def learn(
    forum: Annotated[str | None, Option(help="Learn from this forum alone.")] = None,
    since: Annotated[str | None, Option(help="Learn from this ISO date or time on.")] = None,
    until: Annotated[str | None, Option(help="Learn from posts before this ISO date or time.")] = None,
    graph: Annotated[
        Path | None, Option(help="Take the weights from a file in the format of `export influence`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn who influences whom, and activate the model."""
    from app.jobs import learn as job
    from app.settings import load_settings

    if graph and (forum or since or until):
        raise UserError("--graph gives the weights, so it can't be combined with --forum, --since or --until.")
    start, end = _moment("--since", since), _moment("--until", until)
    with open_database() as database, progress_bars() as progress:
        if graph:
            result = job.load_graph(database, graph, progress)
        else:
            days = load_settings().window_days
            result = job.learn(database, forum=forum, since=start, until=end, window_days=days, progress=progress)
    if as_json:
        return print_json(result)
    origin = graph or f"{result['posts']:,} posts, {result['since'][:10]} to {result['until'][:10]}"
    size = f"{result['edges']:,} edges and {result['members']:,} members"
    return say(f"Model {result['model_version']} is active: {size}, from {origin}.")


@models.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List the models that are kept, newest first."""
    from app.store import models as store

    with open_database() as database, database.read() as connection:
        listed = store.list_models(connection)
    if as_json:
        return print_json(listed)
    states = ("pinned" if row["pinned"] else "active" if row["active"] else "" for row in listed)
    return print_table(
        ["Version", "Created", "Source", "Edges", "Members", "State"],
        [
            [row["version"], row["created_at"], row["source"], f"{row['edges']:,}", f"{row['members']:,}", state]
            for row, state in zip(listed, states, strict=True)
        ],
    )


@models.command("activate")
def activate_model(version: Annotated[int, Argument(help="From `models list`.")], as_json: AsJson = False) -> None:
    """Go back to an earlier model. Scheduled relearning leaves it in place, until you run `learn`."""
    from app.store import models as store

    with open_database() as database, database.write() as write:
        store.activate_model(write, version)
        model = store.find_model(write.connection)
    return print_json(model) if as_json else say(f"Model {version} is active, and stays so until you relearn.")


def sidebar(
    user: Annotated[str, Argument(help="The member's id.")],
    size: Annotated[int, Option(min=1, max=limits.SIDEBAR_SIZE, help="How many threads.")] = 5,
    algorithm: Annotated[Algorithm | None, Option(help="The site's default if left out.")] = None,
    forums: Annotated[list[str] | None, Option("--forum", help="Only this forum. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, Option(help="A thread to leave out. Repeatable.")] = None,
    groups: Annotated[list[str] | None, Option("--group", help="One of the member's groups. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a member's sidebar with its reasons."""
    import secrets

    import numpy as np

    from app.settings import load_settings
    from app.sidebar.compose import describe, rank
    from app.sidebar.eligibility import find_viewer
    from app.store.replica import Replica

    with open_database() as database:
        replica = Replica.load(database)
    state, algorithm_asked = replica.state, replica.assign(user, algorithm)[0]
    viewer = find_viewer(state, user, groups or [], forums or [], exclude or [])
    ranking = rank(state, viewer, algorithm_asked, size, np.random.default_rng())
    result = describe(state, user, secrets.token_hex(16), ranking, load_settings().thread_url)
    if as_json:
        return print_json(result)
    say(f"Sidebar of {user}, by {ranking.algorithm}")
    if not viewer.member:
        note(f"No member has the id {user!r}, so this is a newcomer's list.")
    elif ranking.is_fallback:
        note(f"{algorithm_asked} has nothing to go on: the member has no recent joins, or has opted out.")
    if state.model.version is None:
        note("There is no model yet. `threadlift learn` makes one.")
    for unknown in set(forums or []) - set(state.forum_keys):
        note(f"There is no forum {unknown!r}.")
    if not ranking.picks and ranking.algorithm != "none":
        return note("No thread is open to this member. `threadlift forums list` shows who may read each forum.")
    return print_table(
        ["Thread", "Title", "Forum", "Score", "Reason"],
        [
            [row["thread_id"], row["title"], row["forum"], f"{row['score']:.4g}", row["reason"]]
            for row in result["threads"]
        ],
    )


@export.command()
def influence(
    form: Annotated[Literal["csv", "graphml"], Option("--format", help="The file's format.")] = "csv",
) -> None:
    """The active model's influence graph."""
    from app.ingest import graph_file
    from app.store.models import find_model, read_named_edges

    with open_database() as database, database.read() as connection:
        edges = read_named_edges(connection, find_model(connection)["version"])
    write = graph_file.write_csv if form == "csv" else graph_file.write_graphml
    write(edges, sys.stdout.buffer)


def _moment(option: str, text: str | None) -> int | None:
    from datetime import datetime

    from app.clock import to_micros

    try:
        return None if text is None else to_micros(datetime.fromisoformat(text))
    except ValueError as error:
        raise UserError(f"{option}: {text!r} is not an ISO date or time, such as 2024-03-31.") from error
