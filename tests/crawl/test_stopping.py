"""Stopping, by request or by accident, and going on."""

import json
import random
import resource
import signal
from email.utils import formatdate
from time import localtime, strftime, time

import pytest

from benchmarks.terminal import Terminal
from tests.commands import egor, rows, start, wait_for
from tests.crawl.sites import fate, prose
from tests.processes import environment, python
from tests.server import Answer, page


def crawl(sites, job, *more):
    return ["crawl", *sites.seeds, "--job", job, "--delay", 0, *more]


def chain(length):
    def answer(hit):
        number = int(hit.path[1:]) if hit.path[1:].isdigit() else 0
        noise = random.Random(number).randbytes(3000).hex()
        return Answer(page(f"/{min(number + 1, length - 1)}", text=prose(number) + noise))

    return answer


def assert_whole(sites, job, length):
    sites.read(job)
    assert [fate(row) for row in sites.rows.values()] == ["fetched"] * length
    assert [len(sites.stored("a", f"/{n}")) for n in range(length)] == [1] * length


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_stops_a_crawl_whose_request_hangs(sites, job, number):
    sites.serve("a", {"/": page("/hangs"), "/hangs": Answer(wait=600)})
    with start(*crawl(sites, job, "--timeout", 600)) as running:
        wait_for(lambda: "/hangs" in sites.asked("a"))
        running.send_signal(number)
        said = running.finish(timeout=60).stderr
    assert "Traceback" not in said and "To go on" in said
    sites.read(job)
    assert (sites.fate("a"), sites.fate("a", "/hangs")) == ("fetched", "pending")


def test_a_second_ctrl_c_stops_at_once_and_says_so(sites, job):
    sites.serve("a", {"/": Answer(wait=600)})
    patient = "import egor_scrapy.run.run as r; r._GRACE_SECONDS = 600; import egor_scrapy.__main__"
    command = python("-c", patient, *crawl(sites, job, "--timeout", 600))
    with Terminal(command, job.parent, environment({}), 100) as shown:
        wait_for(lambda: shown.read() and "/" in sites.asked("a"), 90)
        shown.process.send_signal(signal.SIGINT)
        wait_for(lambda: shown.read() and "Stopping" in shown.screen(), 90)
        shown.process.send_signal(signal.SIGINT)
        wait_for(lambda: not shown.read(), 90)
        assert shown.process.wait() == 130
    assert shown.screen().splitlines()[-1].startswith("Stopped at once")


def test_a_running_job_can_be_read_and_added_to_but_not_crawled_and_outlives_kill_9(sites, job):
    pages, held = chain(30), [True]
    sites.serve("a", lambda hit: Answer(wait=600) if held and hit.path == "/20" else pages(hit), seed="/0")
    sites.serve("added", {"/": page("/next")}, seed=None)
    with start(*crawl(sites, job, "--timeout", 600, "-s", "EGOR_MAX_LAG=0.2")) as running:
        wait_for(lambda: "/20" in sites.asked("a"))
        second = egor(*crawl(sites, job), check=False)
        assert second.returncode == 3 and f"process {running.pid}" in second.stderr
        assert "inbox" in egor("add", job, sites.at("added")).stderr
        wait_for(lambda: "/next" in sites.asked("added"))
        wait_for(
            lambda: (s := json.loads(egor("status", job, "--json").stdout))["running"] and s["fetched"] == 22
        )
        running.kill()
        running.wait()
    held.clear()
    since = len(sites.hits)
    egor(*crawl(sites, job))
    assert sites.pages(since) == [sites.at("a", f"/{n}") for n in range(20, 30)]
    sites.read(job)
    assert [len(sites.stored("a", f"/{n}")) for n in range(30)] == [1] * 30


def test_a_full_disk_stops_the_run_and_the_next_loses_nothing(sites, job):
    sites.serve("a", chain(40), seed="/0")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))  # noqa: E731
    full = egor(*crawl(sites, job), preexec_fn=limit, check=False)
    assert full.returncode == 1 and "Make room" in full.stderr and "Traceback" not in full.stderr
    egor(*crawl(sites, job))
    assert_whole(sites, job, 40)


def test_caps_on_a_run_stop_it_and_the_next_goes_on(sites, job):
    sites.serve("a", chain(60), seed="/0")
    assert "cap on pages" in egor(*crawl(sites, job, "--max-pages", 3)).stderr
    assert len(sites.pages()) == 3
    assert "cap on bytes" in egor(*crawl(sites, job, "--max-bytes", "20k")).stderr
    assert 6 <= (asked := len(sites.pages())) <= 8
    hours = "-".join(strftime("%H:%M", localtime(time() + shift)) for shift in (-7200, 7200))
    since = len(sites.hits)
    quiet = egor(*crawl(sites, job, "--quiet-hours", hours, "--max-time", 0.5)).stderr
    assert "Quiet hours" in quiet and "cap on time" in quiet and len(sites.hits) == since
    egor(*crawl(sites, job))
    assert asked < len(sites.pages()) == 60
    assert_whole(sites, job, 60)


def test_retry_after_outlives_the_run(sites, job):
    in_an_hour = formatdate(time() + 3600, usegmt=True)
    for name, value in {"seconds": "3600", "date": in_an_hour}.items():
        sites.serve(name, {"/": page("/a", "/b"), "/a": Answer(status=503, headers={"Retry-After": value})})
    assert "EGOR_MAX_WAIT" in egor(*crawl(sites, job)).stderr
    since = len(sites.hits)
    assert "put off" in egor(*crawl(sites, job)).stderr
    assert len(sites.hits) == since and sites.asked("seconds") == sites.asked("date") == ["/", "/a"]
    assert fate(rows(job)[sites.at("date", "/b")]) == "pending host-asked-to-wait"
