"""Submit, read and cancel jobs. DBOS keeps them: in the schema `dbos` on Postgres, or in a second SQLite file."""

import threading
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from typing_extensions import TypedDict

from app import clock, limits
from app.errors import BusyError, MissingError
from app.store.database import Database
from app.store.models import read_basis

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions, WorkflowStatus

APPLICATION = "threadlift"
VERSION = "1"
"""Workers take only their own version's jobs. It changes with the order of a job's steps, and not with each release."""

Kind = Literal["relearn", "evaluation", "simulation", "sync"]
"""The name of a job's workflow, and of its queue."""
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
STATUSES: dict[str, Status] = {
    "ENQUEUED": "queued",
    "PENDING": "running",
    "SUCCESS": "succeeded",
    "ERROR": "failed",
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": "failed",
    "CANCELLED": "cancelled",
}
CRASHED = "The job's worker died each time that it ran it. It may have run out of memory."


class Job(TypedDict):
    job_id: str
    kind: str
    status: Status
    progress: float
    stage: str | None
    parameters: dict[str, Any]
    result: dict[str, Any] | None
    error: str | None
    created_at: str
    finished_at: str | None


def system_url(database: Database) -> str:
    url = database.engine.url
    if url.get_backend_name() == "sqlite":
        # Apart, so that jobs never wait for an import's write lock.
        url = url.set(database=f"{url.database}-jobs")
        if not Path(str(url.database)).exists():
            Path(str(url.database)).touch(mode=0o600)
    return url.render_as_string(hide_password=False)


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connected: DBOSClient | None = None
        self._lock = threading.RLock()

    def close(self) -> None:
        if self._connected:
            self._connected.destroy()

    def count_queued(self) -> int:
        return len(self._waiting(list(get_args(Kind))))

    def submit(self, kind: Kind, parameters: dict[str, Any]) -> str:
        if self.count_queued() >= limits.QUEUED_JOBS:
            raise BusyError(f"{limits.QUEUED_JOBS} jobs are queued already. Wait, cancel some, or start a worker.")
        return self._enqueue(kind, parameters, None)

    def sync(self, *, scheduled_as: str | None = None) -> str:
        """Join a repair that has yet to end."""
        return self._enqueue("sync", {}, scheduled_as and f"sync-{scheduled_as}", "sync")

    def relearn(self, *, scheduled_as: str | None = None) -> str:
        """Join a run that has yet to start, or that began with the posts as they are now."""
        with self._lock:
            parameters = {"scheduled": scheduled_as is not None}
            for waiting in self._waiting(["relearn"]):
                if scheduled_as or not _parameters(waiting)["scheduled"]:
                    return waiting.workflow_id
            with self._database.read() as connection:
                revision = read_basis(connection).revision
            return self._enqueue(
                "relearn", parameters, scheduled_as and f"relearn-{scheduled_as}", f"{revision} {parameters}"
            )

    def get(self, job_id: str) -> Job:
        found = self._client.list_workflows(workflow_ids=[job_id], name=list(get_args(Kind)))
        if not found:
            raise MissingError("There is no such job. GET /jobs lists them.")
        return _describe(found[0])

    def latest(
        self, limit: int = 50, offset: int = 0, kind: Kind | None = None, status: Status | None = None
    ) -> list[Job]:
        found = self._client.list_workflows(
            name=kind or list(get_args(Kind)),
            status=[name for name, meaning in STATUSES.items() if status in (None, meaning)],
            limit=limit,
            offset=offset,
            sort_desc=True,
        )
        return [_describe(workflow) for workflow in found]

    def overview(self) -> list[Job]:
        """The latest few of each kind, so that scheduled ones don't crowd out the rest."""
        jobs = [
            job
            for kind in get_args(Kind)
            for job in self.latest(6 if kind in ("evaluation", "simulation") else 2, kind=kind)
        ]
        return sorted(jobs, key=lambda job: job["created_at"], reverse=True)

    def cancel(self, job_id: str) -> Job:
        """A job that has ended stays as it is."""
        if self.get(job_id)["status"] in ("queued", "running"):
            self._client.cancel_workflow(job_id, cancel_children=True)
        return self.get(job_id)

    def _waiting(self, kinds: list[str]) -> "list[WorkflowStatus]":
        return self._client.list_workflows(name=kinds, status="ENQUEUED", load_output=False)

    def _enqueue(self, kind: Kind, parameters: dict[str, Any], job_id: str | None, sharing: str | None = None) -> str:
        options: EnqueueOptions = {
            "workflow_name": kind,
            "queue_name": kind,
            "app_version": VERSION,
            "workflow_id": job_id or uuid.uuid4().hex,
        }
        if sharing:
            options.update({"deduplication_id": sharing, "duplication_policy": "return-existing"})
        return self._client.enqueue(options, parameters).get_workflow_id()

    @property
    def _client(self) -> "DBOSClient":
        """DBOS is slow to import, so it waits for its first use."""
        with self._lock:
            if self._connected is None:
                from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer

                with self._database.read() as connection:
                    read_basis(connection)  # So that an outage fails as it does elsewhere.
                DBOS.migrate(system_url(self._database))
                self._connected = DBOSClient(
                    system_database_url=system_url(self._database),
                    serializer=DBOSPortableJSONSerializer(),
                    application_name=APPLICATION,
                    retry_connection_errors=False,
                )
            return self._connected


def _parameters(workflow: "WorkflowStatus") -> dict[str, Any]:
    parameters: dict[str, Any] = workflow.input["args"][0] if workflow.input else {}
    return parameters


def _describe(workflow: "WorkflowStatus") -> Job:
    status, reported = STATUSES[workflow.status], workflow.attributes or {}
    return Job(
        job_id=workflow.workflow_id,
        kind=workflow.name,
        status=status,
        progress=1.0 if status == "succeeded" else reported.get("progress", 0.0),
        stage=reported.get("stage") if status == "running" else None,
        parameters=_parameters(workflow),
        result=workflow.output,
        error=str(workflow.error or CRASHED) if status == "failed" else None,
        created_at=clock.to_iso(1000 * (workflow.created_at or 0)),
        finished_at=clock.to_iso(1000 * workflow.completed_at) if workflow.completed_at else None,
    )
