"""The runs of a merged job. Those of its sources that overlap in time are one."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from egor_scrapy.job.runs import KEPT_RUNS
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.manifest import RunRecord


def _spans(job: JobFiles) -> Iterator[RunRecord]:
    """Its runs, each with the time at which it ended or was left."""
    journal, runs = job.journal, job.manifest.runs
    if not runs and journal.next_serial > 1:  # it was written by a release with no runs
        runs = [RunRecord("crawl", 1, journal.get(1).time)]
    for place, run in enumerate(runs, 1):
        last = (runs[place].first if place < len(runs) else journal.next_serial) - 1
        yield replace(run, ended=run.ended or max(run.began, journal.get(last).time if last else 0.0))


class JoinedRuns:
    def __init__(self, sources: Sequence[JobFiles]) -> None:
        runs: list[RunRecord] = []
        for run in sorted((run for job in sources for run in _spans(job)), key=lambda run: run.began):
            if runs and run.began <= runs[-1].ended:
                runs[-1] = replace(runs[-1], ended=max(runs[-1].ended, run.ended))
            else:
                runs.append(run)
        self._runs = runs
        self._firsts = [1] if any(run.first == 1 for run in runs[:1]) else []

    def note(self, serial: int, time: float) -> None:
        """For each Visit of the merged job, in order."""
        while len(self._firsts) < len(self._runs) and self._runs[len(self._firsts)].began <= time:
            self._firsts.append(serial)

    def records(self, end: int, *, is_complete: bool) -> list[RunRecord]:
        """`end` is the serial after the last Visit."""
        firsts = self._firsts + [end] * (len(self._runs) + 1 - len(self._firsts))
        runs = [replace(run, first=firsts[n], end=firsts[n + 1]) for n, run in enumerate(self._runs)]
        if runs and not is_complete:
            runs[-1] = replace(runs[-1], end=0, ended=0.0)
        return runs[-KEPT_RUNS:]
