"""Stop a job's running crawl, as Ctrl-C would, and wait for its end.

  egor stop crawls/news

Later runs are not affected.
"""

import argparse
import time

from egor_scrapy.cli.main import say
from egor_scrapy.cli.steering import add_job, is_paused, steer
from egor_scrapy.errors import JobInUse

_WAIT_SECONDS = 60

add_arguments = add_job


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.job.store.lock import writer_of
    from egor_scrapy.job.store.owner import crawl_command
    from egor_scrapy.job.store.steering import run_mark

    paused = is_paused(job := arguments.job)
    if (writer := writer_of(job)) is None:
        say(f"No crawl of {job} is running.")
        return
    steer(job, "stop", run=(mark := run_mark(job)))
    deadline = time.monotonic() + _WAIT_SECONDS
    while writer_of(job) and run_mark(job) == mark:
        if time.monotonic() > deadline:
            raise JobInUse(
                f"Process {writer} still holds {job} after {_WAIT_SECONDS} s. "
                "It is busy with the job's files, or is no crawl. Wait, or kill it: nothing is lost."
            )
        time.sleep(0.1)
    more = ", and the job is still paused" * paused
    say(f"The crawl has stopped{more}. To go on: {crawl_command(job)}")
