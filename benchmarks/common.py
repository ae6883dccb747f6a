"""What the benchmarks share."""

import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psycopg
from scipy.sparse import csr_matrix
from sqlalchemy import make_url

from app import clock
from app.demo.generate import generate_forum
from app.jobs.evaluate import read_archive
from app.store.database import Database
from tests.sites import free_port

COMMAND = Path(sys.executable).with_name("threadlift")
POSTGRES_URL = os.environ.get("THREADLIFT_TEST_POSTGRES_URL")
FORUMS = Path(__file__).parents[2] / "shared" / "data" / "forums"


class Targets:
    """Prints each ratio beside its target, and fails the run if one was missed."""

    def __init__(self):
        self.missed = []

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if self.missed and not error:
            sys.exit(f"Missed: {'; '.join(self.missed)}")

    def check(self, name, value, *, at_least=-np.inf, at_most=np.inf):
        met = at_least <= value <= at_most
        target = f"at least {at_least}" if np.isfinite(at_least) else f"at most {at_most}"
        print(f"{'ok    ' if met else 'MISSED'} {name}: {value:.3g} ({target})", flush=True)
        if not met:
            self.missed.append(name)


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def threadlift(url, *arguments):
    environment = {**os.environ, "THREADLIFT_DATABASE_URL": url}
    return subprocess.check_output([COMMAND, *map(str, arguments)], env=environment, text=True)


def measured(url, *arguments):
    """A command's seconds, and its peak memory in GB."""
    environment, start = {**os.environ, "THREADLIFT_DATABASE_URL": url}, time.perf_counter()
    # Through a small process of its own, since a child's peak begins at its parent's.
    report = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    report += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    peak = subprocess.check_output([sys.executable, "-S", "-c", report, COMMAND, *map(str, arguments)], env=environment)
    return time.perf_counter() - start, int(peak) * 1024 / 1e9


def memory(process, field="VmRSS"):
    """In GB. VmHWM is the peak."""
    return int(re.search(rf"{field}:\s+([0-9]+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e9


class Server:
    """`threadlift serve`, or another command that takes --port, and an HTTP client of it."""

    def __init__(self, url, *options, key="", command=(COMMAND, "serve")):
        port = free_port()
        self.address, self.key = f"http://127.0.0.1:{port}", key
        self._command, self._url = [*command, *map(str, options), "--port", str(port)], url
        self.client = httpx.Client(
            base_url=self.address, headers={"Authorization": f"Bearer {key}".strip()}, timeout=120
        )

    def start(self):
        environment = {"THREADLIFT_LOG_LEVEL": "error", **os.environ, "THREADLIFT_DATABASE_URL": self._url}
        self.process = subprocess.Popen(self._command, env=environment)

    def wait(self):
        while self.process.poll() is None:
            with suppress(httpx.TransportError):
                if self.client.get("/readyz").status_code != 503:
                    return
            time.sleep(0.05)
        raise RuntimeError("The server stopped.")

    def __enter__(self):
        self.start()
        self.seconds_to_ready = seconds(self.wait)
        return self

    def __exit__(self, *exception):
        self.client.close()
        self.process.terminate()
        self.process.wait()


def prepared(url, export):
    """Import and learn. Returns an admin's key."""
    threadlift(url, "import", export, "--public")
    threadlift(url, "learn")
    return threadlift(url, "keys", "create", "--role", "admin").strip()


def database_kinds():
    if not POSTGRES_URL:
        print("Skipped Postgres: THREADLIFT_TEST_POSTGRES_URL is not set.")
    return ["sqlite", "postgres"] if POSTGRES_URL else ["sqlite"]


def real_forums(*names):
    if not FORUMS.exists():
        print(f"Skipped the real forums: there is no {FORUMS}.")
        return {}
    return {name: FORUMS / f"{name}.csv.gz" for name in names}


def real_archives():
    archives = {}
    for name, export in real_forums("travel", "academia", "energy", "campus", "protocol").items():
        with empty_database() as url:
            threadlift(url, "import", export)
            with Database(url) as database:
                archives[name] = read_archive(database)
    return archives


@contextmanager
def empty_database(kind="sqlite"):
    if kind == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/site.db"
        return
    name = f"threadlift_benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES_URL, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def generated_export(posts, days=3 * 365):
    """The path of a CSV export of a generated forum."""
    with exported(generate_forum(posts, end=clock.now(), days=days, seed=1).posts) as path:
        yield path


@contextmanager
def exported(rows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "posts.csv"
        rows.with_columns(pl.from_epoch("created_at", "us").dt.to_string("%Y-%m-%dT%H:%M:%SZ")).write_csv(path)
        yield path


def participation_matrix(posts):
    """Members by threads."""
    first = posts.take(posts.first)
    return csr_matrix((np.ones(len(first.at), np.float32), (first.member, first.thread)))


def fit_als(matrix):
    """`implicit`'s defaults, with BLAS on one thread as it asks; it uses every core itself."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(random_state=0)
        model.fit(matrix, show_progress=False)
    return model
