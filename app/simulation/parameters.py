"""What a simulation takes. The defaults are those of the TABI paper's section 6.3."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from app import limits
from app.fields import Id, Strict

Allocation = Literal["none", "random", "rpa", "teabif", "tabi"]
Chance = Annotated[float, Field(ge=0, le=1)]

EXPERIMENTS: dict[str, tuple[str, list[Any]]] = {
    "threads": ("threads", [30, 40, 50]),
    "visits": ("visits", ["fitted", "power_law", "constant"]),
    "slots": ("slot", list(range(2, 11))),
}
"""The parameter that each one varies, and its values."""


class Simulation(Strict):
    experiment: Literal["threads", "visits", "slots"] | None = None
    """One of the paper's: 30, 40 and 50 threads; its three visit sequences; or allocation slots 2 to 10."""
    model: int | None = Field(default=None, ge=1, lt=2**31)
    """The model's version. The active one if left out."""
    calibrate: bool = True
    """Refit a learned model's weights, to allow for the threads that members never visit."""
    forum: Id | None = None
    """The forum that the threads are in. The busiest if left out."""
    algorithms: list[Allocation] = Field(default=["none", "random", "teabif", "tabi"], min_length=1, max_length=5)
    """`none` always runs, as the baseline. The experiment `threads` adds `rpa` if this is left out."""
    threads: int = Field(default=40, ge=1, le=1000)
    sidebar_size: int = Field(default=5, ge=1, le=limits.SIDEBAR_SIZE)
    slot: int = Field(default=2, ge=1, le=200)
    """The time slot in which sidebars are shown."""
    slots: int = Field(default=15, ge=1, le=200)
    """How many time slots a thread lives."""
    boost: Chance = 0.8
    """The chance that a member visits a thread in their sidebar. The experiment `slots` takes 0.5 if left out."""
    visits: Literal["fitted", "power_law", "constant"] | Chance | Annotated[list[Chance], Field(max_length=200)] = (
        "fitted"
    )
    """The chance of a visit in slot t: fitted to the posts, 0.3·t^−0.6, 0.1, or your own for every slot or for each."""
    first_visit: Chance = 0.1
    """The first slot's chance under `fitted`, since posts show only the shape."""
    reading: Literal["next_slot", "same_slot"] = "next_slot"
    """When a post can first be read. `same_slot` is the paper's pseudocode, under which its Theorem 1 fails."""
    groups: int = Field(default=500, ge=1, le=10_000)
    """How many times the threads' first participants are drawn."""
    runs: int = Field(default=1000, ge=1, le=100_000)
    """How many futures are drawn for each group."""
    rpa_samples: int = Field(default=100, ge=1, le=10_000)
    """The futures behind each of RPA's estimates."""
    rpa_groups: int = Field(default=50, ge=1, le=10_000)
    """RPA is slow, so it takes part in only this many groups."""
    seed: int = Field(default=0, ge=0, lt=2**53)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.experiment == "threads" and "algorithms" not in self.model_fields_set:
            self.algorithms = ["none", "random", "rpa", "teabif", "tabi"]
        if self.experiment == "slots" and "boost" not in self.model_fields_set:
            self.boost = 0.5
        self.algorithms = list(dict.fromkeys(["none", *self.algorithms]))
        if isinstance(self.visits, list) and len(self.visits) != self.slots:
            raise ValueError(f"visits should have one chance for each of the {self.slots} slots")
        settings = self.settings()
        if (last := max(setting.slot for setting in settings)) > self.slots:
            raise ValueError(f"slots should be at least the slot of the sidebars, {last}")
        if self.groups * self.runs * sum(setting.threads for setting in settings) > limits.SIMULATED_THREADS:
            raise ValueError(
                f"groups × runs × threads, over all settings, should be at most {limits.SIMULATED_THREADS:,}"
            )
        return self

    def settings(self) -> list[Self]:
        if self.experiment is None:
            return [self]
        name, values = EXPERIMENTS[self.experiment]
        return [self.model_copy(update={name: value}) for value in values]
