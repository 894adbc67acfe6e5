"""No command sends the user to Egor's spider for a job that it would refuse."""

import html
import re
import shlex

import pytest

from egor_scrapy import Job
from egor_scrapy.errors import EgorError
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.owner import crawl_command, recrawl_in_short
from tests.commands import ROOT, _started, egor, start_scrapy
from tests.server import Web, page, site

SPIDER = """
import scrapy
class Chain(scrapy.Spider):
    name, custom_settings = "chain", {"ADDONS": {"egor_scrapy.Addon": 100}}
    async def start(self): yield scrapy.Request(self.home)
    def parse(self, response): yield from response.follow_all(css="a")
"""


def test_advice_names_the_spider_and_works_as_it_is_given(tmp_path):
    (tmp_path / "chain.py").write_text(SPIDER)
    job = tmp_path / "my job"
    with Web(1, site({"/": page("/a", "/b"), "/a": page("/deep"), "/b": page(), "/deep": page()})) as web:
        usual = ["-a", f"home={web.url(0)}"]
        limits = {"JOBDIR": job, "DEPTH_LIMIT": 1, "EGOR_MAX_PAGES": 2}
        with start_scrapy("runspider", "chain.py", *usual, cwd=tmp_path, **limits) as run:
            run.finish()
        with pytest.raises(EgorError, match="complete the run: scrapy crawl chain"):
            JobFiles(job, shadow=True)
        egor("report", job, "-o", report := tmp_path / "report.html")
        deep = egor("why", job, web.url(0, "/deep")).stdout
        said = [html.unescape(report.read_text()), deep, egor("resume", job).stderr]
        said += [egor("why", job, web.url(0, path)).stdout for path in ("/", "/unknown")]
        for text in said:
            assert "scrapy crawl" in text and not re.search(r"egor (re)?crawl", text), text
        words = shlex.split(deep[deep.index("scrapy crawl") :].splitlines()[0], comments=True)
        (tmp_path / "project.py").write_text("SPIDER_MODULES, DOWNLOAD_DELAY = ['chain'], 0")
        env = {"PYTHONPATH": f"{ROOT}:{tmp_path}", "SCRAPY_SETTINGS_MODULE": "project"}
        with _started([*words, *usual], cwd=tmp_path, env=env) as run:
            run.finish()
    assert Job(job).document(web.url(0, "/deep"))
    assert recrawl_in_short(job, "all") == "scrapy crawl -a recrawl=all"
    assert " -a types=all -s EGOR_RENDER=auto " in crawl_command(
        job, ("--types", "all"), ("--render", "auto")
    )
