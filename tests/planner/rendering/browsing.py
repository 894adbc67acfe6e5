"""A real planner, and a fetcher on paper whose browser does as a table says."""

from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import dataclass

from egor_scrapy.job.protocol.messages import Report, Role
from egor_scrapy.job.protocol.rendering import Additions, FileRequest, Need, Render
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.web.pages.sketch import block_of
from egor_scrapy.web.warc.write import Capture

HOME = "http://site.test/"


@dataclass
class Paper:
    links: tuple = ()
    files: tuple = ()  # that its scripts ask for: URLs or FileRequests
    text: str = ""  # that they add
    added_links: tuple = ()
    type: str = "text/html"
    status: int = 200
    lacking: dict | None = None


class Browsing:
    def __init__(self, planner, web):
        self.planner, self._web = planner, web
        self.requests, self.rendered, self.supplies = Counter(), [], {}
        self._tasks, self.now = [], 0.0

    def _next(self, wanted=lambda task: True):
        for _ in range(3):
            self.now += 100
            self._tasks += self.planner.next_batch(self.now)
            if task := next(filter(wanted, self._tasks), None):
                self._tasks.remove(task)
                return task
        return None

    def finish(self):
        while task := self._next():
            self.answer(task)
        return self

    def _get(self, page, request):
        got = []
        self.planner.ask(Need(page, request), got.append)
        while not got:
            self.answer(self._next(lambda task: task.url.partition("#")[0] == request.url))
        self.supplies[page, request.url] = got[0]

    def answer(self, task):
        paper = self._web(task.url.partition("#")[0])
        visit = Visit(task.url, 4e9, type=paper.type, requested=not task.held)
        visit.reused = task.held.serial if task.held else 0
        visit.note_status(paper.status)
        self.requests[task.url] += visit.requested
        head = b"HTTP/1.1 %d \r\nContent-Type: %b\r\n\r\n" % (paper.status, paper.type.encode())
        capture = Capture(task.url, 4e9, task.depth, "", b"")
        records, visit.digest = capture.stored(head, task.url.encode(), chunked=False, truncated="")
        report = Report(visit, records)
        visit.links = () if task.role is Role.FILE else paper.links
        if task.render >= Render.IF_SCRIPTS and paper.type == "text/html":
            self.planner.ask(Need(task.url), None)
            for file in paper.files:
                self._get(task.url, FileRequest(file) if isinstance(file, str) else file)
            visit.rendered, visit.links = True, paper.links + paper.added_links
            visit.lacking = paper.lacking
            blocks = [block_of(paper.text * 20)] if paper.text else []
            report.additions = Additions(list(paper.added_links), blocks, 100)
            self.rendered.append(task.url)
        self.planner.report(report, self.now)


@contextmanager
def browsing(job, web, render="always", *, seeds=(HOME,), limits=None, **options):
    inbox.post(job, [(seed, False) for seed in seeds])
    with closing(JobWriter(job)) as writer:
        planner = Planner(writer, Options(render=render, **options), Limits(delay=0, **limits or {}), 0.0)
        yield Browsing(planner, web)
        planner.close()


def browse(*args, **options):
    with browsing(*args, **options) as run:
        return run.finish()
