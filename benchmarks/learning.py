"""Learning, beside the time that `implicit` takes to fit ALS on the same posts."""

from app.influence.em import learn_edges
from app.store.database import Database
from app.store.history import read_history
from benchmarks.common import (
    Targets,
    database_kinds,
    empty_database,
    fit_als,
    generated_export,
    participation_matrix,
    real_forums,
    seconds,
    threadlift,
)

MILLION = "a million generated posts"


def measure(targets, name, export, kind):
    with empty_database(kind) as url:
        threadlift(url, "import", export, "--public")
        threadlift(url, "learn")  # Compiles the kernels.
        with Database(url) as database, database.read() as connection:
            history = read_history(connection)
        learn_edges(history)
        als = seconds(fit_als, participation_matrix(history.posts))
        em = seconds(learn_edges, history)
        command = seconds(threadlift, url, "learn")
    print(f"{name}, {kind}: ALS {als:.2f} s, EM over all history {em:.3f} s, `threadlift learn` {command:.2f} s")
    targets.check(f"EM's time over ALS's, {name}", em / als, at_most=0.25)
    if name == MILLION:
        targets.check(f"`learn`'s time over ALS's, {kind}", command / als, at_most=0.5)


def main():
    with Targets() as targets:
        for name, export in real_forums("travel", "academia", "energy", "campus").items():
            measure(targets, name, export, "sqlite")
        with generated_export(1_000_000) as export:
            for kind in database_kinds():
                measure(targets, MILLION, export, kind)


if __name__ == "__main__":
    main()
