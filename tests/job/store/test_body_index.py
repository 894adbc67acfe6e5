import sqlite3
from contextlib import closing

from egor_scrapy.job.store.body_index import NAME
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter


def store(job, number, *, instead=False):
    visit = Visit(f"http://a/{number}", 0, status=200, digest=f"sha1:{number}", length=1)
    found = job.bodies.claim(visit, instead=instead)
    job.journal.append(visit)
    return found


def test_a_body_is_found_while_its_row_is_in_memory_or_in_either_table(tmp_path):
    with closing(JobWriter(tmp_path)) as job:
        for numbers in (range(200), range(200, 210)):
            assert not any(store(job, number) for number in numbers)
            job.checkpoint()
        assert store(job, 210) == store(job, 7, instead=True) == 0
        assert [store(job, number) for number in (0, 205, 210, 7)] == [1, 206, 211, 212]
        job.checkpoint()
        assert store(job, 7) == 212
    with closing(sqlite3.connect(tmp_path / NAME)) as db:
        counts = [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("bodies", "recent")]
    assert counts == [200, 12]
