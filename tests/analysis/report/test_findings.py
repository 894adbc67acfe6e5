import os
import random
from contextlib import closing

import numpy as np
import pytest

from egor_scrapy.analysis.changes import change_row, changes, text_diff
from egor_scrapy.analysis.qa.results import QaVerdict, write_verdict
from egor_scrapy.analysis.qa.sample import web_pages
from egor_scrapy.analysis.report import top_rows
from egor_scrapy.analysis.report.change_rates import survival
from egor_scrapy.analysis.report.findings import UNBOUNDED, study
from egor_scrapy.analysis.report.page import render
from egor_scrapy.analysis.report.traffic import Timeline
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.entry import SEED
from egor_scrapy.job.store.visit import Change, Kind
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.keys import request_key
from egor_scrapy.rules.outcomes import Reason, State
from tests.analysis.report.jobs import DAY, A, cells, eventful, findings_of, page, report_of, write_job
from tests.commands import ROOT

TIMED_OUT = {"state": State.FAILED, "reason": Reason.TIMEOUT, "status": 0}


def test_every_section_tells_what_the_visits_did(tmp_path):
    report = report_of(write_job(tmp_path, eventful()))
    assert report.css_first("h1").text() == "Finished with 79 pages and 1 failure"
    assert "84 requests" in (progress := report.css_first("#progress p").text())
    assert "1 long break" in progress
    bars = dict(
        zip(*([n.text() for n in report.css(f"#pages {part}")] for part in ("dt", "dd.n")), strict=True)
    )
    assert bars.items() >= {"200 OK": "79", "404 Not Found": "1", "text/html": "67", "1": "81"}.items()
    assert cells(report, "hosts")[0][:5] == ["10.0.1.11", "12", "0", "0", "0"]
    assert [row[1:] for row in cells(report, "broken")] == [["bad-reply", "1", A], ["404", "1", A]]
    assert cells(report, "redirects") == [[A + "old", "301", "0", A]]
    assert sorted(row[1] for row in cells(report, "refusals")) == ["excluded", "robots"]
    assert [row[:3] for row in cells(report, "traps")] == [["10.0.0.1", "trap-repeating-path", "1"]]
    assert cells(report, "ranks")[0][0].endswith(A)
    assert len(report.css("#graph circle")) == 14
    assert [row[1:] for row in cells(report, "duplicates")] == [["exact", "2", "100%"]] * 11
    assert [row[0] for row in cells(report, "mirrors")] == ["http://10.0.1.11/ http://10.0.1.10/"]
    assert "2 revisits found 1 change, 1 page gone and 0 back" in report.css_first("#changes").text()
    assert {row[0] for row in cells(report, "changes")} == {A, A + "fading"}
    assert not report.css(".partial, .empty")


def test_the_shortest_pause_runs_from_a_replys_end_whatever_the_order_of_the_journal(tmp_path):
    visits = [
        page(A + "robots.txt", at=1, seconds=1, kind=Kind.ROBOTS, crawl_delay=1.5),
        page(A + "slow", at=10, seconds=7),
        page("https://10.0.0.1:8443/", at=12, seconds=0.4994, **TIMED_OUT),  # the same host
        page(A + "not-asked", at=12.1, state=State.REFUSED, reason=Reason.ROBOTS, requested=False),
        page(A + "untimed", at=12.2, seconds=0),
        page("http://10.0.0.2/long", at=9, seconds=9),
        page("http://10.0.0.2/within", at=5, seconds=1),
        page("http://10.0.0.3/once", at=10.1),
    ]
    for seed in range(2):
        random.Random(seed).shuffle(visits)
        rows = cells(report_of(write_job(tmp_path / str(seed), visits)), "pauses")
        assert [row[:4] for row in rows] == [
            ["10.0.0.2", "overlapped", "–", "2"],
            ["10.0.0.1", "1.500 s", "1.5 s", "3"],
        ]


@pytest.mark.parametrize(
    ("visits", "tone", "headline", "words"),
    [
        ([], "open", "Nothing to crawl yet", "egor add"),
        ([page(A, flags=SEED)], "good", "Finished with 1 page", "Nothing is left"),
        ([page(A, A + "a", flags=SEED)], "mixed", "Stopped after 1 page", "egor crawl --job"),
        ([page(A, flags=SEED, status=404)], "bad", "No page was fetched", "answered 404"),
        ([page(A, flags=SEED, detail="60 s", **TIMED_OUT)], "bad", "No page was fetched", "(timeout: 60 s)"),
    ],
)
def test_the_headline_says_whether_it_worked(tmp_path, visits, tone, headline, words):
    report = report_of(write_job(tmp_path, visits))
    assert report.css_first(f"header.{tone} h1").text() == headline
    assert words in report.css_first(".lead").text()
    assert all(section.css("p") or section.css("dl") for section in report.css("section"))


def test_an_archive_counts_its_web_pages_as_qa_does_and_its_other_files_apart(tmp_path):
    visits = [page(A, html="home"), page(A + "a.css", html="p {}", type="text/css")]
    report = report_of(write_job(tmp_path, visits, types="all"))
    assert report.css_first("h1").text() == "Finished with 1 web page and 1 other file"
    assert report.css_first(".tiles a").text() == "Web pages 1"
    assert [each.url for each in web_pages(Snapshot(tmp_path))] == [A]


def test_a_job_that_has_not_started_is_running_or_is_of_the_first_format(tmp_path):
    inbox.post(write_job(tmp_path, []), [(A, False)])
    assert findings_of(tmp_path).conclusion.headline == "Not started yet"
    with closing(JobWriter(tmp_path)) as job:
        job.record(page(A)[0], b"")
        job.commit()
        job.record(page(A + "uncommitted")[0], b"")
        assert findings_of(tmp_path).conclusion.headline == "Still running, with 1 page so far"
    assert cells(report_of(ROOT / "tests/fixtures/job-1"), "ranks")


@pytest.mark.parametrize(("whole", "age", "tone"), [(0, 0, "mixed"), (1, 0, "good"), (0, 1, "good")])
def test_the_headline_heeds_a_replay_of_the_job_as_it_stands(tmp_path, whole, age, tone):
    visits = Snapshot(write_job(tmp_path, [page(A)])).journal.next_serial
    write_verdict(tmp_path, QaVerdict(0, visits - age, stored=1, opened=1, whole=whole))
    conclusion = findings_of(tmp_path).conclusion
    assert (conclusion.tone, "replay is not whole" in conclusion.headline) == (tone, tone == "mixed")


def test_a_recrawled_page_counts_once_and_as_its_latest_answer_has_it(tmp_path):
    visits = [
        page(A, status=301, redirect=A + "b"),
        page(A + "b", type="text/plain"),
        page(A, at=DAY, previous=1, change=Change.CHANGED),
        page(A + "b", at=DAY, previous=2, state=State.PENDING, status=0, type="", requested=False),
    ]
    traffic = findings_of(write_job(tmp_path, visits)).traffic
    assert (traffic.types, traffic.redirects.total) == ({"text/html": 1, "text/plain": 1}, 0)


def test_a_bounded_section_says_so_and_exact_copies_are_still_all_found(tmp_path):
    more = [page(f"{A}more/{n}", at=50 + n) for n in range(200)]
    job = write_job(tmp_path, [*eventful(), *more])
    report = report_of(job, graph_bytes=1, history_bytes=100_000, compared_pages=5)
    marked = [section.id for section in report.css("section") if section.css(".partial")]
    assert marked == ["ranks", "graph", "duplicates", "mirrors", "changes"]
    assert all("--full" in note.text() for note in report.css(".partial"))
    assert len(cells(report, "duplicates")) == 11
    assert not study(job, UNBOUNDED, 0.75).is_partial


def test_long_urls_cannot_make_the_page_large_and_tables_count_what_they_leave_out(tmp_path):
    def visits():
        for n in range(400):
            home, tail = f"http://10.1.{n // 200}.{n % 200}/", "?" + "&" * 2000
            yield page(
                f"{home}a{tail}", f"{home}b{tail}", f"{home}c.png{tail}", home + "x/" * 30 + tail, flags=SEED
            )
            yield page(f"{home}b{tail}", at=1, status=301, redirect=f"{home}d{tail}")
            yield page(f"{home}d{tail}", at=2, status=404)

    report = report_of(write_job(tmp_path, visits()))
    for name in ("broken", "redirects", "refusals", "traps"):
        table, shown = report.css_first(f"#{name}-table"), len(cells(report, name))
        assert shown and f"leaves out {400 - shown}. For all of them: egor " in table.text()
        assert len(table.html) < 410_000
    assert len(report.html) - sum(len(table.html) for table in report.css(".listing")) < 500_000


def test_a_listing_keeps_the_best_rows_of_any_number():
    numbers = random.Random(1).sample(range(10_000), 10_000)
    kept = top_rows.TopRows(lambda number: number, numbers)
    assert (kept.rows, kept.total) == (list(range(top_rows.MOST_ROWS)), 10_000)


def test_the_timeline_keeps_every_request_and_takes_out_only_breaks():
    timeline = Timeline()
    for day in range(3):
        for n in range(8000):
            timeline.note(page(A, at=day * DAY + n / 10)[0])
    progress = timeline.progress()
    assert progress.counts.sum() == 24_000
    assert progress.seconds == pytest.approx(2400, rel=0.01)
    assert progress.pauses == pytest.approx([1 / 3, 2 / 3], rel=0.01)
    slow = Timeline()
    for n in range(10):
        slow.note(page(A, at=600 * n)[0])
    assert (slow.progress().pauses, round(slow.progress().seconds)) == ([], 5400)


def test_pages_that_are_still_there_count_only_for_as_long_as_they_were_seen():
    shares = survival(np.array([1.0, 3.0]), np.array([2.0, 4.0]), np.arange(5.0))
    assert shares.tolist() == [1, 0.75, 0.75, 0.375, 0.375]


def test_a_folder_whose_name_is_not_text_has_a_report(tmp_path):
    job = write_job(tmp_path / os.fsdecode(b"<b>\xff"), [])
    assert "&lt;b&gt;\ufffd".encode() in render(findings_of(job)).encode()


def test_a_report_and_a_diff_name_a_document_that_cannot_be_read(tmp_path):
    url = A + "a.pdf"
    again = page(url, at=DAY, previous=1, change=Change.CHANGED, html="%PDF-1.4 two")
    path = write_job(tmp_path, [page(url, flags=SEED, html="%PDF-1.4 one"), again])
    assert f"{url}: it is damaged" in report_of(path).css_first("#duplicates").text()
    job = Snapshot(path)
    assert text_diff(job, list(changes(job.journal, 1))[-1]).startswith(" (cannot be read: it is damaged")


def test_a_change_to_a_saved_request_is_named_by_its_url(tmp_path):
    job = Snapshot(write_job(tmp_path, [page(request_key(A, "0f" * 20), html="reply")]))
    assert [change_row(job, each, with_diff=False)["url"] for each in changes(job.journal, 1)] == [A]
