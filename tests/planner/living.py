"""A web whose pages can be edited, and a fetcher for it that runs the real planner on a virtual clock."""

from contextlib import closing
from dataclasses import replace
from zlib import crc32

from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.links import PageReader
from egor_scrapy.web.warc.write import Capture
from tests.server import page

HOME = "http://192.0.2.1/"
ALL = Recrawl("all")
FILLER = "<p>" + "Herons wait by the water. " * 12  # a smaller body is not worth sharing


def text(words, *links):
    return page(*links, text=f"<p>{words}{FILLER}")


class LivingWeb:
    """`pages` are by path: HTML, a status, or a function of the time that gives either."""

    def __init__(self, job, pages, *, etags=True, home=HOME):
        self.job, self.pages, self.etags, self.now = job, pages, etags, 1e9
        self.home, self.log = home, []  # the log has time, path and status
        self._reader = PageReader(UrlForm(), agent="egor", requisites=True)
        inbox.post(job, [(home, False)])

    def answer(self, task):
        found = self.pages.get(path := task.url.removeprefix(self.home), 404)
        found = found(self.now) if callable(found) else found
        status, body = (found, b"") if isinstance(found, int) else (200, found.encode())
        tag = f'"{crc32(body)}"' if self.etags and status == 200 else ""
        if tag and task.etag == tag:
            status, body = 304, b""
        self.log.append((self.now, path, status))
        read = self._reader.read(task.url, status, {b"content-type": [b"text/html"]}, body)
        visit = Visit(task.url, self.now, type="text/html", links=(*read.links,), embeds=(*read.embeds,))
        visit.note_status(status)
        visit.redirect = read.redirect or ""
        head = f"HTTP/1.1 {status} \r\nContent-Type: text/html\r\n" + f"ETag: {tag}\r\n" * bool(tag) + "\r\n"
        capture = Capture(task.url, self.now, task.depth, "", b"GET / HTTP/1.1\r\n\r\n")
        records, visit.digest = capture.stored(head.encode(), body, chunked=False, truncated="")
        return Report(visit, records)

    def planner(self, writer, recrawl=Recrawl(), options=None, **limits):  # noqa: B008
        recrawl = replace(recrawl, clock=lambda: self.now)
        limits = Limits(delay=0, retry_times=0, recrawl=recrawl, **limits)
        options = options or writer.manifest.options
        return Planner(writer, options, limits, self.now)

    def run(self, *arguments, seconds=0, step=60, crash_after=None, **named):
        """One run, which lasts `seconds` if it is continuous. Returns the paths asked for, in order."""
        since, end = len(self.log), self.now + seconds
        with closing(JobWriter(self.job)) as writer:
            planner = self.planner(writer, *arguments, **named)
            while True:
                while (batch := planner.next_batch(self.now)) or planner.order.wake_at <= self.now:
                    for task in batch:
                        planner.report(self.answer(task), self.now)
                        if len(self.log) - since == crash_after:
                            writer.commit()
                            return self.asked(since)
                    planner.maintain(self.now)
                if self.now >= end:
                    break
                self.now += step
            assert planner.cap_reached(self.now) or planner.finished != bool(seconds)
            planner.close()
        return self.asked(since)

    def asked(self, since=0):
        return [path for _, path, _ in self.log[since:]]
