"""Runs campaigns one after another, and takes them up again after a restart."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy.exc import DBAPIError

from evolve.errors import EvolveError
from evolve.server.errors import RefusedError
from evolve.server.policy import Policy
from evolve.store.jobs import Job
from evolve.store.store import Store

MOST_WAITING = 20
_NEWS_KEPT = 12
_SECONDS_BETWEEN_TRIES = 3
_BUDGET = {"questions", "minutes", "tokens", "rounds"}

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, store: Store, policy: Policy, locate: Callable[[str], str]) -> None:
        self._store, self._policy, self._locate = store, policy, locate
        # A job is replaced and never changed, so readers need no lock, and never wait for the store.
        self._jobs = {
            job.id: job.model_copy(update={"state": "queued"}) if job.active else job
            for job in store.each(Job)
        }
        self._changed = threading.Condition()
        self._closing = self._paused = self._working = False
        self._worker: subprocess.Popen[str] | None = None
        self._thread = threading.Thread(target=self._work, name="campaigns", daemon=True)
        self._thread.start()

    def all(self) -> list[Job]:
        """The latest first."""
        return sorted(self._jobs.values(), key=lambda job: -job.queued_at)

    def get(self, key: str) -> Job:
        if key not in self._jobs:
            raise RefusedError(404, "There is no such campaign.")
        return self._jobs[key]

    def start(self, job: Job) -> Job:
        """Asking twice starts one."""
        with self._changed:
            if (earlier := self._jobs.get(job.id)) and earlier.active:
                if earlier.model_dump(include=_BUDGET) != job.model_dump(include=_BUDGET):
                    raise RefusedError(409, "This campaign is under way with another budget. Stop it first.")
                return earlier
            if sum(each.active for each in self._jobs.values()) >= MOST_WAITING:
                raise RefusedError(429, f"{MOST_WAITING} campaigns are waiting already. Try again later.")
            return self._save(job, state="queued", error="", queued_at=time.time())

    def stop(self, key: str) -> Job:
        with self._changed:
            if (job := self.get(key)).state == "running":
                self._dismiss_worker()
            return self._save(job, state="stopped", error="") if job.active else job

    def is_active_on(self, source: str) -> bool:
        return any(job.active and job.source == source for job in self.all())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No campaign of this server runs in this block. One that was running goes on after it."""
        with self._changed:
            self._paused = True
            for job in self.all():
                if job.state == "running":
                    self._jobs[job.id] = job.model_copy(update={"state": "queued"})
                    self._dismiss_worker()
            self._changed.wait_for(lambda: not self._working)
        try:
            yield
        finally:
            with self._changed:
                self._paused = False
                self._changed.notify_all()

    def forget(self, source: str) -> None:
        """Drop the campaigns of a source that the store no longer has."""
        with self._changed:
            for job in self.all():
                if job.source == source:
                    self._store.remove(Job, self._jobs.pop(job.id).id)

    def close(self) -> None:
        """What was running stays so in the store, and goes on at the next start."""
        with self._changed:
            self._closing = True
            self._dismiss_worker()
            self._changed.notify_all()
        self._thread.join()
        if self._worker:
            _reap(self._worker)

    def _save(self, job: Job, **changes: Any) -> Job:
        job = job.model_copy(update=changes)
        self._store.save(job)
        self._jobs[job.id] = job
        self._changed.notify_all()
        return job

    def _work(self) -> None:
        while key := self._next():
            try:
                ending = self._run(key)
            except (EvolveError, OSError) as error:
                ending = {"state": "failed", "error": str(error)}
            with self._changed:
                self._working = False
                self._changed.notify_all()
                if self._is_running(key):
                    self._end(self._jobs[key].model_copy(update=ending))

    def _next(self) -> str:
        """Waits for a job. Empty once the server closes."""
        with self._changed:
            while not self._closing:
                waiting = [job for job in self.all() if job.state == "queued"]
                if waiting and not self._paused:
                    self._working = True
                    self._jobs[waiting[-1].id] = waiting[-1].model_copy(update={"state": "running"})
                    return waiting[-1].id
                self._changed.wait()
        return ""

    def _end(self, job: Job) -> None:
        try:
            self._save(job)
        except DBAPIError as error:
            log.warning("The end of a campaign was not saved: %s", error.orig)
            self._jobs[job.id] = job
        if job.state == "queued":
            self._changed.wait(_SECONDS_BETWEEN_TRIES)

    def _is_running(self, key: str) -> bool:
        return not self._closing and key in self._jobs and self._jobs[key].state == "running"

    def _run(self, key: str) -> dict[str, Any]:
        """Gives the fields with which the job ends."""
        worker = self._ready_worker()
        assert worker.stdin and worker.stdout
        with self._changed:
            if not self._is_running(key) or worker.stdin.closed:
                return {"state": "queued"}
            # Not as arguments, which every user of the machine can read.
            print(json.dumps(self._order(self._jobs[key])), file=worker.stdin, flush=True)
        for event in map(json.loads, worker.stdout):
            if "state" in event:
                return {"error": "", **event}
            with self._changed:
                if self._is_running(key):
                    news = [*self._jobs[key].news, *event["news"]][-_NEWS_KEPT:]
                    self._jobs[key] = self._jobs[key].model_copy(update={**event, "news": news, "error": ""})
        return {"state": "failed", "error": f"Its process ended with status {worker.wait()}. Resume it."}

    def _order(self, job: Job) -> dict[str, Any]:
        policy = self._policy
        options = job.model_dump(include={*_BUDGET, "seed", "goal"})
        # The server may have been started again with fewer models.
        options |= {
            "model": policy.checked_models(job.models),
            "config": policy.config and str(policy.config),
        }
        location = self._locate(job.source)
        order = {"store": policy.store, "private": policy.private, "location": location, "options": options}
        return order | {"analyse": job.analyse and job.id}

    def _ready_worker(self) -> "subprocess.Popen[str]":
        """One stays between campaigns, as its imports take many seconds."""
        worker = self._worker
        if worker and worker.stdin and not worker.stdin.closed and worker.poll() is None:
            return worker
        if worker:
            _reap(worker)
        # The package's own folder is named, as it may have been found through the working directory.
        paths = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[2])])
        self._worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "evolve.server.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": paths},
            start_new_session=True,  # Ctrl-C is for the server to handle.
        )
        return self._worker

    def _dismiss_worker(self) -> None:
        if self._worker and self._worker.stdin:
            with suppress(BrokenPipeError):
                self._worker.stdin.close()


def _reap(worker: "subprocess.Popen[str]") -> None:
    with suppress(BrokenPipeError), worker:
        pass  # Leaving closes its pipes, and waits for it.
