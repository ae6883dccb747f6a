"""Read a table from a file, whatever its format, compression and encoding."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import chardet
from xopen import xopen

from app.errors import UserError
from app.ingest.columns import Layout
from app.ingest.delimited import read_delimited
from app.ingest.records import read_json, read_parquet, read_workbook
from app.ingest.table import Table

ZIP, OLD_EXCEL, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin"}


def read_table(path: Path, layout: Layout, encoding: str | None = None) -> Table:
    data = _read_bytes(path)
    if data.startswith(PARQUET):
        table = read_parquet(data, layout)
    elif data.startswith((ZIP, OLD_EXCEL)):
        table = read_workbook(data, layout)
    else:
        text, encoding = _decode(data, path, encoding)
        del data
        if not text.strip():
            raise UserError(f"{path} is empty.")
        table = read_json(text, layout) if _is_json(text) else read_delimited(text, layout)
        if not encoding.lower().startswith("utf") and not text.isascii():
            table.notes.append(f"The text was read as {encoding}. If accents look wrong, name another with --encoding.")
    table.drop_blanks()
    return table


def _read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        data = file.read()
        return _unzip(data, path) if data.startswith(ZIP) else data


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed. Whatever fails while they are read is put down to the file."""
    try:
        with path.open("rb") as raw, xopen(raw, "rb", threads=0) as file:
            yield file
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from error
    except Exception as error:  # Each decompressor has its own classes of error.
        if isinstance(error, UserError):
            raise
        raise UserError(f"{path} is damaged or cut short ({error}). Export or download it again.") from error


def _unzip(data: bytes, path: Path) -> bytes:
    """The archive's one file, or the archive itself if it is a workbook."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if WORKBOOK_PARTS.intersection(archive.namelist()):
            return data
        names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
        if len(names) != 1:
            raise UserError(f"{path} holds {len(names)} files. Unpack it and give the one to read.")
        return archive.read(names[0])


def _decode(data: bytes, path: Path, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8, and the encoding that it had."""
    encoding = (
        encoding
        or chardet.detect(
            data, max_bytes=len(data) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
        )["encoding"]
    )
    if encoding is None:
        raise UserError(f"{path} is not text. Save it as CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")
    try:
        return data.decode(encoding, errors="replace").removeprefix("\ufeff").encode(), encoding
    except LookupError as error:
        raise UserError(f"--encoding: {encoding!r} is unknown. Use a name such as utf-8 or cp1252.") from error


def _is_json(text: bytes) -> bool:
    # A header such as [Post ID],[Topic ID] is not.
    start = b"".join(text[:1000].split())
    return start.startswith((b'{"', b"{}", b"[{", b"[]", b"[["))
