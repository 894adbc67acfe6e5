"""A watch that runs for long: what a pass costs, and how many files the job has, as passes mount up.

    python -m benchmarks.passes [PASSES]

Each pass opens the job, revisits one of its 50 pages, whose made-up reply has changed, and closes it.
At each mark, a new process does 20 more, and gives their median CPU time and its own peak memory.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks import egor
from benchmarks.planner import peak_mb
from egor_scrapy.job.compaction.compact import compact
from egor_scrapy.job.compaction.retention import Keep
from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.web.warc.write import Capture

_URLS = tuple(f"https://www.site.example/{number:02}" for number in range(50))
_WATCHED = _URLS[:1]
_MEASURED = 20


def _answer(task: Task, edition: int) -> Report:
    words = "".join(chr(97 + int(digit)) for digit in str(edition))
    body = f"<p>{task.url} says {words}." + "".join(f'<a href="{url}">more</a>' for url in _URLS)
    visit = Visit(task.url, time.time(), status=200, type="text/html", depth=task.depth, links=_URLS)
    capture = Capture(task.url, visit.time, task.depth, "192.0.2.1", b"GET / HTTP/1.1\r\n\r\n")
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    records, visit.digest = capture.stored(head, body.encode(), chunked=False, truncated="")
    return Report(visit, records)


def _run(path: Path, watched: tuple[str, ...]) -> tuple[float, float]:
    """Returns the CPU seconds until the first request, and in all."""
    began = time.process_time()
    with closing(JobWriter(path, joins=bool(watched))) as job:
        planner = Planner(job, Options(), Limits(delay=0, watched=watched), 0.0)
        batch, started, edition = planner.next_batch(0.0), time.process_time(), job.journal.next_serial
        while batch:
            for task in batch:
                planner.report(_answer(task, edition), 0.0)
            batch = planner.next_batch(0.0)
        assert planner.tasks.requests == len(watched or _URLS)
        planner.close()
    return started - began, time.process_time() - began


def _measure(job: Path, label: str) -> None:
    start, whole = map(median, zip(*(_run(job, _WATCHED) for _ in range(_MEASURED)), strict=True))
    sizes = [path.stat().st_size for path in job.rglob("*") if path.is_file()]
    print(
        f"{label}: {start * 1000:.1f} ms to start, {whole * 1000:.1f} ms a pass, {peak_mb():.0f} MB, "
        f"{len(sizes)} files of {sum(sizes) / 1e6:.1f} MB",
        flush=True,
    )


def main(passes: int = 5000) -> None:
    spawn = multiprocessing.get_context("spawn")
    with egor.scratch() as job, ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        inbox.post(job, [(_URLS[0], False)])
        _run(job, ())
        done = 0
        for mark in (passes // 50, passes // 5, passes // 2, passes):
            for _ in range(mark - done - _MEASURED):
                _run(job, _WATCHED)
            pool.submit(_measure, job, f"{mark:,} passes").result()
            done = mark
        compact(job, Keep(versions=1), lambda *_: None)
        pool.submit(_measure, job, "after compact --keep 1").result()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
