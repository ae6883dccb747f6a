"""Alembic's entry point. `app.store.schema` passes in the connection, already locked."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
