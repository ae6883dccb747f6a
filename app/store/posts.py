"""Add a batch of posts: `plan_posts` works out what is new, and `add_posts` writes it."""

from dataclasses import dataclass

import polars as pl
from sqlalchemy import Connection, bindparam, select

from app.clock import DAY
from app.ids import GUEST
from app.store.bulk import among, insert_frame, read_frame
from app.store.database import Write
from app.store.identities import insert_new, look_up, save_updated, updated
from app.store.moves import inherit_access
from app.store.tables import DEFAULT_FORUM_KEY, forums, members, post_edits, posts, threads

POST_SCHEMA = pl.Schema(
    {
        "row": pl.Int64,
        "post_id": pl.String,
        "thread_id": pl.String,
        "user_id": pl.String,
        "created_at": pl.Int64,
        "forum": pl.String,
        "title": pl.String,
        "url": pl.String,
        "tags": pl.String,
        "reply_to": pl.String,
        "user_name": pl.String,
        "thread_state": pl.String,
        "deleted": pl.Boolean,
    }
)
"""A checked post. `row` is its place in its source, for reports."""

ORDERED_STATES = pl.Enum(["open", "closed", "hidden"])
DESCRIPTIONS = ("title", "url", "tags")
THREAD_COLUMNS = (
    "forum",
    "forum_named",
    "state",
    "state_pinned",
    *(f"{name}{at}" for name in DESCRIPTIONS for at in ("", "_at")),
)
CONTENT = {"thread": "thread", "member": "member", "created_at": "time"}


@dataclass(frozen=True)
class Plan:
    posts: pl.DataFrame
    members: pl.DataFrame
    threads: pl.DataFrame
    """Like `members`, the rows from `look_up` as they are to be, with `changed`."""
    forums: pl.DataFrame
    duplicates: int
    conflicts: pl.DataFrame
    """`row` and `reason` for each post whose id another post has."""
    unmoved_threads: list[str]
    """Those that a post names under another forum than their own."""
    unrestricted_threads: list[str]
    """Those that a post would close or hide, had a PATCH not set their state."""
    revisions: pl.DataFrame
    """Stored posts that the batch deletes or, coming from a connector, changes."""
    moves: pl.DataFrame
    """The `source` and `thread` of new posts that a PATCH moved before they came."""

    @property
    def thread_forums(self) -> set[int]:
        return set(self.threads["forum"].fill_null(DEFAULT_FORUM_KEY).unique())


def plan_posts(
    connection: Connection,
    batch: pl.DataFrame,
    *,
    presume_new: bool = False,
    revise: bool = False,
    restore: bool = False,
) -> Plan:
    """With `presume_new`, stored posts are not looked for, and `add_posts` raises IntegrityError if it meets one.

    With `revise`, the batch is fresh from the forum itself, and so moves stored posts and may `restore` them.
    """
    member_rows = look_up(connection, members, batch["user_id"], "name", "name_pinned")
    thread_rows = look_up(connection, threads, batch["thread_id"], *THREAD_COLUMNS)
    batch = batch.with_columns(
        thread=_keys("thread_id", thread_rows), member=_keys("user_id", member_rows).fill_null(GUEST)
    )
    batch = _compare(connection, _apply_edits(connection, batch), [] if presume_new else batch["post_id"].to_list())
    if not restore:
        batch = batch.with_columns(deleted=pl.col("deleted") | (pl.col("is_stored") & pl.col("known_deleted")))
    differs = pl.any_horizontal(pl.col(name) != pl.col(f"known_{name}") for name in CONTENT)
    is_revised = ~pl.col("is_new") & (differs | (pl.col("deleted") != pl.col("known_deleted")))
    clashing = differs & ~pl.col("is_stored") if revise else differs
    differences = (
        pl.when(pl.col(name) != pl.col(f"known_{name}")).then(pl.lit(word)) for name, word in CONTENT.items()
    )
    conflicts = batch.filter(clashing).select(
        "row",
        reason=pl.format(
            "post_id: '{}' is already taken by a post with another {}",
            "post_id",
            pl.concat_str(differences, separator=" and ", ignore_nulls=True),
        ),
    )
    batch = batch.filter(~clashing)

    forum_rows = look_up(connection, forums, batch["forum"])
    batch = batch.with_columns(forum=_keys("forum", forum_rows))
    thread_rows = _describe_threads(thread_rows, batch)
    overruled = batch.filter(
        pl.col("thread_state").cast(ORDERED_STATES) > _values("thread_id", thread_rows, "state").cast(ORDERED_STATES)
    )
    moves = batch.filter("is_new").select("thread", source=_keys("thread_id", thread_rows))
    elsewhere = batch.filter(pl.col("forum") != _values("thread_id", thread_rows, "forum"))
    return Plan(
        posts=batch.filter("is_new").select("thread", "member", "created_at", "reply_to", "deleted", id="post_id"),
        members=_name_members(member_rows, batch),
        threads=thread_rows,
        forums=forum_rows,
        duplicates=int((~batch["is_new"]).sum()),
        conflicts=conflicts,
        unmoved_threads=elsewhere["thread_id"].unique(maintain_order=True).to_list(),
        unrestricted_threads=overruled["thread_id"].unique(maintain_order=True).to_list(),
        revisions=batch.filter(is_revised, pl.col("deleted") | revise),
        moves=moves.filter(pl.col("thread") != pl.col("source")).unique(),
    )


def add_posts(write: Write, plan: Plan, *, for_backlog: bool = False) -> None:
    insert_new(write, forums, plan.forums)
    save_updated(write, members, plan.members, ["name"])
    save_updated(write, threads, plan.threads, THREAD_COLUMNS)
    for target, source in plan.moves.iter_rows():
        inherit_access(write, source, target)
    insert_frame(write.connection, posts, plan.posts)
    if not plan.revisions.is_empty():
        revised = plan.revisions.select("deleted", *CONTENT, "post_id").to_dicts()
        write.connection.execute(posts.update().where(posts.c.id == bindparam("post_id")), revised)
        write.touched.threads.update(plan.revisions["thread"], plan.revisions["known_thread"])
    write.touched.threads.update(plan.threads.filter("changed", ~pl.col("is_new"))["key"])
    (write.touched.for_backlog if for_backlog else write.touched.threads).update(plan.posts["thread"].unique())


def count_shifted(connection: Connection, batch: pl.DataFrame) -> int:
    """How many of these posts are not stored, while one is that differs from it only by a time zone's offset."""
    query = (
        select(threads.c.id.label("thread_id"), members.c.id.label("user_id"), posts.c.created_at.label("stored_at"))
        .join_from(posts, threads, threads.c.key == posts.c.thread)
        .join(members, members.c.key == posts.c.member)
        .where(among(connection, threads.c.id, batch["thread_id"].to_list()))
    )
    gap = (pl.col("created_at") - pl.col("stored_at")).abs()
    pairs = batch.join(read_frame(connection, query), on=["thread_id", "user_id"])
    return pairs.filter(gap.min().over("row") > 0, gap <= DAY, gap % (DAY // 96) == 0)["row"].n_unique()


def _keys(ids: str, rows: pl.DataFrame) -> pl.Expr:
    return _values(ids, rows, "key")


def _values(ids: str, rows: pl.DataFrame, column: str) -> pl.Expr:
    return pl.col(ids).replace_strict(rows["id"], rows[column], default=None, return_dtype=rows[column].dtype)


def _apply_edits(connection: Connection, batch: pl.DataFrame) -> pl.DataFrame:
    if connection.scalar(select(post_edits.c.id).limit(1)) is None:
        return batch
    query = select(post_edits).where(among(connection, post_edits.c.id, batch["post_id"].to_list()))
    edits = read_frame(connection, query)
    edited = ("thread", "member", "deleted")
    return batch.with_columns(_values("post_id", edits, name).fill_null(pl.col(name)).alias(name) for name in edited)


def _compare(connection: Connection, batch: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
    """Add `is_new`, and the `known_` content of the post that first had each id."""
    query = select(*posts.c["id", "deleted", *CONTENT]).where(among(connection, posts.c.id, ids))
    stored = read_frame(connection, query).select(pl.col("deleted", *CONTENT).name.prefix("known_"), post_id="id")
    batch = batch.join(stored, on="post_id", how="left", maintain_order="left")
    first = batch.with_row_index().select(pl.col("index").first().over("post_id")).to_series()
    return batch.with_columns(
        *(pl.col(f"known_{name}").fill_null(pl.col(name).gather(first)) for name in CONTENT),
        pl.col("known_deleted").fill_null(pl.col("deleted").gather(first)),
        is_new=pl.col("known_thread").is_null() & (pl.int_range(pl.len()) == first),
        is_stored=pl.col("known_thread").is_not_null(),
    )


def _describe_threads(rows: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
    """Posts can name a thread's forum once, describe it, and close or hide it. They never reopen it."""
    told = batch.group_by(id="thread_id").agg(
        told_forum=pl.col("forum").drop_nulls().first(), told_state=pl.col("thread_state").cast(ORDERED_STATES).max()
    )
    rows = rows.join(told, on="id", maintain_order="left")
    stricter = ~pl.col("state_pinned") & (pl.col("told_state") > pl.col("state").cast(ORDERED_STATES))
    updates = {
        "forum": pl.when("forum_named").then("forum").otherwise(pl.coalesce("told_forum", "forum")),
        "forum_named": pl.col("forum_named") | pl.col("told_forum").is_not_null(),
        "state": pl.when(stricter).then(pl.col("told_state").cast(pl.String)).otherwise("state"),
    }
    for name in (name for name in DESCRIPTIONS if batch[name].count()):
        earliest = (
            batch.lazy()
            .select("is_new", "created_at", name, id="thread_id")
            .drop_nulls(name)
            .sort("created_at", maintain_order=True)
            .unique("id", keep="first")
            .collect()
        )
        at, told_at = pl.col(f"{name}_at"), _values("id", earliest, "created_at")
        resent = (told_at == at) & ~_values("id", earliest, "is_new")
        replaces = at.is_null() | (told_at < at) | resent
        updates[name] = pl.when(replaces).then(_values("id", earliest, name)).otherwise(name)
        updates[f"{name}_at"] = pl.when(replaces).then(told_at).otherwise(at)
    return updated(rows, updates).drop("told_forum", "told_state")


def _name_members(rows: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
    rows = rows.filter(pl.col("key") != GUEST)
    if not batch["user_name"].count():
        return rows.with_columns(changed=False)
    told = batch.group_by(id="user_id").agg(told_name=pl.col("user_name").drop_nulls().last())
    rows = rows.join(told, on="id", maintain_order="left")
    name = pl.when("name_pinned").then("name").otherwise(pl.coalesce("told_name", "name"))
    return updated(rows, {"name": name}).drop("told_name")
