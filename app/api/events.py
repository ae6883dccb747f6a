"""POST /events."""

from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Body
from pydantic import BaseModel

from app import limits
from app.api.access import AsForum
from app.fields import Id, Strict, TextId
from app.store.engagement import EVENT_SCHEMA, add_events

router = APIRouter(tags=["Sidebars"])

EXAMPLE = {"user_id": "42", "thread_id": "1807", "type": "click", "request_id": "9f2c4e0a7b1d48c6a3e5f70812d4b6c9"}


class Event(Strict):
    user_id: Id
    thread_id: Id
    type: Literal["read", "click", "dismiss"]
    request_id: TextId | None = None
    """That of the sidebar which showed the thread."""


class Accepted(BaseModel):
    accepted: int


@router.post("/events")
async def record_events(
    events: Annotated[list[Event], Body(max_length=limits.BATCH, examples=[[EXAMPLE]])], live: AsForum
) -> Accepted:
    """A thread that was read or clicked leaves the member's sidebar until its next post; a dismissed one, for good."""
    await live.write(lambda write: add_events(write, pl.DataFrame([vars(event) for event in events], EVENT_SCHEMA)))
    return Accepted(accepted=len(events))
