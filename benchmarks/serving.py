"""`GET /sidebar` beside an empty FastAPI route, under `wrk` at 8 connections."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
import polars as pl
from fastapi import FastAPI
from sqlalchemy import func, select

from app.store.database import Database
from app.store.tables import impressions
from benchmarks.common import (
    Server,
    Targets,
    database_kinds,
    empty_database,
    generated_export,
    prepared,
    real_forums,
    threadlift,
)

SECONDS = 5
ROUNDS = 3
POSTS_PER_SECOND = 5
SCRIPT = """
local requests, next = {}, 0
local body = os.getenv("BODY")
wrk.headers["Content-Type"] = body and "application/json"
function init()
  for path in io.lines(os.getenv("PATHS")) do
    requests[#requests + 1] = wrk.format(body and "POST" or "GET", path, nil, body)
  end
end
function request() next = next % #requests + 1; return requests[next] end
function done(summary, latency)
  local errors = summary.errors.status + summary.errors.timeout
  print("RESULT", summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, errors)
end
"""

empty_app = FastAPI()


@empty_app.get("/")
async def nothing():
    return {}


class Load(NamedTuple):
    requests: int
    rate: float
    p99: float


def empty_server():
    command = [sys.executable, "-m", "uvicorn", "benchmarks.serving:empty_app", "--no-access-log", "--log-level=error"]
    return Server("", command=command)


def load(address, paths, key="", body=None, connections=8):
    with tempfile.TemporaryDirectory() as folder:
        script, listed = Path(folder, "script.lua"), Path(folder, "paths")
        script.write_text(SCRIPT)
        listed.write_text("\n".join(paths))
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{SECONDS}s",
            "-s",
            script,
            "-H",
            f"Authorization: Bearer {key}",
        ]
        environment = {**os.environ, "PATHS": str(listed), **({"BODY": body} if body else {})}
        output = subprocess.check_output([*command, address], env=environment, text=True)
    requests, duration, p99, errors = map(float, re.search("RESULT(.*)", output)[1].split())
    assert errors == 0, output
    return Load(int(requests), requests / duration, p99)


def compare(empty, ours):
    """The medians of the ratios of rate and of p99, over rounds that alternate, and every load of ours."""
    pairs = [(load(empty.address, ["/"]), ours()) for _ in range(ROUNDS)]
    for label, side in (("empty", 0), ("ours", 1)):
        _, rate, p99 = map(median, zip(*(pair[side] for pair in pairs), strict=True))
        print(f"  {label}: {rate:,.0f} a second, p99 {p99:.1f} ms")
    return median(b.rate / a.rate for a, b in pairs), median(b.p99 / a.p99 for a, b in pairs), [b for _, b in pairs]


@contextmanager
def arriving_posts(address, key, posts, latencies):
    """Members of the latest posts go on joining the latest threads."""
    recent, stop = posts.tail(2000), threading.Event()

    def send():
        with httpx.Client(
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json"}, timeout=60
        ) as client:
            while not stop.wait(1 / POSTS_PER_SECOND):
                number = len(latencies) % len(recent)
                post = {
                    "post_id": f"new-{time.time_ns()}",
                    "thread_id": recent["thread_id"][-1 - number],
                    "user_id": recent["user_id"][number],
                    "created_at": recent["created_at"][-1],
                }
                reply = client.post(f"{address}/posts", content=json.dumps([post]))
                latencies.append(1000 * reply.elapsed.total_seconds() if reply.json()["accepted"] else float("inf"))

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def measure(targets, name, export, kind, empty):
    posts = pl.read_csv(export, infer_schema=False)
    # Members come as often as they post, so the active ones, whose sidebars cost most, come most.
    members = [f"/sidebar/{user}" for user in posts["user_id"].tail(100_000).shuffle(seed=0)]
    latencies, served = [], 0
    with empty_database(kind) as url:
        key = prepared(url, export)
        hub = (
            pl.read_csv(threadlift(url, "export", "influence").encode(), infer_schema=False)["source"]
            .drop_nulls()
            .mode()[0]
        )
        with Server(url) as server:
            address = server.address
            time.sleep(5)  # For its worker to start.

            def while_posting(paths):
                with arriving_posts(address, key, posts, latencies):
                    return load(address, paths, key)

            for case, run in {
                "many members": lambda: load(address, members, key),
                "many members, posts arriving": lambda: while_posting(members),
                "best-connected member, posts arriving": lambda: while_posting([f"/sidebar/{hub}"]),
            }.items():
                print(f"{name}, {kind}, {case}")
                rate, p99, loads = compare(empty, run)
                served += sum(one.requests for one in loads)
                targets.check("rate over the empty route's", rate, at_least=0.4)
                targets.check("p99 over the empty route's", p99, at_most=5)
        with Database(url) as database, database.read() as connection:
            stored = connection.scalar(select(func.count()).select_from(impressions))
    targets.check("impressions stored for each sidebar counted", stored / served, at_least=1)
    print(f"  POST /posts: median {median(latencies):.0f} ms over {len(latencies)}")
    targets.check("slowest POST /posts, in ms", max(latencies), at_most=100)


def main():
    with Targets() as targets, empty_server() as empty:
        for name, export in real_forums("travel").items():
            for kind in database_kinds():
                measure(targets, name, export, kind, empty)
        with generated_export(1_000_000) as export:
            measure(targets, "a million generated posts", export, "sqlite", empty)


if __name__ == "__main__":
    main()
