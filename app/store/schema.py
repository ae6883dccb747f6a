"""Create and migrate the schema."""

from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from app.errors import UserError
from app.store.tables import metadata

# A wheel holds the migrations beside this file; a checkout holds them at its top.
PACKAGED = Path(__file__).with_name("migrations")
MIGRATIONS = PACKAGED if PACKAGED.exists() else Path(__file__).parents[2] / "migrations"
MIGRATION_LOCK = 0x7468726561646C


def migrate(engine: Engine) -> None:
    # File names begin with their revision, so an up-to-date database needn't import Alembic.
    revisions = sorted(path.name.split("_")[0] for path in (MIGRATIONS / "versions").glob("*.py"))
    with engine.connect() as connection:
        revision = _revision(connection)
        clashing = revision is None and set(inspect(connection).get_table_names()).intersection(metadata.tables)
    if revision == revisions[-1]:
        return
    if revision is not None and revision not in revisions:
        raise UserError(
            f"The database has schema {revision}, from a newer release or another program. "
            "Upgrade Threadlift, or set THREADLIFT_DATABASE_URL to a database of its own."
        )
    # Unless another process made them a moment ago.
    if clashing and "erased_members" not in clashing:
        raise UserError(f"The database has a table {min(clashing)!r} already. Give Threadlift a database of its own.")

    from alembic import command
    from alembic.config import Config

    with engine.connect().execution_options(sqlite_begin="BEGIN IMMEDIATE") as connection, connection.begin():
        if engine.name == "postgresql":
            connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": MIGRATION_LOCK})
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
