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


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("length", [b"15", b"160", b"450", b"99999999999"])
@pytest.mark.parametrize("field", [b"Block-Digest", b"Other"])
def test_a_wrong_content_length_costs_only_its_own_record(tmp_path, pack, length, field):
    wrong = PLAIN[0].replace(b"Length: 150", b"Length: " + length).replace(b"Block-Digest", field)
    blocks, bad = read(tmp_path / "a", b"".join(map(pack, [wrong, *PLAIN[1:]])))
    assert (blocks, [each.url for each in bad]) == (BLOCKS[1:], ["http://a.test/0"])


def test_a_record_may_count_in_the_blank_lines_after_it(tmp_path):
    info = b"WARC/1.0\r\nWARC-Type: warcinfo\r\nContent-Length: 8\r\n\r\na: b\r\n\r\n"
    assert read(tmp_path / "a", info + PLAIN[0]) == ([b"a: b\r\n\r\n", BLOCKS[0]], [])


def test_a_wacz_of_waczs_is_read(tmp_path):
    data = b"".join(PACKED)
    for name in ("archive/data.warc.gz", "crawl.wacz"):
        with zipfile.ZipFile(path := tmp_path / "a.wacz", "w") as wacz:
            wacz.writestr(name, data)
        data = path.read_bytes()
    assert read(path, data) == (BLOCKS, [])


def test_a_changed_block_in_a_wacz_is_told_by_its_digest(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.wacz", "w") as wacz:
        wacz.writestr("archive/data.warc", b"".join(PLAIN))
        wacz.writestr("pages/pages.jsonl", "{}")
    blocks, bad = read(path, path.read_bytes().replace(BLOCKS[1], bytes(150)))
    assert blocks == BLOCKS[::2]
    assert bad == [BadRecord(2, "http://a.test/1", "does not match its WARC-Block-Digest")]


@pytest.mark.parametrize(
    "data", [b"", b"http://a.test/\n", gzip.compress(b"text", mtime=0), b"PK\x03\x04 cut"]
)
def test_what_is_no_warc_is_refused(tmp_path, data):
    with pytest.raises(BadInput, match=r"holds no WARC record|cannot be unzipped"):
        read(tmp_path / "a", data)
