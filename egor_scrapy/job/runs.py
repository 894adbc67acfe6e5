"""A job's runs, and its shadow: the known list as the last completed run left it.

A run is complete once nothing is left to fetch. Until then, whichever process goes on with the job goes
on with that run. Completing one and switching the shadow are one replacement of the manifest.
"""

from math import inf
from time import monotonic, time
from typing import Any

from msgspec.structs import replace

from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.manifest import RunKind, RunRecord, shadow_of
from egor_scrapy.job.store.writer import JobWriter

KEPT_RUNS = 20
_QUIET_SECONDS = 60.0
# Between the runs of a continuous crawl, as each leaves a file of the journal behind.
_SWITCH_SECONDS = 600.0


class Runs:
    def __init__(self, job: JobWriter, state: JobState, kind: RunKind) -> None:
        """Make this before the job is changed."""
        self._job, self._state, self._kind = job, state, kind
        self._switched_at = -inf
        manifest = job.manifest
        if not manifest.runs and job.journal.next_serial > 1:  # it was written by a release with no runs
            past = RunRecord("crawl", 1, job.journal.get(1).time)
            if manifest.quiet_since is None:
                job.amend(runs=[past])
            else:
                past = replace(past, end=manifest.journal, ended=manifest.quiet_since)
                job.amend(runs=[past], shadow=shadow_of(manifest))
        self.begin()

    def _open(self) -> RunRecord | None:
        runs = self._job.manifest.runs
        return runs[-1] if runs and not runs[-1].end else None

    def begin(self) -> None:
        job, kind, runs = self._job, self._kind, self._job.manifest.runs
        run, self._begun_at = self._open(), monotonic()
        if run and kind == "recrawl":
            stopped = job.manifest.quiet_since is not None and not job.manifest.recrawl
            run = None if run.kind != kind or stopped else run
        if run is None:
            job.commit()
            job.amend(runs=[*runs[1 - KEPT_RUNS :], RunRecord(kind, job.journal.next_serial, time())])
        elif run.kind == "watch" and kind != "watch":
            job.amend(runs=[*runs[:-1], replace(run, kind=kind)])

    def completion(self) -> dict[str, Any]:
        """What the checkpoint that completes the run must be given. A watch completes no run of another."""
        run, job = self._open(), self._job
        if run is None or (self._kind == "watch" and run.kind != "watch"):
            return {}
        done = replace(run, end=job.journal.next_serial, ended=time())
        return {"runs": [*job.manifest.runs[:-1], done], "switch_shadow": True}

    def advance(self, *, idle: bool, interval: float = 0.0, quiet_seconds: float = inf) -> None:
        """For a crawl that never ends: each pass is a run. Call before work is handed out.

        Pages fall due one by one, as they were fetched, so a pass is over only when the `quiet_seconds`
        until the next are many, or when it has taken the whole `interval` of its policy.
        """
        if not idle:
            if self._open() is None:
                self.begin()
            return
        now = monotonic()
        is_over = quiet_seconds >= min(interval / 4, _QUIET_SECONDS) or now - self._begun_at >= interval
        may_switch = now - self._switched_at >= min(interval / 2, _SWITCH_SECONDS)
        if is_over and may_switch and (changes := self.completion()):
            self._switched_at = now
            save(self._job, self._state, **changes)
