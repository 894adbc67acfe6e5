"""A real planner, whose Tasks are answered at once from a table."""

from contextlib import closing, contextmanager

from egor_scrapy.job.protocol.messages import Report, Role
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.web.warc.write import Capture


class Rig:
    """`web` gives a URL's text and the other fields of its Visit, or None for a 404."""

    def __init__(self, planner, web, time):
        self.planner, self.web, self.time, self.asked = planner, web, time, []
        self._tasks, self._now = [], 0.0

    def step(self):
        """Answer one Task. Returns whether there was any."""
        for _ in range(3):  # an order may rest for a while
            self._now += 100
            self._tasks += self.planner.next_batch(self._now)
            if self._tasks:
                self.answer(self._tasks.pop(0))
                return True
        return False

    def finish(self):
        while self.step():
            assert len(self.asked) < 20_000, "it does not end"
        return self.asked

    def answer(self, task):
        self.asked.append(task.url)
        text, fields = (found := self.web(task.url)) or ("", {})
        status = 302 if fields.get("redirect") and not text else 200 if found else 404
        visit = Visit(task.url, self.time, status=status, type="text/plain", **fields)
        if task.role is Role.SITEMAP:
            visit.mark_sitemap()
        head = b"HTTP/1.1 %d \r\nContent-Type: text/plain\r\n\r\n" % visit.status
        capture = Capture(task.url, self.time, task.depth, "", b"")
        records, visit.digest = capture.stored(head, text.encode(), chunked=False, truncated="")
        self.planner.report(Report(visit, records), self._now)


@contextmanager
def running(job, web, seeds=(), *, options=None, time=1e9, **limits):
    if seeds:
        inbox.post(job, [(seed, False) for seed in seeds])
    with closing(JobWriter(job)) as writer:
        planner = Planner(writer, options or Options(), Limits(delay=0, **limits), 0.0)
        yield Rig(planner, web, time)
        planner.close()


def run(*arguments, **named):
    with running(*arguments, **named) as rig:
        return rig.finish()
