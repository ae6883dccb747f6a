import os
import shutil
import uuid
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest
from hypothesis import settings
from sqlalchemy import NullPool, create_engine, make_url

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SERVERS = {kind: os.environ.get(f"THREADLIFT_TEST_{kind.upper()}_URL") for kind in ("postgres", "mariadb")}
CHROMIUM = os.environ.get("THREADLIFT_TEST_CHROMIUM") or shutil.which("chromium")


def pytest_terminal_summary(terminalreporter):
    for kind in (kind for kind, url in SERVERS.items() if not url):
        terminalreporter.write_line(f"Skipped the {kind} tests: set THREADLIFT_TEST_{kind.upper()}_URL to run them.")
    if not CHROMIUM:
        terminalreporter.write_line("Skipped the browser tests: put chromium on PATH or in THREADLIFT_TEST_CHROMIUM.")


def connect(url):
    driver = "postgresql+psycopg" if url.startswith("postgres") else "mysql+pymysql"
    return create_engine(
        make_url(url).set(drivername=driver), poolclass=NullPool, isolation_level="AUTOCOMMIT"
    ).connect()


def server_connection(kind):
    return connect(SERVERS[kind] or pytest.skip(f"THREADLIFT_TEST_{kind.upper()}_URL is not set"))


@contextmanager
def scratch_database(kind):
    """The URL of an empty database on a real server."""
    name = f"threadlift_test_{uuid.uuid4().hex}"
    with server_connection(kind) as server:
        server.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield make_url(SERVERS[kind]).set(database=name).render_as_string(hide_password=False)
        finally:
            server.exec_driver_sql(f"DROP DATABASE {name}" + " WITH (FORCE)" * (kind == "postgres"))


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    with (
        nullcontext(f"sqlite:///{tmp_path / 'site.db'}")
        if request.param == "sqlite"
        else scratch_database("postgres") as url
    ):
        yield url


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])


@pytest.fixture
def tab(browser):
    """It fails the test on an error in a script, on anything that a page's policy blocks, and on any alert."""
    faults = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        tab.on("dialog", lambda dialog: (dialog.type == "alert" and faults.append(dialog.message)) or dialog.accept())
        yield tab
    assert faults == []


@pytest.fixture
def open_site(tmp_path, monkeypatch, capfd):
    from tests.sites import Site

    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("THREADLIFT_")]:
        monkeypatch.delenv(name)

    def open_(url):
        monkeypatch.setenv("THREADLIFT_DATABASE_URL", url)
        return Site(url, tmp_path, capfd)

    return open_


@pytest.fixture
def site(open_site, database_url):
    """An empty site on each kind of database."""
    with open_site(database_url) as site:
        yield site


@pytest.fixture
def sqlite_site(open_site, tmp_path):
    """For tests of what happens before the database is reached."""
    with open_site(f"sqlite:///{tmp_path / 'site.db'}") as site:
        yield site


@pytest.fixture
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.exists():
        pytest.skip("no real forums in ../shared/data")
    return folder
