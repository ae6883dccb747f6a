"""A process that runs jobs, starts those that are due, and takes over those of workers that have died."""

import logging
import os
import threading
import time
import uuid
from contextlib import suppress

from dbos import DBOS, DBOSPortableJSONSerializer

from app import clock
from app.discourse.link import read_link, site_url
from app.discourse.sync import confirm_notices
from app.jobs import workflows
from app.jobs.queue import APPLICATION, VERSION, Jobs, system_url
from app.settings import Settings
from app.store.database import UNAVAILABLE, Database
from app.store.models import active_version, is_relearning_due
from app.store.snapshots import drop_snapshots, jobs_with_snapshots
from app.store.workers import beat, forget_workers, read_beats

BEAT_SECONDS = 1.5
LAPSE_SECONDS = 10
START_SECONDS = 60
RETRY_SECONDS = 600
"""Before a scheduled run that failed is tried again."""
PRUNE_SECONDS = 3600
CONFIRM_SECONDS, CONFIRM_RETRY_SECONDS = 0.5, 15

logger = logging.getLogger("threadlift")


def run_worker(settings: Settings) -> None:
    """Once started, it outlasts any outage. Before that it waits a minute, as the database may be starting too."""
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            with Database(settings.database_url) as database:
                Worker(database, settings).run()
        except UNAVAILABLE:
            if time.monotonic() > deadline:
                raise
            logger.warning("Waiting for the database", exc_info=True)
            DBOS.destroy(destroy_registry=False)
            time.sleep(1)


class Worker:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._id = uuid.uuid4().hex
        self._jobs = Jobs(database)
        self._beats: dict[str, tuple[int, float]] = {}
        """Each worker's last beat, and when we first saw it. So no two machines' clocks need agree."""
        self._prune_at = 0.0
        self._synced_slot = 0

    def run(self) -> None:
        """Until an exception, such as that of Ctrl-C. Other workers then take over its jobs at once."""
        with self._database.write() as write:
            beat(write, self._id)
        try:
            self._launch()
            threading.Thread(target=self._confirm_webhooks, daemon=True).start()
            while True:
                self._keep_house()
                time.sleep(BEAT_SECONDS)
        finally:
            with suppress(*UNAVAILABLE), self._database.write() as write:
                forget_workers(write, [self._id])

    def _launch(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": system_url(self._database),
                "application_version": VERSION,
                "executor_id": self._id,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "WARNING",
                "sys_db_pool_size": 8,
            }
        )
        workflows.register(self._database, self._settings)
        DBOS.launch()
        # A queue for each kind, so that none holds up another.
        for kind in ("relearn", "sync"):
            DBOS.register_queue(kind, global_concurrency=1, polling_interval_sec=0.5)
        for kind in ("evaluation", "simulation"):
            DBOS.register_queue(kind, worker_concurrency=1, polling_interval_sec=0.5)
        DBOS.register_queue(workflows.PARTS_QUEUE, worker_concurrency=os.cpu_count(), polling_interval_sec=0.5)
        logger.info("The worker is ready")

    def _keep_house(self) -> None:
        try:
            self._take_over()
            self._relearn_if_due()
            self._sync_if_due()
            self._drop_snapshots()
            self._prune()
        except Exception:
            if self._beats:
                logger.exception("The worker can't keep house")
            self._beats = {}  # The others may not have been able to beat either.

    def _take_over(self) -> None:
        running = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        with self._database.write() as write:
            beat(write, self._id)
            now, beats = time.monotonic(), read_beats(write.connection)
            self._beats = {
                worker: self._beats[worker] if self._beats.get(worker, [None])[0] == at else (at, now)
                for worker, at in beats.items()
            }
            lapsed = {worker for worker, (_, since) in self._beats.items() if now - since > LAPSE_SECONDS}
            forget_workers(write, lapsed)
        if dead := {str(workflow.executor_id) for workflow in running} - (beats.keys() - lapsed):
            DBOS.recover_workflows(list(dead))

    def _relearn_if_due(self) -> None:
        with self._database.read() as connection:
            is_due, version = is_relearning_due(connection, self._settings.relearn_hours), active_version(connection)
        if is_due and not self._jobs.latest(1, kind="relearn", status="running"):
            self._jobs.relearn(scheduled_as=f"{version or 0}-{int(time.time() // RETRY_SECONDS)}")

    def _sync_if_due(self) -> None:
        period = 60 * self._settings.sync_minutes * clock.SECOND
        slot = int(clock.now() // period)
        with self._database.read() as connection:
            is_due = site_url(connection, self._settings) and read_link(connection).imported_at < clock.now() - period
        if is_due and slot != self._synced_slot:
            self._jobs.sync(scheduled_as=str(int(slot * period)))
            self._synced_slot = slot

    def _confirm_webhooks(self) -> None:
        """No job, since the notices in the store are durable already."""
        while True:
            try:
                confirm_notices(self._database, self._settings)
                time.sleep(CONFIRM_SECONDS)
            except Exception:
                logger.warning("Webhooks can't be confirmed", exc_info=True)
                time.sleep(CONFIRM_RETRY_SECONDS)

    def _drop_snapshots(self) -> None:
        with self._database.read() as connection:
            holders = jobs_with_snapshots(connection)
        if holders:
            going = DBOS.list_workflows(workflow_ids=holders, status=["ENQUEUED", "PENDING"], load_input=False)
            if ended := set(holders) - {workflow.workflow_id for workflow in going}:
                with self._database.write() as write:
                    drop_snapshots(write, ended)

    def _prune(self) -> None:
        if time.monotonic() > self._prune_at:
            self._prune_at = time.monotonic() + PRUNE_SECONDS
            cutoff = clock.to_iso(max(clock.now() - int(self._settings.retention_days * clock.DAY), 0))
            old = DBOS.list_workflows(completed_before=cutoff, load_input=False, load_output=False, limit=10_000)
            DBOS.delete_workflows([workflow.workflow_id for workflow in old])
