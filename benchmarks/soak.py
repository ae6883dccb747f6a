"""An API process's memory through 20 minutes of sidebars, posts, events, pages and relearning."""

import random
import sys
import time
from statistics import median

import polars as pl

from app import clock
from benchmarks.common import Server, Targets, empty_database, generated_export, memory, prepared
from benchmarks.serving import arriving_posts, load


def main(minutes=20):
    with generated_export(1_000_000) as export, empty_database() as url:
        key, posts, rng = prepared(url, export), pl.read_csv(export, infer_schema=False), random.Random(0)
        members = [f"/sidebar/{user}" for user in posts["user_id"].tail(100_000).shuffle(seed=0)]
        recent, readings, served, latencies = posts.tail(2000).to_dicts(), [], 0, []
        with Server(url, key=key) as server, arriving_posts(server.address, key, posts, latencies):
            client, end = server.client, clock.now() + minutes * 60 * clock.SECOND
            while clock.now() < end:
                served += load(server.address, members, key, connections=2).requests
                events = [
                    {"user_id": rng.choice(recent)["user_id"], "thread_id": one["thread_id"], "type": "click"}
                    for one in rng.sample(recent, 20)
                ]
                client.post("/events", json=events).raise_for_status()
                for path in ("/admin", "/admin/influence", "/metrics"):
                    client.get(path).raise_for_status()
                if len(readings) % 6 == 0:
                    client.post("/admin/relearn").raise_for_status()
                time.sleep(10)
                readings.append(memory(server.process))
            models = client.get("/stats").json()["model_version"]
    quarters = [median(readings[len(readings) * part // 4 : len(readings) * (part + 1) // 4]) for part in range(4)]
    print(f"{served:,} sidebars, {len(latencies):,} posts, {models} models")
    print("Median GB by quarter:", ", ".join(f"{quarter:.3f}" for quarter in quarters))
    with Targets() as targets:
        targets.check("memory in the last quarter over the second", quarters[3] / quarters[1], at_most=1.05)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
