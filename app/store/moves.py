"""A thread that is split off another must be no easier to see than its source."""

from sqlalchemy import exists, select

from app.store.database import Write
from app.store.forums import IS_LISTED
from app.store.tables import posts, threads


def inherit_access(write: Write, source_key: int, target_key: int) -> None:
    """Call it before the post arrives in the target. A post that names a forum, or a PATCH, still has its say."""
    connection = write.connection
    source = connection.execute(
        select(threads.c.forum, IS_LISTED.label("is_listed")).where(threads.c.key == source_key)
    ).one()
    is_unused = ~exists().where(posts.c.thread == target_key)
    target = threads.update().where(threads.c.key == target_key, is_unused)
    connection.execute(target.where(~threads.c.forum_named).values(forum=source.forum))
    if not source.is_listed:
        connection.execute(target.where(~threads.c.state_pinned).values(state="hidden"))
