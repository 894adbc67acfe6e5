import gzip
import random
import zipfile

import pytest

from egor_scrapy.errors import BadInput
from egor_scrapy.web.warc.salvage import BadRecord, salvaged_records
from egor_scrapy.web.warc.write import digest

BLOCKS = [random.Random(n).randbytes(150) for n in range(3)]


def record(number, block):
    return (
        f"WARC/1.0\r\nWARC-Type: resource\r\nWARC-Target-URI: <http://a.test/{number}>\r\n"
        f"WARC-Block-Digest: {digest(block)}\r\nContent-Length: {len(block)}\r\n\r\n"
    ).encode() + (block + b"\r\n\r\n")


PLAIN = [record(*each) for each in enumerate(BLOCKS)]
PACKED = list(map(gzip.compress, PLAIN))


def read(path, data):
    path.write_bytes(data)
    found = [each for _, each in salvaged_records(path)]
    bad = [each for each in found if isinstance(each, BadRecord)]
    return [each.block for each in found if each not in bad], bad


def test_a_file_is_read_however_it_was_packed(tmp_path):
    plain, packed = b"".join(PLAIN), b"".join(PACKED)
    for data in (plain, packed, gzip.compress(plain), gzip.compress(packed), packed + bytes(512)):
        assert read(tmp_path / "a", data) == (BLOCKS, [])
    large = [bytes(3 * 2**20), random.Random(0).randbytes(200_000)]
    assert read(tmp_path / "a", gzip.compress(record(0, large[0]) + record(1, large[1]))) == (large, [])


@pytest.mark.parametrize("place", [0, 1])
def test_damage_to_any_byte_of_a_member_costs_only_its_record_and_is_named(tmp_path, place):
    start, others = len(b"".join(PACKED[:place])), BLOCKS[:place] + BLOCKS[place + 1 :]
    for at in range(start, start + len(PACKED[place])):
        data = bytearray(b"".join(PACKED))
        data[at] ^= 0x55
        blocks, bad = read(tmp_path / "a", data)
        assert (blocks, [each.number for each in bad]) in ((BLOCKS, []), (others, [place + 1])), at


def test_a_file_that_is_cut_gives_its_whole_records(tmp_path):
    for parts, padding in ((PLAIN, 4), (PACKED, 0)):
        for size in range(1, len(parts[2]) - padding):
            blocks, bad = read(tmp_path / "a", b"".join(parts[:2]) + parts[2][:size])
            assert (blocks, len(bad)) == (BLOCKS[:2], 1)


def test_a_changed_block_in_a_wacz_is_told_by_its_digest(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.wacz", "w") as wacz:
        wacz.writestr("archive/data.warc", b"".join(PLAIN))
        wacz.writestr("pages/pages.jsonl", "{}")
    blocks, bad = read(path, path.read_bytes().replace(BLOCKS[1], bytes(150)))
    assert blocks == BLOCKS[::2]
    assert bad == [BadRecord(2, "http://a.test/1", "does not match its WARC-Block-Digest")]


@pytest.mark.parametrize("data", [b"", b"http://a.test/\n", gzip.compress(b"text"), b"PK\x03\x04 cut"])
def test_what_is_no_warc_is_refused(tmp_path, data):
    with pytest.raises(BadInput, match=r"holds no WARC record|cannot be unzipped"):
        read(tmp_path / "a", data)
