import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from egor_scrapy.analysis.search import index_of, search
from egor_scrapy.errors import NewerFormat
from tests.commands import egor
from tests.server import Web, site

OLD = Path(__file__).parents[1] / "fixtures" / "export-1.sqlite"
PAGES = {
    "/en": "<p>The keyboard handles running payments.",
    "/el": "<p>Καλημέρα Αθήνα",
    "/ja": "<p>Apacheの設定を変更します。開設。定休",
    "/th": "<p>ฉันชอบกินข้าวผัด",
    "/ko": "<p>서버의 설정을 바꾼다",
}
FOUND = {
    "key*": "[keyboard]",
    "payment run": "[running] [payments]",
    "αθηνα": "[Αθήνα]",
    "設定 apache": "[Apache]の[設定]を",
    "ข้าว": "กิน[ข้าว]ผัด",
    "설정": "[설정]을",
}
QUICK = ("--delay", 0)
KILLED = """
import os, sys, pathlib
from egor_scrapy.analysis import search
update = search.update_database
def die(db, *rest):
    db.execute("PRAGMA cache_size=1")
    update(db, *rest)
    os.kill(os.getpid(), 9)
search.update_database = die
search.index_of(pathlib.Path(sys.argv[1]), print)
"""


def paths(index, words):
    return {hit.url.rpartition("/")[2] for hit in search(index, words, limit=0)}


def check_queries(index):
    for words, shown in FOUND.items():
        [hit] = search(index, words, limit=0, marks=("[", "]"))
        assert shown in hit.snippet
    assert not paths(index, "定設") | paths(index, "開設定休")


def test_an_export_of_version_1_is_searched_and_a_newer_one_refused(tmp_path):
    check_queries(index := Path(shutil.copy(OLD, tmp_path)))
    assert index.read_bytes() == OLD.read_bytes()
    with closing(sqlite3.connect(index)) as db:
        db.execute("PRAGMA user_version=3")
    with pytest.raises(NewerFormat):
        paths(index, "keyboard")


def test_an_update_reads_only_what_changed_survives_a_kill_and_equals_a_rebuild(tmp_path):
    routes = PAGES | {"/a": '<a href="/en">walrus</a> first', "/b": "doomed"}
    with Web(1, lambda *asked: site(routes)(*asked)) as web:
        egor("crawl", *(web.url(0, path) for path in routes), "--job", job := tmp_path / "job", *QUICK)
        check_queries(index := index_of(job, print))
        assert paths(index, "walrus") == {"a", "en"}
        routes["/a"] = '<a href="/el">narwhal</a> second'
        del routes["/b"]
        egor("recrawl", job, "--all", *QUICK)
    assert subprocess.run([sys.executable, "-c", KILLED, job], check=False).returncode == -signal.SIGKILL
    assert paths(index, "doomed") == {"b"}
    index_of(job, (said := []).append)
    assert said == [f"Updated {index} with 1 page"]
    assert [paths(index, words) for words in ("narw*", "walrus", "doom*")] == [{"a", "el"}, set(), set()]
    updated = sorted(search(index, "narwhal", limit=0))
    assert updated == sorted(search(index_of(job, print, rebuild=True), "narwhal", limit=0))
