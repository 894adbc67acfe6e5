"""Pages that earlier runs died with. A suspect is tried alone, and one that goes on killing fails by name."""

import logging
from collections import Counter
from contextlib import suppress

import msgspec

from egor_scrapy import files, formatting
from egor_scrapy.errors import printable
from egor_scrapy.job.protocol.messages import Care, Task
from egor_scrapy.job.store import in_hand
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.policy import Policy
from egor_scrapy.rules.outcomes import State

logger = logging.getLogger(__name__)

NAME = "suspects.json"
_VERSION = 1
_SUSPECT, _GUILTY = in_hand.IN_CODE, 3 * in_hand.IN_CODE  # so it has died twice alone, at least


class _Saved(msgspec.Struct):
    format_version: int
    weights: dict[int, int] = {}  # by `url_hash`


class Suspects(Policy):
    def __init__(self, job: JobWriter) -> None:
        self._job, self._path = job, job.path / NAME
        self._weights: Counter[int] = Counter()
        self._failed = 0
        with suppress(FileNotFoundError, msgspec.DecodeError):  # without it, a page gets its tries again
            saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)
            files.check_version(self._path, saved.format_version, _VERSION)
            self._weights.update(saved.weights)
        if left := in_hand.left_in_hand(job.path):
            (job.path / in_hand.NAME).unlink()  # first, so that no death counts twice
            self._weights += left
            self._save()

    def _save(self) -> None:
        self._job.refuse_if_moved()
        files.replace(self._path, msgspec.json.encode(_Saved(_VERSION, dict(self._weights))))

    def prepare(self, task: Task, entry: Entry) -> None:
        if self._weights and (weight := self._weights[in_hand.url_hash(task.url)]) >= _SUSPECT:
            task.care = Care.FATAL if weight >= _GUILTY else Care.ALONE
            if task.care is Care.ALONE:
                logger.info("A run died while it handled %s, so that is tried alone.", printable(task.url))

    def on_visit(self, serial: int, visit: Visit) -> None:
        if visit.fatal:
            self._failed += 1
            logger.warning("%s has failed: %s.", printable(visit.url), visit.detail)
            if self._weights[key := in_hand.url_hash(visit.url)] < _GUILTY:
                self._weights[key] = _GUILTY
                self._save()
        elif self._weights and visit.kind is Kind.PAGE and visit.state is not State.PENDING:
            self._acquit(visit.url)

    def _acquit(self, url: str) -> None:
        if self._weights.pop(in_hand.url_hash(url), 0):
            self._save()

    def summary(self) -> str:
        if not self._failed:
            return ""
        return f"{formatting.counted(self._failed, 'page')} failed for killing the process, as named above."
