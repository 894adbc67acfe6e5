"""A crawl is changed from outside, while it runs."""

import json
import re
import shutil
import time
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from egor_scrapy.analysis.families import pattern_for
from egor_scrapy.cli import main
from egor_scrapy.errors import BadInput, NewerFormat
from egor_scrapy.job.store import steering
from egor_scrapy.job.store.manifest import read_manifest, write_manifest
from egor_scrapy.planner.steering import Steerer
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.shapes import family_of
from egor_scrapy.run.watch.subscriptions import read_subscriptions
from tests.cluster.servers import Redis, says
from tests.commands import ROOT, egor, rows, start, wait_for
from tests.planner.rig import running
from tests.server import Answer, Web, page


@pytest.fixture
def command(capsys):
    def run(*words):
        main._run(list(map(str, words)))
        return capsys.readouterr().out

    return run


def answer(hit):
    if hit.path == "/":
        return Answer(page(*(f"/{folder}/{n}" for folder in ("a", "b") for n in range(6))))
    return Answer(status=404) if "robots" in hit.path else Answer(page(hit.path + "/deeper", text=hit.path))


@pytest.mark.parametrize("carrier", ["thread", "workers", "redis"])
def test_a_running_crawl_is_paused_changed_and_stopped_and_the_job_remembers(tmp_path, command, carrier):
    job = tmp_path / "job"
    with Web(2, answer) as web, ExitStack() as stack:
        flags = {"thread": ["--order", "random"], "workers": ["--workers", 2], "redis": []}[carrier]
        if carrier == "redis":
            redis = stack.enter_context(Redis(tmp_path))
            stack.enter_context(redis.fetcher())
            flags = ["--redis", redis.url]
        seeds = web.url(0), web.url(1)
        run = stack.enter_context(start("crawl", *seeds, "--job", job, "--delay", 0.3, "--stay", *flags))
        wait_for(lambda: len(web.pages()) >= 4, 60)  # so the rest are with the fetchers
        command("pause", job)
        says(run, "Steered: pause")
        time.sleep(0.5)
        since = len(web.hits)
        assert json.loads(command("status", job, "--json"))["paused"] and "paused since" in command(
            "status", job
        )
        families = [json.loads(line) for line in command("status", job, "--families", "--json").splitlines()]
        pattern = next(row["exclude"] for row in families if row["family"] == f"{web.host(0)}/b/N")
        # The first host needs room for its home and all of /a/, however much of /b/ came before the pause.
        cap = max(9, 7 + sum(url.startswith(web.url(0, "/b/")) for url in web.pages()))
        command("set", job, "--exclude", pattern, "--depth", 1, "--host-max-pages", cap)
        command("set", job, "--delay", 0.05, "--contact", "me@example.org")
        says(run, "Steered: set", 2)
        time.sleep(0.5)
        assert not web.hits[since:]
        had = set(web.pages())
        command("resume", job)
        wanted = had | {web.url(0, f"/a/{n}") for n in range(6)}
        says(run, "Staying")
        assert {url for url in web.pages() if url.startswith(seeds[0])} == {
            u for u in wanted if seeds[0] in u
        }
        assert sum(url.startswith(seeds[1]) for url in web.pages()) == cap
        assert not any("deeper" in url for url in web.pages(since))
        assert {row["reason"] for row in rows(job).values()} >= {"depth-limit"}

        command("set", job, "--no-exclude", pattern, "--host-max-pages", 0)
        wait_for(lambda: len(set(web.pages())) >= 26)
        command("set", job, "--depth", 2)
        wait_for(lambda: len(web.pages()) == 50)
        command("stop", job)
        run.finish()
        command("set", job, "--depth", 3, "--max-pages", 3)
        assert "DOWNLOAD_DELAY=0.05" in egor("crawl", "--job", job).stderr
    assert len(web.pages()) == len(set(web.pages())) == 53
    assert all(hit.headers["user-agent"].endswith(" (+me@example.org)") for hit in web.hits[since:])
    assert min(web.shortest_pause(0), web.shortest_pause(1)) > 0.049
    log = [line.split()[1] for line in command("set", job).splitlines()]
    assert log == ["pause", "set", "set", "resume", "set", "set", "stop", "set"]
    assert "delay = 0.05" in command("config", job)
    egor("verify", job)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--delay", "soon"], "give seconds"),
        (["--exclude", "("], "regular expression"),
        (["--no-exclude", "/x/"], "no --exclude pattern"),
        (["--contact", " "], "is empty"),
    ],
)
def test_a_bad_change_is_refused_and_leaves_nothing(tmp_path, command, words, message):
    job = shutil.copytree(ROOT / "tests/fixtures/job-1", tmp_path / "job")
    with pytest.raises(BadInput, match=message):
        command("set", job, "--depth", 1, *words)
    assert not steering.read_steering(job)


def test_a_change_counts_after_the_file_was_lost(tmp_path, command):
    job = shutil.copytree(ROOT / "tests/fixtures/job-1", tmp_path / "job")
    manifest = read_manifest(job)
    write_manifest(job, replace(manifest, options=replace(manifest.options, steered=2)))
    command("set", job, "--exclude", "/new/")
    assert "exclude /new/" in command("status", job)


def test_stop_ends_a_watch_whose_pass_is_paused(tmp_path, command):
    with Web(1, answer) as web:
        command("add", job := tmp_path / "job", web.url(0))
        command("pause", job)
        with start("watch", job, web.url(0), "--every", 1) as run:
            says(run, "The job is paused")
            command("stop", job)
            run.finish(check=False, timeout=30)
    assert not web.hits


def test_stop_ends_a_watch_between_passes(tmp_path, command):
    job = tmp_path / "job"
    with Web(1, answer) as web, start("watch", job, web.url(0), "--every", "1d", "--delay", 0) as run:
        wait_for(lambda: any(each.checked for each in read_subscriptions(job).values()))
        command("stop", job)
        assert "Traceback" not in run.finish(check=False, timeout=30).stderr


@pytest.mark.parametrize(("flag", "value"), [("--host-max-bytes", 1), ("--domain-max-pages", 3)])
def test_a_cap_counts_what_came_before_it_and_can_be_lifted(tmp_path, command, flag, value):
    home = "http://example.org/"

    def web(url):
        return url, {"links": (url + "a",) * (len(url) < len(home) + 5), "size": 100}

    with running(tmp_path, web, [home]) as rig:
        steerer = Steerer(rig.planner)
        assert rig.step() and rig.step() and rig.step()
        command("set", tmp_path, flag, value, "--host-max-time", "1h")
        steerer.poll(1, list)
        assert len(rig.finish()) == 3 and rig.planner.state.scope.options.host_max_seconds == 3600
        command("set", tmp_path, flag, 0)
        steerer.poll(2, list)
        assert len(rig.finish()) == 6


def test_a_run_that_undoes_a_change_says_so_once(tmp_path, command):
    with Web(1, answer) as web:
        command("add", job := tmp_path / "job", web.url(0))
        command("set", job, "--depth", 5, "--host-max-pages", 9, "--render", "off")
        flags = "--job", job, "--delay", 0, "--depth", 0, "--host-max-pages", 1, "--render", "off"
        first, second = (egor("crawl", *flags).stderr for _ in range(2))
    assert re.findall(r"run's (.*) replaces, for good, the (\w+)", first) == [
        ("--depth 0", "5"),
        ("--host-max-pages 1", "9"),
    ]
    assert "for good" not in second


def test_a_line_cut_at_any_byte_counts_for_nothing_and_a_change_is_taken_in_once(tmp_path):
    steering.append(tmp_path, steering.Steer(command="set", add={"exclude": ["lost"]}))
    whole = (path := tmp_path / steering.NAME).read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        steering.append(tmp_path, steering.Steer(command="set", add={"exclude": ["new"]}))
        options = steering.steered(Options(exclude=("old",)), steers := steering.read_steering(tmp_path))
        assert options.exclude == ("old", "new")
        assert not steering.steered(Options(steered=options.steered), steers).exclude
    path.write_text('{"format_version": 2}\n')
    with pytest.raises(NewerFormat):
        steering.read_steering(tmp_path)


@pytest.mark.parametrize(
    ("url", "other"),
    [
        ("https://www.a.org/shop/12/hat.html?sort=up&page=2", "https://a.org/shop/12/hat.html"),
        ("http://x.a.org:81/cal/2020/01/", "http://a.org/cal/2020/01/"),
        ("https://a.org/index.php?f%5B0%5D=1&p2=3", "https://a.org/index.php?title=1"),
        ("https://a.org/a/b/c/d/e/f/g/h", "https://a.org/a/b"),
        ("https://a.org/files/A.PDF", "https://a.org/files/a.html"),
        ("https://a.org/?12345", "https://a.org/"),
    ],
)
def test_a_familys_pattern_stops_it_and_not_its_neighbour(url, other):
    pattern = pattern_for(family_of(url), url)
    assert re.search(pattern, url) and not re.search(pattern, other)
