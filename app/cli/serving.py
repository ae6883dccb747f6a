"""threadlift serve and demo."""

import json
import os
import socket
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.terminal import note, open_database, progress_bars, say
from app.cli.workers import supervised_worker
from app.errors import UserError

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=1, max=65535, help="The port to listen on.")]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, Option(min=1, help="API processes.")] = 1,
    worker: Annotated[bool, Option(help="Also start a job worker.")] = True,
) -> None:
    """Serve the API, with a job worker in its own process."""
    import uvicorn

    _require_free(host, port)
    open_database().close()  # A bad URL or schema fails here, with one message.
    note("Loading the forum. The first start also compiles the rankers, which takes a little while.")
    with supervised_worker() if worker else nullcontext():
        # Paths name members, so they are not logged.
        uvicorn.run(
            "app.api.application:create_app", factory=True, host=host, port=port, workers=workers, access_log=False
        )


def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve a generated forum from a temporary database."""
    from app import clock
    from app.demo.site import build_site

    _require_free(host, port)
    with tempfile.TemporaryDirectory(prefix="threadlift-demo-") as folder:
        os.environ["THREADLIFT_DATABASE_URL"] = f"sqlite:///{Path(folder) / 'demo.db'}"
        note("Generating a forum and learning from it.")
        with open_database() as database, progress_bars() as progress:
            site = build_site(database, progress)
        address, key = f"http://{host}:{port}", f'-H "Authorization: Bearer {site.admin_key}"'
        post = {
            "post_id": "demo-1",
            "thread_id": site.thread,
            "user_id": site.member,
            "created_at": clock.to_iso(clock.now()),
        }
        for line in (
            f"The demo's API docs: {address}/docs",
            "A member's sidebar:",
            f"  curl {key} {address}/sidebar/{site.member}",
            "A new post, which the next sidebar reflects:",
            f"  curl {key} -H \"Content-Type: application/json\" -d '{json.dumps([post])}' {address}/posts",
            "Counts:",
            f"  curl {key} {address}/stats",
        ):
            say(line)
        serve(host, port)


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UserError(
            f"Can't listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from error
