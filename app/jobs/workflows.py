"""The jobs, as DBOS workflows. A step can run twice, so each is safe to repeat."""

import logging
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from dbos import DBOS

from app.discourse.sync import repair
from app.errors import CancelledError, UserError
from app.jobs import evaluate, learn, simulate
from app.progress import Progress
from app.settings import Settings
from app.simulation.parameters import Simulation
from app.store.database import UNAVAILABLE, Database
from app.store.snapshots import shared_snapshot

PARTS_QUEUE = "simulation-part"
REPORT_SECONDS = 0.5
RESTARTS = 25
# About an hour of retries while the database is out of reach.
RETRIES = 360
STAGES = {
    "Reading posts": (0.0, 0.1),
    "Learning influence": (0.1, 0.4),
    "Studying past joins": (0.4, 0.95),
    "Replaying joins": (0.1, 1.0),
    "Simulating": (0.0, 1.0),
    "Reading permissions": (0.0, 0.1),
    "Checking threads": (0.1, 0.3),
    "Checking posts": (0.4, 1.0),
}
"""Where each stage begins and ends in its job's progress."""

Parameters = dict[str, Any]
Result = TypeVar("Result")
logger = logging.getLogger("threadlift")


def register(database: Database, settings: Settings) -> None:
    @DBOS.workflow(name="relearn", max_recovery_attempts=RESTARTS)
    def relearn(parameters: Parameters) -> Parameters:
        return _step(
            lambda progress: learn.learn(database, window_days=settings.window_days, progress=progress, **parameters)
        )

    @DBOS.workflow(name="evaluation", max_recovery_attempts=RESTARTS)
    def evaluation(parameters: Parameters) -> Parameters:
        days = settings.window_days
        return _step(lambda progress: evaluate.evaluate(database, window_days=days, progress=progress, **parameters))

    @DBOS.workflow(name="sync", max_recovery_attempts=RESTARTS)
    def sync(parameters: Parameters) -> Parameters:
        return _step(lambda progress: repair(database, settings, progress))

    loading = threading.Lock()

    @lru_cache(2)
    def load_once(job_id: str, parameters: str) -> simulate.Loaded:
        simulation = Simulation.model_validate_json(parameters)
        inputs = shared_snapshot(database, job_id, lambda: simulate.read_inputs(database, simulation))
        return simulate.prepare(simulation, inputs)

    def load(job_id: str, simulation: Simulation) -> simulate.Loaded:
        with loading:
            return load_once(job_id, simulation.model_dump_json())

    @DBOS.workflow(name=PARTS_QUEUE, max_recovery_attempts=RESTARTS)
    def simulation_part(job_id: str, parameters: Parameters, span: list[int]) -> list[dict[str, float]]:
        simulation, part = Simulation(**parameters), simulate.Part(*span)
        return _step(lambda progress: simulate.run_part(load(job_id, simulation), simulation, part, progress))

    @DBOS.workflow(name="simulation", max_recovery_attempts=RESTARTS)
    def simulation(parameters: Parameters) -> Parameters:
        simulation, job_id, outcomes = Simulation(**parameters), str(DBOS.workflow_id), []
        parts = [
            DBOS.enqueue_workflow(PARTS_QUEUE, simulation_part, job_id, parameters, list(part))
            for part in simulate.split(simulation)
        ]
        DBOS.wake_queue(PARTS_QUEUE)
        try:
            for part in parts:
                outcomes.append(part.get_result(polling_interval_sec=0.05))
                DBOS.wake_queue(PARTS_QUEUE)
                DBOS.update_workflow_attributes(
                    job_id, {"stage": "Simulating", "progress": len(outcomes) / (len(parts) + 1)}
                )
        except Exception:
            DBOS.cancel_workflows([part.workflow_id for part in parts[len(outcomes) + 1 :]])
            raise
        return _step(lambda progress: simulate.conclude(load(job_id, simulation), simulation, outcomes))


@DBOS.step(
    name="work",
    retries_allowed=True,
    max_attempts=RETRIES,
    max_interval_seconds=10,
    should_retry=lambda error: isinstance(error, UNAVAILABLE),
)
def _step(work: Callable[[Progress], Result]) -> Result:
    try:
        return work(_reporter(str(DBOS.workflow_id)))
    except (UserError, *UNAVAILABLE):
        raise
    except Exception as error:
        logger.exception("A job failed")
        cause = "ran out of memory" if isinstance(error, MemoryError) else "failed. Its log has the cause"
        raise UserError(f"The worker {cause}.") from error


def _reporter(job_id: str) -> Progress:
    """Records the job's progress, and stops its work once it is cancelled."""
    reported_at = 0.0

    def report(stage: str, done: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at < REPORT_SECONDS and done < 1:
            return
        reported_at = time.monotonic()
        found = DBOS.list_workflows(workflow_ids=[job_id], load_input=False, load_output=False)
        if not found or found[0].status == "CANCELLED":
            raise CancelledError("The job was cancelled.")
        if stage in STAGES:
            start, end = STAGES[stage]
            DBOS.update_workflow_attributes(
                job_id, {"stage": stage, "progress": round(start + done * (end - start), 3)}
            )

    return report
