"""What a display is told, from a real planner on a made-up clock."""

import heapq
import io
import logging
from contextlib import closing
from dataclasses import replace

import pytest
from rich.cells import cell_len
from rich.console import Console

from egor_scrapy.cli.live_view import LiveView
from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.seeds.intake import merge_inbox
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.backlog import backlog_by_host
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.progress import ProgressTracker
from egor_scrapy.planner.progress_hosts import Wait
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of
from tests.planner.simulation import add


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    monkeypatch.setattr("egor_scrapy.planner.progress._REST", 0)


def seeds(**counts):
    return [f"http://{host}.test/{n}" for host, count in counts.items() for n in range(count)]


def run(job, urls, crawl_delays, *, display=True, **limits):
    """The statuses of a crawl with a delay of 1 s, and how long it took."""
    add(job, urls)
    now, free, coming, statuses = 0.0, {}, [], []
    with closing(JobWriter(job)) as writer:
        planner = Planner(writer, Options(), limits := Limits(**limits), now)
        tracker = ProgressTracker(planner, limits, display=statuses.append if display else None)
        while True:
            tracker.waits.handed_out(batch := planner.next_batch(now), now)
            for task in batch:
                host = host_of(task.url)
                free[host] = max(free.get(host, 0), now) + crawl_delays.get(host, 1)
                heapq.heappush(coming, (free[host], task.url))
            if not coming:
                return statuses, now
            tracker.tick(now)
            now, url = heapq.heappop(coming)
            pause = crawl_delays.get(host_of(url), 0)
            planner.report(Report(visit := Visit(url, now, status=200, pause=pause, crawl_delay=pause)), now)
            tracker.note(visit, now)


@pytest.mark.parametrize("limits", [{}, {"max_pages": 60}], ids=["whole", "budget"])
def test_the_estimate_follows_the_slowest_host_and_not_the_present_rate(tmp_path, limits):
    statuses, took = run(tmp_path, seeds(a=40, b=40, c=40, slow=30), {"slow.test": 10}, **limits)
    status = next(each for each in statuses if each.elapsed > 11)
    assert took > 3 * (status.to_do / status.rate)
    assert status.seconds_left == pytest.approx(took - status.elapsed, rel=0.25)
    assert status.waits[0][:2] == ("slow.test", "Crawl-delay")
    assert status.done + status.to_do == limits.get("max_pages", 150)


def test_with_no_display_there_is_a_line_ever_more_rarely(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    run(tmp_path, seeds(a=210), {}, display=False)
    lines = [message for message in caplog.messages if message.startswith("Depth")]
    assert [int(line.split(": ")[1].split()[0]) for line in lines] == [10, 20, 40, 80, 140, 200]
    assert "About 3 min 20 s left. Waiting for 1 host, longest for a.test (delay)." in lines[0]


def test_a_run_that_only_waits_says_so_once(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with closing(JobWriter(tmp_path)) as writer:
        tracker = ProgressTracker(
            Planner(writer, Options(), Limits(), 0.0), Limits(), stalls={"more seeds": lambda: True}
        )
        for now in range(600):
            tracker.tick(now)
    assert caplog.text.count("Waiting for more seeds") == 1


def test_a_large_backlog_is_counted_from_a_sample(tmp_path):
    add(tmp_path, seeds(large=20_000, **{f"small{n}": 50 for n in range(400)}))
    merge_inbox(tmp_path)
    counts = backlog_by_host(read_job(tmp_path).known, None)
    assert counts.pop("large.test") == pytest.approx(20_000, rel=0.35) and max(counts.values()) <= 110


@pytest.fixture
def status(tmp_path):
    answers = {
        "plain": {},
        "slow": {"pause": 9, "crawl_delay": 9},
        "busy": {"pause": 30, "retry_after": 30, "status": 429},
        "failing": {"pause": 4, "status": 500},
        "rules": {"kind": Kind.ROBOTS},
    }
    add(tmp_path, seeds(new=2, **dict.fromkeys(answers, 2)))
    with closing(JobWriter(tmp_path)) as writer:
        planner = Planner(writer, Options(), Limits(), 0)
        tracker = ProgressTracker(planner, Limits())
        tracker.waits.handed_out(planner.next_batch(0), 0)
        for host, fields in answers.items():
            visit = Visit(f"http://{host}.test/0", 0, **fields)
            if visit.status:
                visit.state, visit.reason, visit.retryable = State.FAILED, Reason.HTTP_STATUS, True
            planner.report(Report(visit), now := 1 if host == "rules" else 5)
            tracker.note(visit, now)
        return tracker.read(5.5)


def test_each_host_is_waited_for_with_its_reason(status):
    assert {wait.host.removesuffix(".test"): (wait.why, wait.until) for wait in status.waits} == {
        "plain": ("delay", 0.5),
        "slow": ("Crawl-delay", 8.5),
        "busy": ("Retry-After", 29.5),
        "failing": ("back-off", 3.5),
        "rules": ("reply", None),
        "new": ("robots.txt", None),
    }
    assert dict(status.errors) == {"HTTP 429": 1, "HTTP 500": 1}


@pytest.mark.parametrize(("width", "height"), [(1, 1), (12, 5), (40, 24), (70, 24), (200, 50)])
def test_the_view_fits_any_terminal_and_a_name_stays_text(status, width, height):
    name = "[red]\x1b[2J:smile:"
    waits = [Wait(name, "delay", 1, 0, 5), Wait("x" * 250, "reply", None, 3, 10**7)]
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(LiveView(replace(status, waits=waits)))
    lines = (text := console.file.getvalue()).splitlines()
    assert 0 < len(lines) <= max(height - 1, 1) and max(map(cell_len, lines)) <= width and "\x1b" not in text
    assert width < 40 or ("?[2J:smile:" in text and "reply" in text)
    assert width < 100 or "[red]?" in text
