"""Each kind of source on a large generated forum, beside the same posts as CSV."""

import os
import sys
from xml.sax.saxutils import quoteattr

import polars as pl
from xopen import xopen

from app.store.database import Database
from app.store.stats import read_stats
from benchmarks.common import empty_database, generated_export, measured
from tests import discourse
from tests.conftest import SERVERS, connect, scratch_database

BODY = "Some words that no importer keeps. " * 10
SCHEMAS = {
    "discourse": {
        "categories": "SELECT DISTINCT forum AS id, false AS read_restricted, 0 AS topic_id FROM source",
        "topics": "SELECT thread_id AS id, title, 'slug' AS slug, forum AS category_id, 'regular' AS archetype, "
        "true AS visible, false AS closed, false AS archived, NULL AS deleted_at FROM source WHERE title IS NOT NULL",
        "posts": "SELECT post_id AS id, thread_id AS topic_id, user_id, created_at, 1 AS post_type, false AS hidden, "
        "false AS user_deleted, NULL AS deleted_at FROM source",
    },
    "phpbb": {
        "forums": "SELECT DISTINCT forum AS forum_id, '' AS forum_password FROM source",
        "topics": "SELECT thread_id AS topic_id, forum AS forum_id, title AS topic_title, 0 AS topic_status, "
        "0 AS topic_moved_id, 1 AS topic_visibility FROM source WHERE title IS NOT NULL",
        "posts": "SELECT post_id, thread_id AS topic_id, user_id AS poster_id, UNIX_TIMESTAMP(created_at) "
        "AS post_time, 1 AS post_visibility FROM source",
    },
    "flarum": {
        "group_permission": "SELECT 2 AS group_id, 'viewForum' AS permission",
        "discussions": "SELECT thread_id AS id, title, 'slug' AS slug, NULL AS hidden_at, 0 AS is_private FROM source "
        "WHERE title IS NOT NULL",
        "posts": "SELECT post_id AS id, thread_id AS discussion_id, user_id, created_at, 'comment' AS type, "
        "NULL AS hidden_at, 0 AS is_private FROM source",
    },
}


def report(name, count, *arguments):
    with empty_database() as url:
        (first, peak), (again, _) = (measured(url, "import", *arguments) for _ in range(2))
        with Database(url) as database, database.read() as connection:
            assert read_stats(connection)["posts"] == count
    print(f"{name}: {count / first:,.0f} posts/s, {peak:.2f} GB; repeated, {count / again:,.0f}", flush=True)


def from_files(rows, folder):
    rows.write_parquet(folder / "posts.parquet")
    rows.write_ndjson(folder / "posts.jsonl")
    report("Parquet", len(rows), folder / "posts.parquet")
    report("JSON Lines", len(rows), folder / "posts.jsonl")

    is_first = pl.col("title").is_not_null()
    reddit = rows.select(
        "title",
        id=pl.when(is_first).then("thread_id").otherwise("post_id"),
        link_id=pl.when(~is_first).then(pl.format("t3_{}", "thread_id")),
        author="user_id",
        created_utc=pl.col("created_at").dt.epoch("s"),
        subreddit="forum",
        body=pl.lit(BODY),
    )
    with xopen(folder / "reddit.zst", "wb") as file:
        file.write(reddit.write_ndjson().encode())
    report("Reddit dump", len(rows), folder / "reddit.zst")

    (folder / "dump").mkdir()
    with (folder / "dump" / "Posts.xml").open("w") as file:
        file.write("<posts>\n")
        for post, thread, user, at, _, title in rows.iter_rows():
            kind = (
                f'Id="{thread}" PostTypeId="1" Title={quoteattr(title)}'
                if title
                else f'Id="{post + 10**8}" PostTypeId="2" ParentId="{thread}"'
            )
            file.write(f'<row {kind} OwnerUserId="{user}" CreationDate="{at.isoformat()}" Body="{BODY}" />\n')
        file.write("</posts>")
    report("Stack Exchange dump", len(rows), folder / "dump")


def from_database(rows, preset, kind):
    with scratch_database(kind) as address, connect(address) as connection:
        columns = "post_id int PRIMARY KEY, thread_id int, user_id int, created_at timestamp, forum int, title text"
        connection.exec_driver_sql(f"CREATE TABLE source ({columns})")
        for part in rows.iter_slices(5000):
            values = ", ".join(["(%s, %s, %s, %s, %s, %s)"] * len(part))
            connection.exec_driver_sql(
                f"INSERT INTO source VALUES {values}", tuple(cell for row in part.rows() for cell in row)
            )
        for table, query in SCHEMAS[preset].items():
            connection.exec_driver_sql(f"CREATE TABLE {table} AS {query}")
            connection.exec_driver_sql(f"ALTER TABLE {table} ADD PRIMARY KEY ({query.split(',')[0].split()[-1]})")
        report(f"--preset {preset}, {kind}", len(rows), address, "--preset", preset)
        if preset != "flarum":
            report(f"--query, {kind}", len(rows), address, "--query", "SELECT * FROM source")


def from_api(count):
    """With no rate limit, which on a real site sets the pace."""
    site = discourse.Discourse()
    site.set_category(1)
    for number in range(count):
        site.reply(len(site.topics), number % 997) if number % 9 else site.start_topic(1, number % 997)
    os.environ["THREADLIFT_DISCOURSE_RATE_LIMIT"] = "1000000"
    with discourse.serving(site.answer) as address, empty_database() as url:
        taken, _ = measured(url, "import", address)
    print(f"Discourse's API: {count / taken:,.0f} posts/s, {count / len(site.requests):.0f} posts a request")


def main(count=1_000_000):
    with generated_export(count) as export:
        report("CSV", count, export)
        rows = pl.read_csv(export, try_parse_dates=True).with_columns(
            pl.col("user_id").str.strip_prefix("member-").cast(pl.Int64) + 1,
            pl.col("forum").rank("dense"),
            pl.col("created_at").dt.replace_time_zone(None),
        )
        from_files(rows, export.parent)
    for preset, kind in {"discourse": "postgres", "phpbb": "mariadb", "flarum": "mariadb"}.items():
        from_database(rows, preset, kind) if SERVERS[kind] else print(f"Skipped {preset}: there is no {kind} server.")
    from_api(count // 50)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
