"""threadlift serve and demo."""

import json
import os
import secrets
import socket
import sys
import tempfile
from contextlib import chdir, nullcontext
from typing import Annotated

from typer import Option

from app.cli.terminal import note, open_database, progress_bars, say
from app.cli.workers import supervised_worker
from app.errors import UserError

SHUTDOWN_SECONDS = 20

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

    from app.service.logs import log_config
    from app.settings import load_settings

    _require_free(host, port)
    open_database().close()  # A bad URL or schema fails here, with one message.
    if sys.stderr.isatty():
        note("Loading the forum. The first start also compiles the rankers, which takes a little while.")
    with supervised_worker() if worker else nullcontext(), tempfile.TemporaryDirectory(prefix="threadlift-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            "app.service.application:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_config=log_config(load_settings().log_level),
            server_header=False,
            access_log=False,  # Paths name members.
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=120,  # Loading a large forum can keep a process from answering.
        )


def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve a generated forum from a temporary database."""
    from app import clock
    from app.demo.site import build_site

    _require_free(host, port)
    with tempfile.TemporaryDirectory(prefix="threadlift-demo-") as folder, chdir(folder):
        # In a folder with no .env, and with none of the real site's settings.
        for name in [name for name in os.environ if name.upper().startswith("THREADLIFT_")]:
            del os.environ[name]
        os.environ.update(
            THREADLIFT_TOKEN_SECRET=secrets.token_hex(32),
            THREADLIFT_THREAD_URL="/demo?thread={thread_id}",
            THREADLIFT_LOG_LEVEL="warning",
        )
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
            f"The dashboard, and a sample forum page: {address}/sign-in#{site.admin_key}",
            f"The API docs: {address}/docs",
            "A member's sidebar:",
            f"  curl {key} {address}/sidebar/{site.member}",
            "A new post, which the next sidebar reflects:",
            f"  curl {key} -H \"Content-Type: application/json\" -d '{json.dumps([post])}' {address}/posts",
            "A quote for two ads:",
            f'  curl {key} "{address}/tisa/policy?user={site.influencer}&value=10&value=8"',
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
