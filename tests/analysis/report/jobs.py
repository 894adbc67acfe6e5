"""Jobs made of given visits, with no crawl, and their reports."""

from contextlib import closing

from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.analysis.report.findings import Bounds, study
from egor_scrapy.analysis.report.page import render
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import SEED
from egor_scrapy.job.store.visit import Change, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.warc.write import Capture

A = "http://10.0.0.1/"
NOON = 1_750_000_000.0
DAY = 86_400
TITLE = "</td></table></script><img src=x onerror=alert(1)><script>alert(2)</script> {{ 7 * 7 }} &amp;"
ODD_URL = A + "?q='onmouseover='alert(3)&lt;b&gt;" + "w" * 1500


def page(url, *links, at=0.0, html="", **fields):
    usual = {"status": 200, "type": "text/html", "seconds": 0.25, "size": 100, "links": links}
    return Visit(url, NOON + at, **usual | fields), html


def write_job(path, pages, **options):
    with closing(JobWriter(path)) as job:
        job.amend(options=Options(scope="web", exclude=("[.]example/",), **options))
        for visit, html in pages:
            records = b""
            if html:
                head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n"
                capture = Capture(visit.url, visit.time, 0, "", b"")
                records, visit.digest = capture.stored(head, html.encode(), chunked=False, truncated="")
            job.record(visit, records)
        job.commit()
        save(job, JobState(job), last=True)
    return path


def findings_of(job, **bounds):
    return study(job, Bounds(**bounds), 0.75)


def report_of(job, **bounds):
    return LexborHTMLParser(render(findings_of(job, **bounds)))


def cells(report, name):
    rows = report.css(f"#{name}-table tbody tr")
    return [[cell.text(separator=" ", strip=True).strip() for cell in row.css("td")] for row in rows]


def eventful():
    """Something for every section, with text that would do harm as markup. Host n has n + 1 pages."""
    homes = [f"http://10.0.1.{n}/" for n in range(12)]
    odd = [ODD_URL, A + "private", A + "x/" * 9, A + "old", A + "fading", f"http://{'w' * 200}.example/"]
    title = TITLE.replace("&", "&amp;").replace("<", "&lt;")
    yield page(A, *homes, *odd, flags=SEED, html=f"<title>{title}\u202e</title>")
    yield page(A + "fading", at=1, html="soon gone", depth=1)
    yield page(ODD_URL, at=2, state=State.FAILED, reason=Reason.BAD_REPLY, status=0, detail=TITLE, depth=1)
    yield page(A + "private", state=State.REFUSED, reason=Reason.ROBOTS, requested=False, detail=TITLE)
    yield page(A + "old", at=3, status=301, redirect=A)
    for n, home in enumerate(homes):
        urls = [home + f"{k or ''}" for k in range(n + 1)]
        for k, url in enumerate(urls):
            text = " ".join(f"word{min(n, 10)}x{k}x{place}" for place in range(40))
            kind = "text/html" if k else "text/<i>" + "w" * 300
            yield page(url, A, *urls, at=4 + k * (1 + n / 4), html=f"<p>{text}", type=kind, depth=1)
    yield page(
        A, *homes, *odd, at=DAY, previous=1, change=Change.CHANGED, html=f"<title>{title}\u202e</title>."
    )
    yield page(A + "fading", at=DAY + 1, status=404, previous=2, change=Change.GONE)
