import json
import time

import pytest

from egor_scrapy.errors import BadInput
from egor_scrapy.run.cookie_file import read_cookies
from egor_scrapy.web.http.cookies import CookieJars

TEXT = """# Netscape HTTP Cookie File

#HttpOnly_.example.org\tTRUE\t/\tTRUE\t0\tsid\ts3cret
www.example.org:8080\tFALSE\t/\tFALSE\t99999999999\tempty\t
example.org\tFALSE\t/\tFALSE\t\tbare\t1
.example.org\tTRUE\t/\tFALSE\t1\told\t1
"""
ROWS = [
    {"domain": ".example.org", "name": "sid", "value": "s3cret", "secure": True, "expires": -1},
    {"domain": "www.example.org", "name": "empty", "value": "", "hostOnly": True},
]
URL = "https://www.example.org/"


def jars_of(tmp_path, data):
    (path := tmp_path / "cookies.txt").write_bytes(data)
    jars = CookieJars()
    for site, each in read_cookies(path).items():
        jars.load(site, each.cookies)
    return jars


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\t\t", "\t0\t").replace("\t", "    ").encode("utf-8-sig"),
        TEXT.replace("99999999999", "1.00E+11").encode(),
        (TEXT + "www.example.org\tFALSE\t/\tFALSE\t0\tcut\ta;b").encode(),
        json.dumps(ROWS).encode(),
        json.dumps({"cookies": ROWS}).encode(),
    ],
)
def test_each_form_gives_the_same_cookies(tmp_path, data):
    jars = jars_of(tmp_path, data)
    assert set(jars.header(URL, time.time()).split(b"; ")) == {b"sid=s3cret", b"empty="}
    assert jars.header("http://other.example.org/", time.time()) is None


def test_a_rotated_cookie_replaces_the_given_one_whichever_hosts_that_was_for(tmp_path):
    jars = jars_of(tmp_path, b".example.org\tTRUE\t/\tFALSE\t0\tsid\told")
    jars.keep("http://example.org/", [b"sid=new; Path=/"], time.time())
    assert jars.header("http://example.org/", time.time()) == b"sid=new"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\nsid=s3cret", "line 2"),
        (b"", "no cookies"),
        (b'["s3cret"]', "not a list"),
        (b'[\n{"value": "s3cret",}]', "line 2: it is not JSON"),
        (b'[{"domain": "a.org", "name": "s3cret", "value": null}]', "see number 1"),
        (b"a.org TRUE / TRUE 4,102,444,800 a s3cret", "line 1: the fifth field"),
        (b"a.org TRUE / TRUE 1 a b", "expired"),
    ],
)
def test_a_bad_file_is_refused_and_not_shown(tmp_path, data, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        jars_of(tmp_path, data)
    assert "s3cret" not in str(raised.value)
