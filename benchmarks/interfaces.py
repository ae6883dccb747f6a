"""Every route, page and command, on a small forum and a large one."""

import json
import os
import time
from itertools import count
from statistics import median

import polars as pl

from app import clock
from benchmarks.common import Server, Targets, empty_database, generated_export, prepared, seconds, threadlift
from benchmarks.pricing import ADS, POLICY, write_followers
from tests.discourse import SECRET, sign
from tests.sites import eventually

SIZES = (10_000, 1_000_000)
REPEATS = 7
COMMANDS = (
    "--help|keys list|forums list|models list|influencers list|influencers top|sidebar member-1|tisa --audience 10000"
    "|export influence|learn|evaluate --joins 500|simulate --groups 20|backup {folder}/backup.db"
)


def requests(thread, job):
    """Each takes a number that is new each time."""

    def post(number):
        return {
            "post_id": f"new-{number}",
            "thread_id": thread,
            "user_id": "member-9",
            "created_at": clock.now() // 1000,
        }

    def gets(*paths):
        return {f"GET {path}": lambda _, path=path: ("GET", path.replace("JOB", job), None) for path in paths}

    algorithms = ("tabi-live", "tabi", "teabif", "latest", "newest", "hot", "random")
    return {
        **gets(*(f"/sidebar/member-1?algorithm={name}" for name in algorithms)),
        "POST /posts": lambda n: ("POST", "/posts", [post(n)]),
        "POST /posts, 1,000": lambda n: (
            "POST",
            "/posts",
            [{**post(f"{n}-{m}"), "thread_id": f"b{n}-{m // 9}"} for m in range(1000)],
        ),
        "POST /events": lambda n: (
            "POST",
            "/events",
            [{"user_id": f"member-{n}", "thread_id": thread, "type": "click"}],
        ),
        "PATCH /threads/{id}": lambda n: ("PATCH", f"/threads/{thread}", {"title": f"Title {n}"}),
        "PATCH /threads, 1,000": lambda n: (
            "PATCH",
            "/threads",
            [{"thread_id": m, "title": f"T{n}"} for m in range(1, 1001)],
        ),
        "PATCH /posts/{id}": lambda n: ("PATCH", f"/posts/{n}", {"thread_id": thread}),
        "DELETE /posts/{id}": lambda n: ("DELETE", f"/posts/{n}", None),
        "DELETE /threads/{id}": lambda n: ("DELETE", f"/threads/{n}", None),
        "PATCH /users/{id}": lambda n: ("PATCH", f"/users/member-{n}", {"name": "Name"}),
        "DELETE /users/{id}": lambda n: ("DELETE", f"/users/member-{n}", None),
        "PUT /forums/{id}": lambda _: ("PUT", "/forums/baking", {"public": True}),
        "PUT /influencers/{user}": lambda n: ("PUT", f"/influencers/member-{n}", {}),
        "POST /webhooks/discourse": lambda n: (
            "POST",
            "/webhooks/discourse",
            {"post": {**post(n), "id": 10**9 + n, "topic_id": thread, "user_id": 9}},
        ),
        "POST /tisa/policy": lambda _: ("POST", "/tisa/policy", POLICY),
        "POST /tisa/campaign": lambda _: ("POST", "/tisa/campaign", {"budget": 10_000, "ads": ADS}),
        "POST /tisa/figures/policies.png": lambda _: ("POST", "/tisa/figures/policies.png", POLICY),
        **gets("/tisa/policy?user=i1", "/tisa/influencers", "/tisa/figures/followers.json", "/stats", "/metrics"),
        **gets("/jobs", "/jobs/JOB", "/jobs/JOB/result.png", "/experiments/1", "/admin/reach", "/admin/models"),
    }, gets(
        *(f"/admin{path}" for path in ("", "/sidebars", "/influence", "/forums", "/keys", "/influencers", "/jobs")),
        *("/admin/jobs/JOB", "/admin/experiments", "/admin/experiments/1", "/advertise", "/sign-in"),
        "/advertise?ad=a&value=10&budget=1000",
    )


def time_requests(client, cases, numbers):
    def once(case):
        method, path, body = case(next(numbers))
        content = b"" if body is None else json.dumps(body).encode()
        headers = {
            "Content-Type": "application/json",
            "X-Discourse-Event-Type": "post",
            "X-Discourse-Event-Signature": sign(content),
        }
        return (
            1000
            * client.request(method, path, content=content, headers=headers).raise_for_status().elapsed.total_seconds()
        )

    return {name: median(once(case) for _ in range(REPEATS)) for name, case in cases.items()}


def measure(size):
    with generated_export(size) as export, empty_database() as url:
        key, posts, numbers = prepared(url, export), pl.read_csv(export, infer_schema=False), count(100)
        threadlift(url, "influencers", "import", write_followers(export.parent), "--enrol")
        os.environ["THREADLIFT_DISCOURSE_WEBHOOK_SECRET"] = SECRET
        with Server(url, key=key) as server:
            del os.environ["THREADLIFT_DISCOURSE_WEBHOOK_SECRET"]
            client = server.client
            client.post("/experiments", json={"arms": {"none": 0.5, "tabi-live": 0.5}}).raise_for_status()
            for user in posts["user_id"].tail(size // 50).unique():
                client.get(f"/sidebar/{user}")
            for clicks in posts.tail(size // 50).select("user_id", "thread_id", type=pl.lit("click")).iter_slices(5000):
                client.post("/events", json=clicks.to_dicts()).raise_for_status()
            job = client.post("/simulations", json={"groups": 2}).json()["job_id"]
            eventually(lambda: client.get(f"/jobs/{job}").json()["status"] == "succeeded", 300)
            time.sleep(1)
            routes, pages = (time_requests(client, cases, numbers) for cases in requests(posts["thread_id"][-1], job))
            commands = {
                f"threadlift {line}": 1000 * seconds(threadlift, url, *line.format(folder=export.parent).split())
                for line in (*COMMANDS.split("|"), "doctor")
            }
            commands["threadlift serve, until ready"] = 1000 * server.seconds_to_ready
    return routes, pages, commands


def main():
    small, large = map(measure, SIZES)
    print(f"Milliseconds at {SIZES[0]:,} and {SIZES[1]:,} posts")
    for few, many in zip(small, large, strict=True):
        for name in few:
            print(f"{few[name]:9.1f} {many[name]:9.1f}  {name}")
    with Targets() as targets:
        targets.check("the slowest page, in ms", max(large[1].values()), at_most=300)


if __name__ == "__main__":
    main()
