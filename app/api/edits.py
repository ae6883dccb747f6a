"""The routes that change posts, threads, members and forums."""

from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Body, Path
from pydantic import BaseModel, Field, StrictBool, model_validator

from app import limits
from app.api.access import AsForum
from app.fields import Id, Link, Name, Strict, TextId
from app.store import edits
from app.store.database import Database
from app.store.forums import declare_forum

router = APIRouter()

PathId = Annotated[TextId, Path(alias="id")]
# The default of a field that may be left out but may not be null.
ABSENT: Any = None


class Patch(Strict):
    def given(self, *but: str) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude=set(but))


class ThreadPatch(Patch):
    state: Literal["open", "closed", "hidden"] = ABSENT
    """Setting it also restores a deleted thread."""
    forum: Id = ABSENT
    title: Name | None = None
    url: Link | None = None
    deleted: StrictBool = ABSENT
    """False restores the thread in the state that it had."""


class NamedThreadPatch(ThreadPatch):
    thread_id: Id


class PostPatch(Patch):
    thread_id: Id = ABSENT
    user_id: Id | None = None
    """Null makes it a guest's."""
    deleted: StrictBool = ABSENT


class MemberPatch(Patch):
    name: Name | None = None
    bot: StrictBool = ABSENT
    """A bot's posts are activity in a thread, but nothing is learned from them."""
    personalise: StrictBool = ABSENT
    """If false, the member gets `latest`, and is neither learned from nor logged."""


class ForumAccess(Strict):
    public: StrictBool
    groups: list[Id] = Field(default=[], max_length=limits.QUERY_LIST)
    """Who may read a forum that is not public. With none, nobody is shown its threads."""
    name: Name | None = None

    @model_validator(mode="after")
    def _public_or_groups(self) -> Self:
        if self.public and self.groups:
            raise ValueError("groups restrict a forum, so public should be false")
        return self


class Updated(BaseModel):
    updated: int = 1


@router.patch("/threads", tags=["Threads"])
async def edit_threads(
    patches: Annotated[
        list[NamedThreadPatch], Body(max_length=limits.BATCH, examples=[[{"thread_id": "1807", "state": "closed"}]])
    ],
    live: AsForum,
) -> Updated:
    """Change many threads, all or none."""
    await live.write(
        lambda write: edits.edit_threads(write, [(patch.thread_id, patch.given("thread_id")) for patch in patches])
    )
    return Updated(updated=len(patches))


@router.patch("/threads/{id:path}", tags=["Threads"])
async def edit_thread(
    id_: PathId, patch: Annotated[ThreadPatch, Body(examples=[{"state": "closed"}])], live: AsForum
) -> Updated:
    """Close, hide, reopen, move or rename a thread, even one not yet seen. No later post undoes it."""
    await live.write(lambda write: edits.edit_threads(write, [(id_, patch.given())]))
    return Updated()


@router.delete("/threads/{id:path}", status_code=204, tags=["Threads"])
async def delete_thread(id_: PathId, live: AsForum) -> None:
    """Take a thread out of sidebars and learning, until a PATCH restores it."""
    await live.write(lambda write: edits.edit_threads(write, [(id_, {"deleted": True})]))


@router.patch("/posts/{id:path}", tags=["Posts"])
async def edit_post(
    id_: PathId, patch: Annotated[PostPatch, Body(examples=[{"thread_id": "1808"}])], live: AsForum
) -> Updated:
    """Move a post to another thread or member, or restore it."""
    await live.write(lambda write: edits.edit_post(write, id_, patch.given()))
    return Updated()


@router.delete("/posts/{id:path}", status_code=204, tags=["Posts"])
async def delete_post(id_: PathId, live: AsForum) -> None:
    """Take a post out of its thread, until a PATCH restores it."""
    await live.write(lambda write: edits.edit_post(write, id_, {"deleted": True}))


@router.patch("/users/{id:path}", tags=["Members"])
async def edit_member(
    id_: PathId, patch: Annotated[MemberPatch, Body(examples=[{"personalise": False}])], live: AsForum
) -> Updated:
    """Name a member, mark a bot, or opt a member out."""
    await live.write(lambda write: edits.edit_member(write, id_, patch.given()))
    return Updated()


@router.delete("/users/{id:path}", status_code=204, tags=["Members"])
async def erase_member(id_: PathId, live: AsForum) -> None:
    """Erase a member. This is final: their posts stay as a guest's, and no import brings them back."""
    await live.write(lambda write: edits.erase_members(write, [id_]))
    await live.change(Database.scrub)


@router.put("/forums/{id:path}", tags=["Forums"])
async def put_forum(
    id_: PathId, access: Annotated[ForumAccess, Body(examples=[{"public": False, "groups": ["staff"]}])], live: AsForum
) -> Updated:
    """Declare who may read a forum. Until then, no sidebar shows its threads."""
    await live.write(
        lambda write: declare_forum(write, id_, public=access.public, groups=access.groups, name=access.name)
    )
    return Updated()
