"""A copy of the project, deployed to a real scrapyd on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.cluster.servers import Redis, free_port
from tests.commands import ROOT, records, wait_for
from tests.server import Answer, Web, page

_PROJECT_FILES = ("pyproject.toml", "README.md", "scrapy.cfg", "setup.py")
# Only the egg has this, so a crawl that shows it did not run the installed package.
_MARK = '\nDEFAULT_REQUEST_HEADERS = {"X-From": __file__}\n'


class Scrapyd:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.lower().endswith("_proxy") and not name.startswith(("PYTHON", "SCRAPY"))
        } | {"HOME": str(folder)}

    @contextmanager
    def running(self):
        self.folder.mkdir()
        (self.folder / "scrapyd.conf").write_text(
            f"[scrapyd]\nbind_address = 127.0.0.1\nhttp_port = {self.port}\n"
            "poll_interval = 0.1\nmax_proc = 4\njobs_dir = jobs\n"
        )
        command, quiet = [sys.executable, "-m", "scrapyd"], subprocess.DEVNULL
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=quiet, stderr=quiet, start_new_session=True
        ) as process:
            try:
                wait_for(self._answers, 60)
                yield self
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def _answers(self):
        with suppress(OSError):
            return self.ask("daemonstatus.json")

    def ask(self, path, form=None):
        body = form and urlencode({"project": "egor"} | form, doseq=True).encode()
        with build_opener(ProxyHandler({})).open(self.url + path, body) as reply:
            answer = json.load(reply)
        assert answer["status"] == "ok", answer
        return answer

    def deploy(self, clone):
        shutil.copytree(ROOT / "egor_scrapy", clone / "egor_scrapy", ignore=shutil.ignore_patterns("*.pyc"))
        for name in _PROJECT_FILES:
            (clone / name).write_text((ROOT / name).read_text().replace("http://127.0.0.1:6800/", self.url))
        with (clone / "egor_scrapy/settings.py").open("a") as settings:
            settings.write(_MARK)
        command = [sys.executable, "-m", "scrapyd_client.deploy"]
        done = subprocess.run(command, cwd=clone, env=self.environment, capture_output=True, text=True)
        assert '"status": "ok"' in done.stdout, done.stdout + done.stderr

    def schedule(self, spider, *settings, **arguments):
        return self.ask("schedule.json", {"spider": spider, "setting": settings, **arguments})["jobid"]

    def log_at_end(self, job):
        wait_for(lambda: self.ask(f"status.json?job={job}")["currstate"] == "finished", 90)
        log = next(self.folder.glob(f"logs/egor/*/{job}.log")).read_text()
        assert "Traceback" not in log, log
        return log


def tree(hit):
    if hit.path == "/robots.txt":
        return Answer("", 404)
    return Answer(page(hit.path + "a", hit.path + "b", text=hit.path))


def test_a_cancelled_crawl_resumes_under_a_new_id_and_fetchers_deploy_the_same_way(tmp_path):
    job = tmp_path / "job"
    with Scrapyd(tmp_path / "scrapyd").running() as scrapyd, Redis(tmp_path) as redis, Web(2, tree) as web:
        scrapyd.deploy(tmp_path / "clone")
        seeds = ",".join(map(web.url, range(2)))
        (file := tmp_path / "crawl.toml").write_text('job = "job"\ndepth = 5\ndelay = 0.3\nworkers = 2')
        first = scrapyd.schedule("egor", f"EGOR_CONFIG={file}", seeds=seeds)
        wait_for(lambda: len(web.pages()) >= 6, 90)
        scrapyd.ask("cancel.json", {"job": first})
        assert "Stopped after" in scrapyd.log_at_end(first)
        assert len(web.pages()) < 126

        fetcher = scrapyd.schedule("fetcher", f"REDIS_URL={redis.url}")
        second = scrapyd.schedule("egor", "DOWNLOAD_DELAY=0", f"REDIS_URL={redis.url}", job=job)
        assert "Finished after" in scrapyd.log_at_end(second)
        assert "Fetching for the crawl" in scrapyd.log_at_end(fetcher)

    assert len(web.pages()) == len(set(web.pages())) == 126
    assert sorted(r.url for r in records(job) if r.status == 200) == sorted(web.pages())
    assert all(".egg/" in hit.headers["x-from"] for hit in web.hits)
