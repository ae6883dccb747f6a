"""Two API replicas and two workers on a Postgres of their own: under concurrent writers, and then under kills."""

import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import httpx
import psycopg

from app import clock
from benchmarks.common import COMMAND, Server, Targets, generated_export, seconds, threadlift
from tests.sites import eventually, free_port

ALGORITHMS = ("tabi-live", "tabi", "teabif", "latest", "hot")


@contextmanager
def own_postgres():
    """Its URL, and a function that crashes and restarts it. It syncs to disk, as a real one does."""
    programs = max(Path("/usr/lib/postgresql").iterdir(), key=lambda path: float(path.name)) / "bin"
    owner, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd="/", check=True, stdout=subprocess.DEVNULL)

        def control(action):
            run("pg_ctl", "-l", f"{folder}/log", "-o", f"-p {port} -k {folder}", "-m", "immediate", "-w", action)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8")
        control("start")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres", control
        finally:
            control("stop")


class Writers:
    """They add posts, and hide and delete, through either replica, and remember what was acknowledged."""

    def __init__(self, replicas):
        self.replicas, self.statuses = replicas, Counter()
        self.posts, self.hidden, self.deleted, self.jobs = set(), set(), set(), set()
        self._numbers = count()

    @contextmanager
    def running(self):
        stop = threading.Event()
        with ThreadPoolExecutor(4) as pool:
            writers = [pool.submit(self._write, random.Random(next(self._numbers)), stop) for _ in range(4)]
            try:
                yield
            finally:
                stop.set()
            for writer in writers:
                writer.result()

    def _write(self, rng, stop):
        while not stop.wait(0.05):
            number, draw = next(self._numbers), rng.random()
            thread, user = f"t{number // 40 - rng.randrange(8)}", f"member-{rng.randrange(1, 60)}"
            post = {"post_id": f"p{number}", "thread_id": thread, "user_id": user, "created_at": clock.now() // 1000}
            if draw < 0.9:
                self._send(rng, "POST", "/posts", [post], lambda _, post=post: self.posts.add(post["post_id"]))
            elif draw < 0.91:
                self._send(
                    rng, "PATCH", f"/threads/{thread}", {"state": "hidden"}, lambda _, id_=thread: self.hidden.add(id_)
                )
            elif draw < 0.95:
                victim = f"p{number - rng.randrange(100)}"
                self._send(rng, "DELETE", f"/posts/{victim}", None, lambda _, id_=victim: self.deleted.add(id_))
            elif draw < 0.99:
                self._send(rng, "POST", "/events", [{"user_id": user, "thread_id": thread, "type": "read"}], id)
            else:
                self._send(rng, "POST", "/admin/relearn", None, lambda reply: self.jobs.add(reply.json()["job_id"]))

    def _send(self, rng, method, path, body, acknowledged):
        try:
            reply = rng.choice(self.replicas).client.request(method, path, json=body)
        except httpx.TransportError:
            self.statuses["no answer"] += 1
        else:
            self.statuses[reply.status_code] += 1
            if reply.is_success:
                acknowledged(reply)


def sidebars(server):
    def ask(member, algorithm):
        query = {"algorithm": algorithm, "record": False, "size": 20}
        return {**server.client.get(f"/sidebar/member-{member}", params=query).json(), "request_id": None}

    return [ask(member, algorithm) for member in range(1, 60) for algorithm in ALGORITHMS]


def check_settled(targets, url, writers):
    client = writers.replicas[0].client

    def statuses():
        return Counter(client.get(f"/jobs/{job}").json().get("status") for job in writers.jobs)

    eventually(lambda: not {"queued", "running"} & statuses().keys(), 180)
    print(f"  replies {dict(writers.statuses)}; jobs {dict(statuses())}")
    targets.check("acknowledged jobs that did not succeed", len(writers.jobs) - statuses()["succeeded"], at_most=0)
    targets.check("replies with status 500", writers.statuses[500], at_most=0)
    with psycopg.connect(url) as connection:
        stored = dict(connection.execute("SELECT id, deleted FROM posts").fetchall())
        hidden = {id_ for (id_,) in connection.execute("SELECT id FROM threads WHERE state = 'hidden'")}
    lost = [*(writers.posts - stored.keys()), *(writers.hidden - hidden)]
    lost += [id_ for id_ in writers.deleted if not stored.get(id_, True)]
    targets.check("acknowledged writes that were lost", len(lost), at_most=0)
    with Server(url, "--no-worker", key=writers.replicas[0].key) as fresh:
        expected = sidebars(fresh)
    assert all(one["threads"] for one in expected)
    differing = sum(
        one != other for replica in writers.replicas for one, other in zip(sidebars(replica), expected, strict=True)
    )
    targets.check(f"sidebars of {2 * len(expected)} that differ from a fresh process's", differing, at_most=0)


def seconds_to_hide(taker, other, thread):
    def is_offered():
        return thread in other.client.get("/sidebar/nobody?algorithm=newest&size=100&record=false").text

    post = {"post_id": thread, "thread_id": thread, "user_id": None, "created_at": clock.now() // 1000}
    taker.client.post("/posts", json=[post]).raise_for_status()
    eventually(is_offered)
    taker.client.patch(f"/threads/{thread}", json={"state": "hidden"}).raise_for_status()
    return seconds(eventually, lambda: not is_offered())


def main(rounds=50):
    rng = random.Random(0)
    with (
        Targets() as targets,
        own_postgres() as (url, control),
        generated_export(20_000, 60) as export,
        ExitStack() as stack,
    ):
        threadlift(url, "import", export, "--public")
        threadlift(url, "forums", "set", "default", "--public")
        key = threadlift(url, "keys", "create", "--role", "admin").strip()

        def start_worker():
            environment = {"THREADLIFT_LOG_LEVEL": "error", **os.environ, "THREADLIFT_DATABASE_URL": url}
            worker = stack.enter_context(subprocess.Popen([COMMAND, "worker"], env=environment))
            stack.callback(worker.kill)
            return worker

        workers, stopped = [start_worker(), start_worker()], set()
        replicas = [stack.enter_context(Server(url, "--no-worker", key=key)) for _ in range(2)]
        writers = Writers(replicas)
        print("Concurrent writers")
        with writers.running():
            delays = [seconds_to_hide(*rng.sample(replicas, 2), f"hide-{number}-me") for number in range(40)]
            time.sleep(20)
        targets.check("slowest of 40 hides to reach the other replica, in seconds", max(delays), at_most=1)
        check_settled(targets, url, writers)

        victims = [rng.choice(["API", "worker", "Postgres"]) for _ in range(rounds)]
        print(f"Kills: {dict(Counter(victims))}")
        with writers.running():
            for victim in victims:
                time.sleep(rng.uniform(0.5, 3))
                which = rng.randrange(2)
                stopped |= {one for one in (*workers, *(one.process for one in replicas)) if one.poll() is not None}
                if victim == "API":
                    replicas[which].process.kill()
                    replicas[which].process.wait()
                    replicas[which].start()
                    replicas[which].wait()
                elif victim == "worker":
                    workers[which].kill()
                    workers[which] = start_worker()
                else:
                    control("stop")
                    time.sleep(rng.uniform(0, 2))
                    control("start")
        targets.check("processes that stopped by themselves", len(stopped), at_most=0)
        check_settled(targets, url, writers)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
