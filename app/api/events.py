"""POST /events."""

from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Body
from pydantic import BaseModel

from app import limits
from app.api.access import AsMember
from app.errors import UserError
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
    events: Annotated[list[Event], Body(max_length=limits.BATCH, examples=[[EXAMPLE]])], caller: AsMember
) -> Accepted:
    """A thread that was read or clicked leaves the member's sidebar until its next post; a dismissed one, for good."""
    live, kept = caller.live, events
    if caller.token:
        if len(events) > limits.MEMBER_EVENTS:
            raise UserError(f"body: a member's token may send at most {limits.MEMBER_EVENTS} events at a time.")
        for event in events:
            caller.require_own(event.user_id)
        # A browser may not create threads. The reply is the same, so it doesn't tell which exist.
        kept = [event for event in events if live.replica.state.threads.key_of(event.thread_id)]
    await live.write(lambda write: add_events(write, pl.DataFrame([vars(event) for event in kept], EVENT_SCHEMA)))
    return Accepted(accepted=len(events))
