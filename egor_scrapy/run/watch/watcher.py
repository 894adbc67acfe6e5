"""The loop of `egor watch`. It holds the job only during a pass, so other crawls can run in between."""

import time
from collections.abc import Callable, Iterable
from math import inf
from pathlib import Path

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.errors import EgorError, JobInUse, printable
from egor_scrapy.formatting import command, counted
from egor_scrapy.job.store.entry import SEED, to_entries
from egor_scrapy.job.store.lock import JobLock, refuse_if_in_use
from egor_scrapy.job.store.manifest import is_job
from egor_scrapy.job.store.steering import read_steering, run_mark
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.watched import Watched
from egor_scrapy.run.watch.delivery import Printer, deliver, watched_by
from egor_scrapy.run.watch.subscriptions import FOLDER, Subscription, amend, read_subscriptions
from egor_scrapy.run.watch.webhook import NotDelivered, Poster

# Given what is watched, the URLs to add as seeds first, and the seconds left; returns whether it finished.
Revisit = Callable[[list[str], list[str], float], bool]

_POLL_SECONDS = 1.0  # between readings of the subscriptions
_BUSY_SECONDS = 5.0  # between tries at a job that another crawl has
_LONGEST_BACKOFF = 300.0
_TRIES_ONCE = 3


def _is_held(job: Snapshot, pattern: str) -> bool:
    """Whether the job has a page to start from."""
    if not (prefixes := Watched([pattern]).prefixes):
        entry = job.known.get(pattern)
        return entry is not None and (entry.state == State.FETCHED or bool(entry.flags & SEED))
    return any(
        entry.state == State.FETCHED and url.startswith(prefixes)
        for urls, rows in job.known.blocks()
        if urls[-1] >= prefixes[0]
        for url, entry in zip(urls, to_entries(rows), strict=True)
    )


def locked_out(job: Snapshot, patterns: Iterable[str]) -> list[str]:
    """The watched pages whose latest visit asked for a login.

    One that a prefix merely covers counts only if the job holds it, as this user may never have had it.
    """
    if not any(reason == Reason.LOGIN_LOST for _, reason, _ in job.known.tally):
        return []
    watched, found = [watched_by(job, pattern) for pattern in patterns], []
    for urls, rows in job.known.blocks():
        for at in (rows["reason"] == Reason.LOGIN_LOST).nonzero()[0].tolist():
            url, is_held = urls[at], bool(job.journal.last_answer(int(rows["visit"][at])))
            if any(
                url in each.pages or url in each.prefixes or (is_held and url in each) for each in watched
            ):
                found.append(url)
    return found


class Watcher:
    def __init__(
        self,
        job: Path,
        lock: JobLock,
        revisit: Revisit,
        show: Printer,
        say: Callable[[str], None],
        poster: Poster,
    ) -> None:
        """`lock` is the watch's own."""
        self._lock, self._poster = lock, poster
        self._job, self._revisit, self._show, self._say = job, revisit, show, say
        self._retry: dict[str, tuple[float, float]] = {}  # by subscription: when, and the pause until then
        self._held: set[str] = set()

    def _subscriptions(self) -> dict[str, Subscription]:
        self._refuse_if_moved()
        return read_subscriptions(self._job)

    def _refuse_if_moved(self) -> None:
        self._lock.refuse_if_moved(self._job / FOLDER)

    def once(self) -> None:
        """Revisit everything now, whatever its interval."""
        self._pass(list(self._subscriptions().values()), inf)
        for _ in range(_TRIES_ONCE):
            time.sleep(max(min((at for at, _ in self._retry.values()), default=0) - time.monotonic(), 0))
            self._deliver()
            if not self._retry:
                break
        self._raise_if_incomplete()

    def run_for(self, seconds: float) -> None:
        end, free_at, mark = time.monotonic() + seconds, -inf, run_mark(self._job / FOLDER)
        self._deliver()
        while (now := time.monotonic()) < end and (subscriptions := self._subscriptions()):
            if any(steer.run == mark for steer in read_steering(self._job)):
                raise KeyboardInterrupt  # as when `egor stop` ends a pass
            self._retry = {url: retry for url, retry in self._retry.items() if url in subscriptions}
            clock = time.time()  # if it was set back, a subscription must not wait for it
            due = [each for each in subscriptions.values() if not 0 <= clock - each.checked < each.every]
            if due and now >= free_at:
                try:
                    self._pass(due, end - now)
                except JobInUse:
                    if free_at < now - 2 * _BUSY_SECONDS:
                        self._say(f"Another crawl has {self._job}. The watch waits for it.")
                    free_at = now + _BUSY_SECONDS
                self._deliver()
            elif any(at <= now for at, _ in self._retry.values()):
                self._deliver()
            else:
                waits = [each.checked + each.every - clock for each in subscriptions.values()]
                time.sleep(min(_POLL_SECONDS, end - now, *(wait for wait in waits if wait > 0)))
        self._raise_if_incomplete()

    def _pass(self, due: list[Subscription], seconds: float) -> None:
        refuse_if_in_use(self._job)
        began, patterns = time.time(), [each.url for each in due]
        if (unsure := [each for each in patterns if each not in self._held]) and is_job(self._job):
            job = Snapshot(self._job)
            self._held.update(each for each in unsure if _is_held(job, each))
        seeds = [each.removesuffix("*") for each in patterns if each not in self._held]
        if self._revisit(patterns, seeds, seconds):
            self._refuse_if_moved()
            for url in patterns:
                amend(self._job, url, checked=began)

    def _deliver(self) -> None:
        if not is_job(self._job):
            return
        subscriptions, job = self._subscriptions(), Snapshot(self._job)
        for url, subscription in subscriptions.items():
            at, pause = self._retry.get(url, (0.0, 0.5))
            if at > time.monotonic():
                continue
            try:
                for serial, when in deliver(job, subscription, self._show, self._poster):
                    self._refuse_if_moved()
                    amend(self._job, url, delivered=serial, delivered_time=when)
                self._retry.pop(url, None)
            except NotDelivered as error:
                pause = min(2 * pause, _LONGEST_BACKOFF)
                self._retry[url] = time.monotonic() + pause, pause
                self._say(f"The webhook {error}. The changes are kept.")

    def _raise_if_incomplete(self) -> None:
        """To cron, an exit code of 0 must not mean "no change" when changes could not be seen or sent."""
        faults = []
        if self._retry:
            faults.append(
                f"Some changes were not delivered. `{command('watch', self._job)}` sends them again."
            )
        if is_job(self._job) and (urls := locked_out(Snapshot(self._job), self._subscriptions())):
            faults.append(
                f"The login seems lost: {counted(len(urls), 'watched page')} could not be checked, such as "
                f"{printable(urls[0])}. Log in again, and give the new cookies with --cookies FILE."
            )
        if faults:
            raise EgorError(" ".join(faults))
