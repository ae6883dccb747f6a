"""Fill an empty database with a generated forum, ready to serve."""

from typing import NamedTuple

import polars as pl

from app import clock
from app.demo.generate import generate_forum
from app.ingest.checks import check_posts
from app.ingest.loading import import_posts
from app.ingest.table import Table
from app.jobs.learn import learn
from app.progress import Progress
from app.roles import Role
from app.store.database import Database
from app.store.keys import create_key

POSTS = 30_000


class DemoSite(NamedTuple):
    admin_key: str
    member: str
    thread: str


def build_site(database: Database, progress: Progress) -> DemoSite:
    posts = generate_forum(POSTS, end=clock.now()).posts
    table = Table(posts.with_columns(row=pl.int_range(pl.len())))
    check_posts(table)
    import_posts(database, table, public=True, progress=progress)
    learn(database, progress=progress)
    with database.write() as write:
        key = create_key(write, Role.ADMIN, "demo")
    return DemoSite(key, posts["user_id"].mode()[0], posts["thread_id"][-1])
