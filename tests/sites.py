"""A site as its owner meets it: through the command, and over HTTP from a real server."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from typing import NamedTuple
from urllib.parse import quote

import httpx
import jwt
import uvicorn
from fastapi.routing import iter_route_contexts
from sqlalchemy import func, select

from app.cli.main import run
from app.service.application import create_app
from app.settings import load_settings
from app.store.database import Database
from app.web.pages import PageRoute

START = datetime(2024, 3, 1, tzinfo=UTC)
TOKEN_SECRET = "what the forum signs its tokens with"


def at(hours):
    return (START + timedelta(hours=hours)).isoformat()


def now():
    return datetime.now(UTC).isoformat()


def sign(claims, secret=TOKEN_SECRET):
    return jwt.encode(claims, jwt.Key.load(secret, "HS256"), "HS256")


def token(user, seconds=600, **claims):
    return sign({"sub": user, "exp": time.time() + seconds, **claims})


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}


def post(thread, user, hours, **fields):
    return {
        "post_id": f"{thread}-{user}-{hours}",
        "thread_id": thread,
        "user_id": user,
        "created_at": at(hours),
        **fields,
    }


def eventually(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@cache
def _shared_app(settings_but_the_database):
    settings = load_settings()
    return create_app(settings), settings


def current_app():
    """Building the routes takes longer than most tests, and each server has its own state, so they share one."""
    wanted = load_settings()
    app, settings = _shared_app(wanted.model_dump_json(exclude={"database_url"}))
    settings.database_url = wanted.database_url
    return app


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Site(ExitStack):
    def __init__(self, url, folder, capture):
        super().__init__()
        self.url, self.folder, self._capture = url, folder, capture

    def attempt(self, *arguments):
        self._capture.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *self._capture.readouterr())

    def run(self, *arguments):
        outcome = self.attempt(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome.out

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def fails(self, *arguments):
        outcome = self.attempt(*arguments)
        assert (outcome.status != 0, outcome.out) == (True, "")
        return outcome.err

    def file(self, content, name="posts.csv"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load(self, posts, *options):
        return self.json("import", self.file(json.dumps(posts), "posts.json"), "--public", *options)

    def load_graph(self, edges):
        rows = "".join(f"{source},{target},{weight!r},{forum}\n" for source, target, weight, forum in edges)
        self.run("learn", "--graph", self.file("source,target,weight,forum\n" + rows, "graph.csv"))

    def count_rows(self, table):
        with Database(self.url) as database, database.read() as connection:
            return connection.scalar(select(func.count()).select_from(table))

    def key(self, role):
        return self.run("keys", "create", "--role", role).strip()

    @contextmanager
    def server(self, port=0):
        """An admin's client of a new API process."""
        headers = bearer(self.key("admin"))
        server = uvicorn.Server(uvicorn.Config(current_app(), port=port, log_config=None, access_log=False, ws="none"))
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            eventually(lambda: server.started or not thread.is_alive(), 200)
            port = server.servers[0].sockets[0].getsockname()[1]
            with Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, verify=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()

    def start(self, *arguments, **variables):
        """A command in a process of its own, which is killed when the test ends."""
        log = self.enter_context((self.folder / "processes.log").open("a"))
        command = [sys.executable, "-m", "app.cli", *map(str, arguments)]
        process = self.enter_context(subprocess.Popen(command, env={**os.environ, **variables}, stderr=log, stdout=log))
        self.callback(process.kill)
        return process

    def serve(self, *options, **variables):
        """`threadlift serve` in a process of its own, and an admin's client of it."""
        port, headers = free_port(), bearer(self.key("admin"))
        process = self.start("serve", "--port", port, *options, **variables)
        client = self.enter_context(
            Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, verify=False)
        )
        eventually(client.is_ready, 200)
        return process, client

    def routes(self, pages_only=False):
        """Each method and pattern that the service answers, documented or not."""
        routes = (route for route in iter_route_contexts(current_app().routes) if route.methods)
        return [
            (method, route.path_format)
            for route in routes
            for method in sorted(route.methods - {"HEAD"})
            if not pages_only or isinstance(route.original_route, PageRoute)
        ]

    @cached_property
    def api(self):
        return self.enter_context(self.server())


class Client(httpx.Client):
    def ok(self, method, path, body=None, **params):
        response = self.request(method, path, json=body, params=params)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def is_ready(self):
        try:
            return self.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def add(self, *posts):
        return self.ok("POST", "/posts", list(posts))

    def sidebar(self, user, **params):
        return self.ok("GET", f"/sidebar/{quote(user, safe='')}", **{"record": False, **params})

    def offered(self, user, **params):
        return [thread["thread_id"] for thread in self.sidebar(user, **{"size": 100, **params})["threads"]]

    def scores(self, user, **params):
        return {thread["thread_id"]: thread["score"] for thread in self.sidebar(user, **params)["threads"]}

    def job(self, job_id):
        return self.ok("GET", f"/jobs/{job_id}")

    def finished(self, job_id):
        eventually(lambda: self.job(job_id)["status"] not in ("queued", "running"), 200)
        return self.job(job_id)

    def stats(self):
        return self.ok("GET", "/stats")
