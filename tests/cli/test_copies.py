import json

import pytest

from benchmarks.copies import Page, prose, write_job
from egor_scrapy.analysis.duplicates.unique import UniqueSnapshot
from tests.commands import egor


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    pages = [Page(f"http://a.example/{n}", prose(n, 100)) for n in range(8)]
    pages += [Page(f"http://bb.example/{n}", prose(n, 100) + " mirrored" * (n % 2)) for n in range(6)]
    write_job(path := tmp_path_factory.mktemp("copies") / "job", pages)
    return path


def rows_of(*arguments):
    return [json.loads(line) for line in egor(*arguments, "--json").stdout.splitlines()]


def test_duplicates_lists_each_group_with_its_kind(job):
    assert [(row["kind"], row["urls"]) for row in rows_of("duplicates", job)] == [
        ("near" if n % 2 else "exact", [f"http://a.example/{n}", f"http://bb.example/{n}"]) for n in range(6)
    ]
    assert egor("duplicates", job, "--threshold", 1).stdout.count("copies") == 3


def test_mirrors_gives_the_hosts_and_the_evidence(job):
    (row,) = rows_of("mirrors", job)
    assert (row["hosts"], row["kind"]) == (["http://a.example/", "http://bb.example/"], "partial")
    assert [(pair["pages"], pair["shared"]) for pair in row["evidence"]] == [([8, 6], 6)]


def test_a_unique_export_keeps_the_first_of_each_group(job):
    rows = rows_of("export", job, "--unique", "--workers", 1)
    assert [row["url"] for row in rows] == [f"http://a.example/{n}" for n in range(8)]


def test_a_unique_export_keeps_each_different_reply_of_a_form(tmp_path, monkeypatch):
    monkeypatch.setattr(UniqueSnapshot, "_is_get", lambda *_: False)
    write_job(tmp_path, [Page(f"http://a.example/form#{n}", prose(n % 2, 50)) for n in range(3)])
    kept = UniqueSnapshot(tmp_path, 0.75, lambda _: None).pages()
    assert [(page.url, page.serial) for page in kept] == [("http://a.example/form", n) for n in (1, 2)]


@pytest.mark.parametrize(
    ("command", "flags", "remedy"),
    [
        ("duplicates", ["--threshold", "80"], "at most 1"),
        ("export", ["--threshold", "0.5"], "Add --unique"),
        ("export", ["--unique", "--format", "cdxj"], "Leave out --unique"),
    ],
)
def test_a_flag_that_cannot_be_used_is_refused(job, command, flags, remedy):
    result = egor(command, job, *flags, check=False)
    assert result.returncode == 2
    assert remedy in result.stderr
