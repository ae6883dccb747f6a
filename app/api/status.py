"""Health checks and counts."""

from fastapi import APIRouter

from app.api.access import AsAdmin, AsAnyone
from app.store.stats import Stats, read_stats

router = APIRouter(tags=["Status"])


@router.get("/healthz")
async def check_health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
async def check_readiness(live: AsAnyone) -> dict[str, str]:
    """The process can serve sidebars."""
    return {"status": "ok"}


@router.get("/stats")
def get_stats(live: AsAdmin) -> Stats:
    """How many members, threads, posts and influence edges there are, and which model is active."""
    with live.database.read() as connection:
        return read_stats(connection)
