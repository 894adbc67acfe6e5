import pytest

from egor_scrapy import Crawler

QUICK = {"DOWNLOAD_DELAY": 0, "EGOR_CONTACT": "tests", "HTTPPROXY_ENABLED": False}


@pytest.fixture
def make(tmp_path):
    """Makes Crawlers, by default of one job, and stops them at the end."""
    made = []

    def make(seeds=(), *, job="job", settings=None, **options):
        made.append(Crawler(seeds, job=tmp_path / job, settings=QUICK | (settings or {}), **options))
        return made[-1]

    yield make
    for crawler in made:
        crawler.stop()
