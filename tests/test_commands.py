import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from app.store.database import Database
from app.store.tables import metadata
from tests.conftest import ROOT
from tests.sites import eventually, free_port, post

COMMAND = Path(sys.executable).with_name("threadlift")


def test_the_demo_prints_lines_that_work_and_leaves_nothing_behind(tmp_path):
    port = free_port()
    environment = {**os.environ, "THREADLIFT_DATABASE_URL": "sqlite:///real.db", "TMPDIR": str(tmp_path)}

    def is_ready():
        assert demo.poll() is None
        try:
            return httpx.get(f"http://127.0.0.1:{port}/readyz").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(
        [COMMAND, "demo", "--port", str(port)], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            eventually(is_ready, 200)
            os.set_blocking(demo.stdout.fileno(), False)
            replies = []
            for words in map(shlex.split, re.findall(r"curl .*", demo.stdout.read())):
                headers = dict(words[n + 1].split(": ") for n, word in enumerate(words) if word == "-H")
                body = words[words.index("-d") + 1] if "-d" in words else None
                replies.append(
                    httpx.request("POST" if body else "GET", words[-1], headers=headers, content=body).json()
                )
        finally:
            demo.terminate()
    assert [bool(thread["title"]) for thread in replies[0]["threads"]] == [True] * 5
    assert replies[1]["accepted"] == 1
    assert (replies[2]["deal"], replies[3]["edges"] > 100) == (True, True)
    assert list(tmp_path.iterdir()) == []


def test_help_does_not_import_the_numeric_stack():
    code = "import sys; from app.cli.main import run; run(['--help']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "polars", "sqlalchemy", "typer"}.intersection(modules) == {"typer"}


def test_the_wheel_makes_its_schema_outside_the_checkout(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    code = "import app.cli.main as cli; print(cli.__file__); cli.run(['keys', 'create', '--role', 'forum'])"
    environment = {**os.environ, "THREADLIFT_DATABASE_URL": ""}
    location, key = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    ).splitlines()
    assert Path(location).is_relative_to(tmp_path)
    assert key.startswith("tl_")


def test_the_migrations_make_the_declared_schema(database_url):
    with Database(database_url) as database, database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_is_refused(site):
    with Database(site.url) as database, database.write() as write:
        write.connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "newer release" in site.fails("keys", "list")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://user:hunter2@localhost/forum", "THREADLIFT_DATABASE_URL must look like"),
        ("nonsense", "THREADLIFT_DATABASE_URL must look like"),
        ("postgres://user:hunter2@127.0.0.1:{port}/forum", "The database failed"),
        ("sqlite:///no/such/folder.db", "No such file"),
    ],
)
def test_a_bad_database_url_gets_one_message(open_site, url, cause):
    message = open_site(url.format(port=free_port())).fails("keys", "list")
    assert cause in message
    assert message.count("\n") == 1
    assert "hunter2" not in message


def test_titles_stay_text_in_the_terminal(sqlite_site):
    sqlite_site.load([post("1", "a", 0, title="[red]x[/nope] \x1b[2J :smile:")])
    assert "[red]x[/nope] \\x1b[2J :smile:" in sqlite_site.run("sidebar", "b")
