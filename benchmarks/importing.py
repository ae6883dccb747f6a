"""`threadlift import` of a million posts, beside each database's own bulk loader."""

import sqlite3
import sys
from contextlib import closing
from statistics import median

import psycopg
from sqlalchemy import make_url, select

from app.store.bulk import read_frame
from app.store.database import Database
from app.store.tables import posts
from benchmarks.common import Targets, database_kinds, empty_database, generated_export, seconds, threadlift

ROUNDS = 3


def load_sqlite(url, rows):
    """`executemany` of ready-made tuples, in one transaction and with a large page cache."""
    tuples = rows.rows()
    with closing(sqlite3.connect(make_url(url).database)) as connection:
        connection.execute("PRAGMA cache_size = -262144")
        return seconds(
            lambda: (connection.executemany("INSERT INTO posts VALUES (?, ?, ?, ?, ?, ?)", tuples), connection.commit())
        )


def load_postgres(url, rows):
    """One `COPY` of ready-made CSV, straight into the table."""
    data = rows.write_csv(include_header=False)

    def copy_and_commit():
        with connection.cursor().copy("COPY posts FROM STDIN (FORMAT csv)") as copy:
            copy.write(data)
        connection.commit()

    with psycopg.connect(url) as connection:
        return seconds(copy_and_commit)


def main(count=1_000_000):
    with Targets() as targets, generated_export(count) as export:
        for kind in database_kinds():
            ours, theirs = [], []
            for _ in range(ROUNDS):
                with empty_database(kind) as url:
                    Database(url).close()
                    ours.append(seconds(threadlift, url, "import", export, "--public"))
                    with Database(url) as database, database.read() as connection:
                        rows = read_frame(connection, select(posts))
                assert len(rows) == count
                with empty_database(kind) as url:
                    Database(url).close()
                    theirs.append((load_sqlite if kind == "sqlite" else load_postgres)(url, rows))
            print(f"{kind}: import {count / median(ours):,.0f} posts/s, bulk loader {count / median(theirs):,.0f}")
            targets.check(f"import rate over the bulk loader's, {kind}", median(theirs) / median(ours), at_least=0.5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
