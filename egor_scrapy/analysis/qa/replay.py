"""Opens stored pages in the browser, and notes what each asks for in vain."""

import asyncio
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from datetime import datetime

from egor_scrapy.analysis.document import Document, Unreadable
from egor_scrapy.analysis.qa.archive import ReplyFinder
from egor_scrapy.analysis.qa.causes import Causes
from egor_scrapy.analysis.qa.results import Lack, ReplayedPage
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import StoredPage, as_sent
from egor_scrapy.job.bodies import locate_records
from egor_scrapy.rules.politeness import is_retryable
from egor_scrapy.rules.urls import normalize
from egor_scrapy.web.browser.browser import Browser
from egor_scrapy.web.browser.messages import Answer, PageRequest, RenderFailed, RenderLimits
from egor_scrapy.web.warc.write import DOM_TYPE

_LIMITS = RenderLimits(requests=2000)  # they cost no server anything
_SCREENSHOT_SCALE = 0.25
_FEW_WORDS = 20


def replay(
    job: Snapshot, pages: Iterable[StoredPage], program: str
) -> Generator[tuple[StoredPage, ReplayedPage]]:
    """In the order of `pages`, with several open at once."""
    with closing(ReplyFinder(job)) as archive, asyncio.Runner() as runner:
        browser, loop = Browser(program, _LIMITS), runner.get_loop()
        replayer = _Replayer(job, archive, browser)
        under_way: deque[tuple[StoredPage, asyncio.Task[ReplayedPage]]] = deque()

        def oldest() -> tuple[StoredPage, ReplayedPage]:
            page, task = under_way.popleft()
            return page, runner.run(asyncio.wait_for(task, None))

        async def close() -> None:
            for _, task in under_way:
                task.cancel()
            await asyncio.gather(*(task for _, task in under_way), return_exceptions=True)
            browser.close()

        try:
            for page in pages:
                under_way.append((page, loop.create_task(replayer.open(page))))
                if len(under_way) > 2 * _LIMITS.pages:
                    yield oldest()
            while under_way:
                yield oldest()
        finally:
            runner.run(close())


class _Replayer:
    def __init__(self, job: Snapshot, archive: ReplyFinder, browser: Browser) -> None:
        self._job, self._archive, self._browser = job, archive, browser
        self._causes = Causes(job, archive)

    async def open(self, page: StoredPage) -> ReplayedPage:
        lacks: dict[str, Lack] = {}

        async def ask(request: PageRequest) -> Answer | None:
            # The browser's files are stored with all their parameters, and other URLs without some.
            spellings = list(filter(None, (normalize(request.url), self._job.form.url(request.url))))
            if not spellings:
                return None
            answers = (self._archive.answer(each, request, page.time) for each in dict.fromkeys(spellings))
            answer, url = next(filter(None, answers), None), spellings[0]
            if answer is None:
                lacks[url] = lacks.get(url) or self._causes.of(url, request.method, page.time)
            elif (status := answer.status) >= 400:
                again = is_retryable(status)
                lacks[url] = Lack(url, "failed", f"status {status}", by_site=not again, can_add=again)
            return answer

        sent, files = as_sent(self._job.files, page), self._job.files
        head = sent.location.reply().head
        answer = Answer(head.status, head.headers, sent.load().body)
        record = locate_records(files, files.journal.get(page.serial)).record()
        date = datetime.fromisoformat(record.fields["warc-date"]).timestamp()  # as replay tools take it
        try:
            shown = await self._browser.render(
                page.url, answer, ask, date=date, media=True, screenshot=_SCREENSHOT_SCALE
            )
        except RenderFailed as error:
            problem, screenshot = f"the browser could not show it: {error}", b""
        else:
            if shown.redirect:
                await ask(PageRequest(shown.redirect, "Document", "GET", {}, b""))
            problem, screenshot = "" if shown.redirect else _lost_text(page, shown.dom), shown.screenshot
        return ReplayedPage(page.url, [lacks[url] for url in sorted(lacks)], problem, screenshot)


def _lost_text(page: StoredPage, dom: bytes) -> str:
    """A page may get all that it asks for, and still not show what the crawl saw."""
    with suppress(Unreadable):
        held = len(page.load().words)
        shown = len(Document(page.url, dom, content_type=DOM_TYPE).words)
        if held >= _FEW_WORDS and shown < held / 2:
            return f"it shows {shown:,} words, where the crawl saw {held:,}"
    return ""
