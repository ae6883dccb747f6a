"""The default algorithm, and the models."""

from typing import Annotated

from fastapi import APIRouter, Body, Path

from app.api.access import AsAdmin
from app.fields import Strict
from app.sidebar.algorithms import Algorithm
from app.store import models
from app.store.site import set_default_algorithm

router = APIRouter(prefix="/admin", tags=["Admin"])

Version = Annotated[int, Path(ge=1, lt=2**31)]


class DefaultAlgorithm(Strict):
    algorithm: Algorithm


@router.get("/algorithm")
async def get_default_algorithm(live: AsAdmin) -> DefaultAlgorithm:
    """The algorithm of a request that names none."""
    return DefaultAlgorithm.model_validate({"algorithm": live.replica.algorithm})


@router.put("/algorithm")
async def put_default_algorithm(
    choice: Annotated[DefaultAlgorithm, Body(examples=[{"algorithm": "tabi-live"}])], live: AsAdmin
) -> DefaultAlgorithm:
    """Choose the algorithm of a request that names none."""
    await live.write(lambda write: set_default_algorithm(write, choice.algorithm))
    return choice


@router.get("/models")
async def list_models(live: AsAdmin) -> list[models.ModelListing]:
    """The models that are kept, newest first."""
    return await live.read(models.list_models)


@router.post("/models/{version}/activate")
async def activate_model(version: Version, live: AsAdmin) -> models.ModelListing:
    """Go back to an earlier model. It is pinned: scheduled relearning leaves it in place until you relearn."""
    await live.write(lambda write: models.activate_model(write, version))
    return await live.read(lambda connection: models.find_model(connection, version))
