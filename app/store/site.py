"""Choices that hold for the whole site."""

from app.store.database import Write
from app.store.tables import site


def set_default_algorithm(write: Write, algorithm: str) -> None:
    write.connection.execute(site.update().values(algorithm=algorithm))
    write.touched.access = True
