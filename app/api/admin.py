"""The site's settings."""

from typing import Annotated

from fastapi import APIRouter, Body

from app.api.access import AsAdmin
from app.api.fields import Strict
from app.sidebar.algorithms import Algorithm
from app.store.site import set_default_algorithm

router = APIRouter(prefix="/admin", tags=["Admin"])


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
