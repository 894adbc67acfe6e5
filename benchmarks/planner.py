"""The planner alone, on made-up visits of 76 links, as the known list grows.

    python -m benchmarks.planner [--keep FOLDER] [MILLIONS...]

Every link goes to a random page of a random host, which is the worst case: half of them are known, and
half are new. The cost is that of a whole run, with its merges and its last checkpoint.
"""

import argparse
import random
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np

from benchmarks import egor
from benchmarks.pages import path_of
from egor_scrapy import files
from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.store.entry import COLUMNS, SEED
from egor_scrapy.job.store.listfile import ListFile, ListWriter
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.run.process import tune_process

_ORIGINS = [f"https://www.site{number:03}.example" for number in range(200)]
_VISITS, _LINKS = 30_000, 76
_VISITS_A_SECOND = 1000  # on the planner's clock
_OPTIONS = Options(scope="web")


class _Moved(ListFile):
    """The list of one origin's URLs as if they were another's, which is as long. Nothing is decoded."""

    def __init__(self, path: Path, old: str, new: str) -> None:
        super().__init__(path)
        self._moved = []
        for number, info in enumerate(self.blocks):
            data = files.decompress(super().packed(number)).replace(old.encode(), new.encode())
            self._moved.append(packed := files.compress(data))
            info.first, info.last = info.first.replace(old, new), info.last.replace(old, new)
            info.size, info.crc = len(packed), crc32(packed)

    def packed(self, number: int) -> bytes:
        return self._moved[number]


def write_job(path: Path, origins: list[str], pages: range) -> None:
    """A job whose list has these pages of each origin as seeds. The origins are sorted, and of one length."""
    rows = np.zeros(len(pages), COLUMNS)
    rows["flags"] = SEED
    with closing(JobWriter(path)) as job:
        with ListWriter(first := job.new_list_path()) as writer:
            writer.add(sorted(origins[0] + path_of(page) for page in pages), rows)
        with ListWriter(whole := job.new_list_path()) as writer:
            for origin in origins:
                moved = _Moved(first, origins[0], origin)
                for number in range(len(moved.blocks)):
                    writer.copy(moved, number)
        job.amend(known=[whole.name], tally=[(0, 0, 0, ListFile(whole).count)], options=_OPTIONS)


def _answer(task: Task, pages: int, rng: random.Random) -> Report:
    """Even pages are known. New links name odd ones, of so many that few come twice."""
    links = tuple(
        origin + path_of(2 * int(rng.random() * pages) if number % 2 else 2 * int(rng.random() * 10**6) + 1)
        for number, origin in enumerate(rng.choices(_ORIGINS, k=_LINKS))
    )
    visit = Visit(task.url, 1e9, status=200, type="text/html", depth=task.depth, links=links)
    visit.digest = f"sha1:{rng.getrandbits(128):032X}"
    return Report(visit)


def drive(
    path: Path, options: Options, limits: Limits, answer: Callable[[Task], Report]
) -> tuple[float, int]:
    """One whole run. Returns its CPU seconds, less those of `answer`, and its count of requests."""
    tune_process()
    now, making, began = 0.0, 0.0, time.process_time()
    with closing(JobWriter(path)) as job:
        planner, tasks = Planner(job, options, limits, now), deque[Task]()
        while True:
            tasks += planner.next_batch(now)
            if planner.cap_reached(now) or planner.finished:
                break
            planner.maintain(now)
            making -= time.thread_time()
            reports = [answer(tasks.popleft()) for _ in range(min(len(tasks), 20))]
            making += time.thread_time()
            now += 20 / _VISITS_A_SECOND
            for report in reports:
                planner.report(report, now)
        planner.close()
    return time.process_time() - began - making, planner.tasks.requests


def peak_mb() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def _run(path: Path, pages: int) -> None:
    answer = partial(_answer, pages=pages, rng=random.Random(0))
    seconds, visits = drive(path, _OPTIONS, Limits(delay=0, max_pages=_VISITS), answer)
    print(f"{pages * len(_ORIGINS):,} URLs: {seconds / visits * 1000:.2f} ms a visit, {peak_mb():.0f} MB")


def _measure(folder: Path, millions: float) -> None:
    pages = int(millions * 1e6) // len(_ORIGINS)
    if not (built := folder / f"{millions:g}").exists():
        write_job(built, _ORIGINS, range(0, 2 * pages, 2))
    with egor.scratch() as scratch:
        job = shutil.copytree(built, scratch / "job")
        code = f"from benchmarks.planner import _run, Path; _run(Path({str(job)!r}), {pages})"
        subprocess.run([sys.executable, "-c", code], check=True)


def main(words: tuple[str, ...] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", type=float, nargs="*", default=[0.5, 100])
    parser.add_argument("--keep", type=Path, help="a folder in which the lists are built once")
    given = parser.parse_args(words)
    with egor.scratch() as scratch:
        for millions in given.millions:
            _measure(given.keep or scratch, millions)


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
