"""threadlift keys and forums."""

from typing import Annotated

from typer import Argument, Option, Typer

from app.cli.terminal import AsJson, note, open_database, print_json, print_table, say
from app.errors import UserError
from app.ids import check_id
from app.roles import Role

keys = Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
forums = Typer(help="Show and set who may read each forum.", no_args_is_help=True)


@keys.command("create")
def create_key(
    role: Annotated[Role, Option(help="What the key may do. An admin key can do everything.")],
    name: Annotated[str | None, Option(help="A reminder of who holds it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new key. It is shown only this once."""
    from app.store import keys as store

    with open_database() as database, database.write() as write:
        key = store.create_key(write, role, name and check_id("--name", name))
    if as_json:
        print_json({"id": store.key_id(key), "role": role, "key": key})
    else:
        say(key)


@keys.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    from app.store import keys as store

    with open_database() as database, database.read() as connection:
        listed = store.list_keys(connection)
    if as_json:
        print_json(listed)
    else:
        print_table(["Id", "Role", "Name", "Created", "Revoked"], [list(key.values()) for key in listed])


@keys.command("revoke")
def revoke_key(key: Annotated[str, Argument(help="The key's id, or the whole key.")], as_json: AsJson = False) -> None:
    """Stop a key from working."""
    from app.store import keys as store

    with open_database() as database, database.write() as write:
        store.revoke_key(write, key)
    if as_json:
        print_json({"revoked": store.key_id(key)})
    else:
        say(f"Revoked {store.key_id(key)}.")


@forums.command("list")
def list_forums(as_json: AsJson = False) -> None:
    """List the forums, and who may read each."""
    from app.store import forums as store

    with open_database() as database, database.read() as connection:
        listed = store.list_forums(connection)
    if as_json:
        return print_json(listed)
    return print_table(
        ["Forum", "Name", "Threads", "Readers"],
        [
            [
                row["id"],
                row["name"],
                f"{row['threads']:,}",
                _readers(row["public"], row["groups"]) if row["declared"] else "nobody, until declared",
            ]
            for row in listed
        ],
    )


@forums.command("set")
def set_forum(
    forum: Annotated[str, Argument(help="The forum's id.")],
    public: Annotated[
        bool | None, Option("--public/--private", help="Everyone may read it, or only its groups.")
    ] = None,
    groups: Annotated[list[str] | None, Option("--group", help="A group that may read it. Repeatable.")] = None,
    name: Annotated[str | None, Option(help="Its display name.")] = None,
    as_json: AsJson = False,
) -> None:
    """Declare who may read a forum."""
    from app.store import forums as store

    if (public and groups) or (public is None and not groups):
        raise UserError("Give either --public, or --private, or one or more --group NAME.")
    for label, text in [("FORUM", forum), ("--name", name or forum), *(("--group", group) for group in groups or [])]:
        check_id(label, text)
    with open_database() as database, database.write() as write:
        store.declare_forum(write, forum, public=bool(public), groups=groups or [], name=name)
        row = next(row for row in store.list_forums(write.connection) if row["id"] == forum)
    if not row["threads"]:
        note(f"No thread is in {forum!r} yet. If you meant another forum, `threadlift forums list` shows their ids.")
    if as_json:
        print_json(row)
    else:
        say(f"{forum} may be read by {_readers(row['public'], row['groups'])}.")


def _readers(public: bool, groups: list[str]) -> str:
    return "everyone" if public else f"members of {', '.join(groups)}" if groups else "nobody"
