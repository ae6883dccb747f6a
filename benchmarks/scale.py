"""Import, learning and serving at 100 thousand, 1 million and 10 million posts, with a huge thread and member."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np
import polars as pl

from app import clock
from app.demo.generate import generate_forum
from benchmarks.common import Server, Targets, database_kinds, empty_database, exported, measured, memory, threadlift
from benchmarks.serving import load

SIZES = (100_000, 1_000_000, 10_000_000)
DAYS = 900
HUGE_THREAD, HUGE_MEMBER = 20_000, 50_000
"""At the largest size, and in proportion at the others."""
LATER_DAYS = 8
"""Of posts that are imported while the server runs. More than a week, so that some threads grow too old to hold."""


def forum(size):
    rng, end = np.random.default_rng(0), clock.now() - LATER_DAYS * clock.DAY
    participants, threads = (count * size // SIZES[-1] for count in (HUGE_THREAD, HUGE_MEMBER))
    posts = generate_forum(size - participants - threads, end=end, days=DAYS, seed=2, accounts=int(size / 1.5)).posts
    year = posts.filter(pl.col("created_at") > end - 360 * clock.DAY)
    huge_thread = pl.DataFrame(
        {
            "user_id": year["user_id"].unique().sort().sample(participants, seed=0),
            "created_at": end - rng.integers(30 * clock.DAY, size=participants),
        }
    ).with_columns(thread_id=pl.lit("huge"), forum=pl.lit("baking"), title=pl.lit("Introduce yourself"))
    huge_member = year.unique("thread_id", maintain_order=True).sample(threads, seed=0)
    huge_member = huge_member.select("thread_id", pl.col("created_at") + clock.SECOND, user_id=pl.lit("huge"))
    rows = pl.concat([posts, huge_thread, huge_member], how="diagonal").sort("created_at")
    return rows.with_columns(post_id=pl.int_range(1, size + 1).cast(pl.String))


def later_posts(rows):
    """The last days again, in new threads."""
    period = LATER_DAYS * clock.DAY
    last = rows.filter(pl.col("created_at") > pl.max("created_at") - period)
    return last.with_columns(pl.col("post_id", "thread_id") + "-later", pl.col("created_at") + period)


def follow_changes(server, url, export):
    """Import, relearn and erase the huge member. Returns the slowest sidebar meanwhile, in seconds."""

    def change():
        threadlift(url, "import", export)
        threadlift(url, "learn")
        server.client.delete("/users/huge").raise_for_status()

    slowest, sidebar = 0, {}
    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        while not (changing.done() and (changing.result() or sidebar["model_version"] == 2)):
            reply = server.client.get("/sidebar/member-1").raise_for_status()
            slowest, sidebar = max(slowest, reply.elapsed.total_seconds()), reply.json()
            time.sleep(0.01)
    assert sidebar["threads"][0]["thread_id"].endswith("-later")
    return slowest


def measure(size, kinds):
    rows = forum(size)
    live = rows.filter(pl.col("created_at") > pl.max("created_at") - 30 * clock.DAY)["thread_id"].n_unique()
    print(f"{size:,} posts, {rows['user_id'].n_unique():,} members, {live:,} live threads")
    members = [f"/sidebar/{user}" for user in rows["user_id"].tail(100_000).shuffle(seed=0)]
    with exported(rows) as export, exported(later_posts(rows)) as later:
        del rows
        for kind in kinds:
            with empty_database(kind) as url:
                figures = dict(zip(("import", "import GB"), measured(url, "import", export, "--public"), strict=True))
                figures["learn"], figures["learn GB"] = measured(url, "learn")
                key = threadlift(url, "keys", "create", "--role", "admin").strip()
                with Server(url, "--no-worker", key=key) as server:
                    figures["ready"] = server.seconds_to_ready
                    figures["sidebar µs"] = median(1e6 / load(server.address, members, key).rate for _ in range(3))
                    figures["huge member µs"] = 1e6 / load(server.address, ["/sidebar/huge"], key).rate
                    at = clock.to_iso(clock.now() - LATER_DAYS * clock.DAY)
                    post = {"post_id": "new", "thread_id": "huge", "user_id": "huge", "created_at": at}
                    reply = server.client.post("/posts", json=[post]).raise_for_status()
                    figures["post to the huge thread ms"] = 1000 * reply.elapsed.total_seconds()
                    figures["API GB"] = memory(server.process)
                    figures["slowest sidebar beside changes ms"] = 1000 * follow_changes(server, url, later)
                    figures["API peak GB"] = memory(server.process, "VmHWM")
            print(f"  {kind}:", ", ".join(f"{name} {value:.3g}" for name, value in figures.items()), flush=True)
            yield kind, figures


def main(*kinds):
    small, middle, large = (dict(measure(size, kinds or database_kinds())) for size in SIZES)
    with Targets() as targets:
        for kind, figures in large.items():
            for step in ("import", "learn"):
                growth = figures[step] / middle[kind][step] / 10
                targets.check(f"{kind}: {step}'s time per post, over that at a million", growth, at_most=1.5)
            for name, limit in {"learn": 180, "learn GB": 4, "ready": 15, "API peak GB": 1.5}.items():
                targets.check(f"{kind}: {name}", figures[name], at_most=limit)
            for name in ("sidebar µs", "huge member µs"):
                targets.check(f"{kind}: {name} over the smallest's", figures[name] / small[kind][name], at_most=2)


if __name__ == "__main__":
    main(*sys.argv[1:])
