"""Egor's own Scrapy signals, by which a run reaches the components and programs above it."""

FAULT = object()  # with `error`: the run has ended in a fault
JOB_OPENED = object()  # with `job`, before the planner is made. A receiver may return a Policy for it
RUN_MADE = object()  # with `run`: the job is open, though another component may yet fail to start
FLUSH_FEEDS = object()  # the items so far must reach their files, as their pages are about to be reported
# The job is open, and no fetcher has started. A receiver may return a function that shows the progress.
DISPLAY_WANTED = object()
