"""The pages and their files."""

import gzip
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from app.api.access import AsAnyone
from app.charts.files import browser_library
from app.web import access, advertise, experiments, jobs, members, overview, sample, signing_in

STATIC = Path(__file__).with_name("static")
CACHED = {"Cache-Control": "public, max-age=3600"}

router = APIRouter(include_in_schema=False)
_library: list[bytes] = []


def add_pages(app: FastAPI) -> None:
    for module in (signing_in, overview, members, access, jobs, experiments, advertise, sample):
        app.include_router(module.router)
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC))


@router.get("/widget.js")
async def get_widget() -> Response:
    return FileResponse(STATIC / "widget.js", headers=CACHED, media_type="text/javascript")


@router.get("/static/vega.js")
async def get_chart_library(request: Request, live: AsAnyone) -> Response:
    if not _library:
        _library[:] = [await live.annex.run(browser_library)]
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(
            _library[0], 200, {**CACHED, "Content-Encoding": "gzip", "Vary": "Accept-Encoding"}, "text/javascript"
        )
    return Response(gzip.decompress(_library[0]), media_type="text/javascript")
