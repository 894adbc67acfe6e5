import pytest

from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds.scores import read_scores


def read(folder, content):
    (path := folder / "scores").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_scores(path)


@pytest.mark.parametrize(
    "content",
    [
        "# uniq -c\n   1200 /a,1\n   0.5 /b\n\n    3 /b\n",
        '\ufeffpage,visits\r\n"/a,1","1,200"\r\n/b, 3.5\r\n,\r\n',
        "sep=;\nBericht für Mai;\nSeite;Besuche\n/a,1;1.200\n/b;3,5\n".encode("cp1252"),
        "Page\tViews\r/a,1\t1\u00a0200\r/b\t350%".encode("utf-16"),
        ',url,country,clicks,position\n0,"/a,1",44,1.2E+03,9\n1,/b,49,3.5,8',
        "hits|url|score\n1|/a,1|1200\n2|/b|3.5",
    ],
)
def test_scores_come_in_the_shapes_that_people_have(tmp_path, content):
    assert read(tmp_path, content) == {"/a,1": 1200, "/b": 3.5}


def test_a_letter_and_its_accent_are_composed(tmp_path):
    assert read(tmp_path, "/cafe\u0301 1\n/café 2") == {"/caf%C3%A9": 3}


def test_a_line_with_no_score_is_named_and_skipped(tmp_path, caplog):
    assert read(tmp_path, "/a,n/a\n/b,2\n/c,3\nTotal,5") == {"/b": 2, "/c": 3}
    assert "line 1" in caplog.text
    assert "skipped: 2" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no scores"),
        ("/a 1\n/b nan\n/c inf", "line 2.*most lines"),
        ("0,/a,12\n1,/b,7", "line 1 has several numbers"),
        ("/a;7\n/b;1.200", "line 2: 1.200 may be"),
        ("/a;1.5\n/b;2,5", "same decimal mark"),
        (b"PK\x03\x04[Content_Types].xml", "spreadsheet"),
    ],
)
def test_a_bad_or_ambiguous_file_is_refused(tmp_path, content, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadInput, match="Cannot read"):
        read_scores(tmp_path / "scores")
