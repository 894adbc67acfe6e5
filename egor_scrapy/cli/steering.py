"""What `egor pause`, `resume`, `stop` and `set` share."""

import argparse
import time
from pathlib import Path
from typing import Any

from egor_scrapy import formatting


def add_job(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")


def is_paused(job: Path) -> bool:
    from egor_scrapy.job.store.manifest import read_manifest
    from egor_scrapy.job.store.steering import paused_since, read_steering

    read_manifest(job)
    return bool(paused_since(read_steering(job)))


def steer(job: Path, command: str, **fields: Any) -> bool:
    """Returns whether a crawl is running."""
    from egor_scrapy.job.store.lock import writer_of
    from egor_scrapy.job.store.steering import Steer, append

    append(job, Steer(time=formatting.iso_time(time.time()), command=command, **fields))
    return writer_of(job) is not None
