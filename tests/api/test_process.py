"""What a Crawler does to the program around it, which takes a process of its own to see."""

import os
import subprocess
import sys

from egor_scrapy import Job
from tests.commands import ROOT, TIME_LIMIT
from tests.server import Answer, Web, page, site

SCRIPT = """
import asyncio, gc, logging, os, signal, sys, threading, warnings

def state():
    root = logging.getLogger()
    return (
        root.level, root.handlers[:], logging.getLogger("scrapy").level, warnings.filters[:],
        warnings.showwarning, [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        asyncio.get_event_loop_policy(), sys.excepthook, sys.stdout,
        "twisted.internet.reactor" in sys.modules,
    )

def resources():
    return len(os.listdir("/dev/fd")), threading.active_count()

before = state()
import egor_scrapy
assert not {"scrapy", "numpy"} & set(sys.modules)
assert all(name in dir(egor_scrapy) for name in egor_scrapy.__all__)

def crawl(job, path="/"):
    settings = {"DOWNLOAD_DELAY": 0, "EGOR_CONTACT": "tests", "HTTPPROXY_ENABLED": False}
    return egor_scrapy.Crawler(sys.argv[1] + path, job=job, settings=settings)

during = [state() for _ in crawl("first")]
assert during == [before, before], (during, before)
assert state() == before, (state(), before)
assert threading.active_count() == 1, threading.enumerate()
gc.disable()
used = resources()
kept = crawl("second")
assert len(list(kept)) == 2 and resources() == used, (resources(), used)

from twisted.internet import reactor, threads
reactor.callWhenRunning(lambda: threads.deferToThread(list, crawl("third")).addCallback(
    lambda documents: print(len(documents))).addErrback(print).addBoth(lambda _: reactor.stop()))
reactor.run()

next(iter(crawl("left running", "/slow").start()))
"""


def test_the_program_is_left_as_it_was_and_may_have_a_reactor_or_just_end(tmp_path):
    routes = {"/": page("/a"), "/a": page(), "/slow": page(*(f"/slow?{n}" for n in range(200)))}
    routes |= {f"/slow?{n}": Answer(page(), wait=0.2) for n in range(200)}
    with Web(1, site(routes)) as web:
        done = subprocess.run(
            [sys.executable, "-W", "error::DeprecationWarning", "-c", SCRIPT, web.url(0, "")],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
        )
    assert (done.stderr, done.stdout, done.returncode) == ("", "2\n", 0), done.stderr
    job = Job(tmp_path / "left running")
    assert job.document(web.url(0, "/slow")) and list(job.urls("pending"))
