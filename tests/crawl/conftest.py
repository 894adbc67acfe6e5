import pytest

from tests.crawl.sites import Sites


@pytest.fixture
def sites():
    with Sites() as web:
        yield web


@pytest.fixture
def job(tmp_path):
    return tmp_path / "job"
