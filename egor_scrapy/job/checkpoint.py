"""A checkpoint: the lists, and what else a JobState has worked out from the journal, are made durable."""

from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.writer import JobWriter


def save(job: JobWriter, state: JobState, *, last: bool = False, **changes: object) -> None:
    state.merge()
    changes["left_out"] = dict(state.left_out)
    job.checkpoint(last=last, options=state.scope.options, holds=dict(state.waits.by_host), **changes)
