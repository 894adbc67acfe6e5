"""Stop a job's crawl or watch, as Ctrl-C would, and wait for its end.

  egor stop crawls/news

Later runs are not affected.
"""

import argparse
import time

from egor_scrapy import formatting
from egor_scrapy.cli.main import say
from egor_scrapy.cli.steering import add_job, is_paused, steer
from egor_scrapy.errors import JobInUse

_WAIT_SECONDS = 60

add_arguments = add_job


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.job.store.lock import writer_of
    from egor_scrapy.job.store.owner import crawl_command
    from egor_scrapy.job.store.steering import run_mark
    from egor_scrapy.run.watch.subscriptions import FOLDER

    paused = is_paused(job := arguments.job)
    watch, is_watched = job / FOLDER, bool(writer_of(job / FOLDER))
    if not (marks := {folder: run_mark(folder) for folder in (watch, job) if writer_of(folder)}):
        say(f"No crawl of {job} is running.")
        return
    for mark in marks.values():
        steer(job, "stop", run=mark)
    deadline = time.monotonic() + _WAIT_SECONDS
    while writer := next(filter(None, (writer_of(f) for f in marks if run_mark(f) == marks[f])), None):
        if is_watched and writer_of(job) and run_mark(job) != marks.get(job):  # a pass had just begun
            marks[job] = run_mark(job)
            steer(job, "stop", run=marks[job])
        if time.monotonic() > deadline:
            raise JobInUse(
                f"Process {writer} still holds {job} after {_WAIT_SECONDS} s. "
                "It is busy with the job's files, or is no crawl. Wait, or kill it: nothing is lost."
            )
        time.sleep(0.1)
    more = ", and the job is still paused" * paused
    if is_watched:
        say(f"The watch has stopped{more}. To go on: {formatting.command('watch', job)}")
    else:
        say(f"The crawl has stopped{more}. To go on: {crawl_command(job)}")
