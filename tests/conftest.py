import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

POSTGRES_URL = os.environ.get("THREADLIFT_TEST_POSTGRES_URL")


def pytest_terminal_summary(terminalreporter):
    if not POSTGRES_URL:
        terminalreporter.write_line("Skipped the Postgres tests: set THREADLIFT_TEST_POSTGRES_URL to run them.")


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path / 'site.db'}"
        return
    if not POSTGRES_URL:
        pytest.skip("no Postgres: THREADLIFT_TEST_POSTGRES_URL is not set")
    import psycopg
    from sqlalchemy import make_url

    name = f"threadlift_test_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES_URL, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        yield make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")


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
