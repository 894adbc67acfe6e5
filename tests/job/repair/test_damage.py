"""Damage to a list, a journal or a manifest gives a named error, never a wrong answer."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy import files
from egor_scrapy.errors import Damaged, NewerFormat
from egor_scrapy.job.repair import salvage
from egor_scrapy.job.store import journal, listfile
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.listfile import ListFile
from egor_scrapy.job.store.manifest import Manifest, Stream, read_manifest, write_manifest
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.options import Options
from tests.job.store.test_lists import pairs, written
from tests.planner.simulation import shrink

ENTRIES = {f"http://example.org/{n:02}": Entry(n % 4, depth=n) for n in range(30)}
VISITS = [Visit(url, 1.0, links=(url + "/a",)) for url in list(ENTRIES)[:9]]
SEGMENT = files.HEADER.pack(journal.MAGIC, 1) + b"".join(
    journal.encode_frames(VISITS[at : at + 3], at + 1) for at in (0, 3, 6)
)
MANIFEST = Manifest(options=Options(depth_limit=3), known=["1.list"], streams=[Stream("s.warc.gz", 77)])


class Subject:
    def __init__(self, kind, folder):
        self.kind, self.folder = kind, folder
        if kind == "list":
            self.path, self.truth = written(folder / "1.list", ENTRIES).path, list(ENTRIES.items())
        elif kind == "manifest":
            write_manifest(folder, MANIFEST)
            self.path, self.truth = folder / "job.json", MANIFEST
        else:
            for name in ("journal", "links"):
                (folder / name).mkdir()
            Journal.create_segment(folder, 10)
            self.path = folder / ("links" if kind == "closed" else "journal") / journal.segment_name(1)
            self.path.write_bytes(SEGMENT)
            self.truth = VISITS
        self.whole = self.path.read_bytes()

    def read(self, data):
        self.path.write_bytes(data)
        if self.kind == "list":
            return pairs(ListFile(self.path))
        if self.kind == "manifest":
            return read_manifest(self.folder)
        opened = Journal(self.folder, [1], 10) if self.kind == "closed" else Journal(self.folder, [], 1)
        return [visit for _, visit in opened.visits()]

    def check(self, data):
        try:
            found = self.read(data)
        except (Damaged, NewerFormat) as error:
            assert str(self.path) in str(error)
        else:
            # An open segment that has lost its end is what a crash leaves.
            assert found == (self.truth[: len(found)] if self.kind == "open" else self.truth)


@pytest.fixture(scope="module", params=["list", "manifest", "closed", "open"])
def subject(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink(monkeypatch)
        return Subject(request.param, tmp_path_factory.mktemp("damage"))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]


def test_a_cut_or_a_flipped_bit_at_any_byte(subject):
    assert subject.read(subject.whole) == subject.truth
    for at in range(len(subject.whole)):
        subject.check(subject.whole[:at])
        subject.check(flipped(subject.whole, at))


@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 200), st.binary(max_size=20)), max_size=3))
def test_any_bytes_put_in_or_taken_out(subject, edits):
    data = subject.whole
    for place, removed, added in edits:
        at = int(place * len(data))
        data = data[:at] + added + data[at + removed :]
    subject.check(data)


def test_a_newer_format_is_refused_by_name(subject):
    if subject.kind == "manifest":
        newer = json.dumps({"format_version": 99}).encode()
    else:
        newer = subject.whole[:8] + bytes([99]) + subject.whole[9:]
    with pytest.raises(NewerFormat, match=f"{subject.path.name} has format version 99"):
        subject.read(newer)


def test_a_list_with_a_column_of_a_later_version_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(listfile, "_OUR_COLUMNS", [("colour", "|u1")])
    with pytest.raises(NewerFormat, match="colour"):
        written(tmp_path / "1.list", ENTRIES)


def test_damage_before_the_last_group_is_not_taken_for_a_torn_end(tmp_path):
    subject = Subject("open", tmp_path)
    for at in range(files.HEADER.size, list(journal.find_frames(SEGMENT))[-1].start):
        with pytest.raises(Damaged):
            subject.read(flipped(SEGMENT, at))


def test_salvage_gives_every_block_but_the_damaged_one(tmp_path, monkeypatch):
    shrink(monkeypatch)
    subject = Subject("list", tmp_path)
    blocks = ListFile(subject.path).blocks
    for at in range(0, len(subject.whole), 3):
        for data in (flipped(subject.whole, at), flipped(subject.whole, at)[:-5]):
            subject.path.write_bytes(data)
            with suppress(NewerFormat):
                found = pairs(salvage.sound_blocks(subject.path))
                assert set(found) <= set(subject.truth)
                assert len(found) >= sum(b.count for b in blocks if not b.offset <= at < b.offset + b.size)
