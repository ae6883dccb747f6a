"""Health checks and counts."""

from fastapi import APIRouter, HTTPException, Request

from app.api.access import AsAdmin
from app.store.stats import Stats, read_stats

router = APIRouter(tags=["Status"])


@router.get("/healthz")
async def check_health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
async def check_readiness(request: Request) -> dict[str, str]:
    """The process can serve sidebars."""
    if not request.app.state.live.is_current:
        raise HTTPException(503, "The database has been out of reach for too long.")
    return {"status": "ok"}


@router.get("/stats")
def get_stats(live: AsAdmin) -> Stats:
    """How many members, threads, posts and influence edges there are, and which model is active."""
    with live.database.read() as connection:
        return read_stats(connection)
