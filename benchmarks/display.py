"""What the live display costs: CPU for each page, and for each frame."""

import io
import tempfile
import time
from contextlib import closing
from pathlib import Path

from rich.console import Console

from egor_scrapy.cli.live_view import LiveView
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.progress import ProgressTracker
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options

_URLS, _HOSTS, _FRAMES = 200_000, 500, 100


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        inbox.post(Path(folder), ((f"http://h{n % _HOSTS}.test/{n}", False) for n in range(_URLS)))
        with closing(JobWriter(Path(folder))) as job:
            tracker = ProgressTracker(planner := Planner(job, Options(), Limits(), 0), Limits())
            batch = planner.next_batch(0)
            visits = [Visit(task.url, 0, status=200) for task in batch]
            console = Console(file=io.StringIO(), force_terminal=True, width=100, height=40)
            began = time.process_time()
            tracker.waits.handed_out(batch, 0)
            for visit in visits:
                tracker.note(visit, 1)
            page = (time.process_time() - began) / len(batch)
            tracker.waits.handed_out(batch, 1)
            began = time.process_time()
            for number in range(_FRAMES):
                console.print(LiveView(tracker.read(1 + number / 2)))
            frame = (time.process_time() - began) / _FRAMES
    print(f"{_URLS:,} URLs on {_HOSTS} hosts: {page * 1e6:.1f} µs of CPU for each page")
    print(f"{frame * 1e3:.1f} ms for a status and its frame, of which there are two a second at most")


if __name__ == "__main__":
    main()
