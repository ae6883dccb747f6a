"""Tell a dump from an ordinary export."""

from pathlib import Path

from app.errors import UserError
from app.ingest.post_file import Reading, read_post_file
from app.ingest.reddit import is_reddit_dump, read_reddit
from app.ingest.stack_exchange import find_part, read_stack_exchange
from app.ingest.table import Table


def read_path(path: Path, reading: Reading) -> Table:
    """The checked posts of a file, or of a dump's folder."""
    if path.suffix.lower() == ".7z":
        raise UserError(f"Unpack {path.name} first, and give its folder.")
    if path.is_file() and path == find_part(path.parent, "posts"):
        path = path.parent
    if not path.is_dir():
        is_dump = path.is_file() and reading == Reading() and is_reddit_dump(path)
        return read_reddit([path]) if is_dump else read_post_file(path, reading)
    if reading != Reading():
        raise UserError("A dump's format is known, so it takes no --map, --timezone, --date-format or --encoding.")
    if find_part(path, "posts"):
        return read_stack_exchange(path)
    if dumps := [file for file in sorted(path.iterdir()) if file.is_file() and is_reddit_dump(file)]:
        return read_reddit(dumps)
    raise UserError(f"The folder {path} holds neither Stack Exchange's Posts.xml nor Reddit dumps. Give a file.")
