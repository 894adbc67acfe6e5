import pytest

from egor_scrapy.rules.referrer import referer, referrer_policy

PAGE, ORIGIN = "https://a.test/docs/p?q=1", "https://a.test/"


@pytest.mark.parametrize(
    ("policy", "same_origin", "other_origin"),
    [
        ("", PAGE, ORIGIN),
        ("no-referrer", "", ""),
        ("same-origin", PAGE, ""),
        ("strict-origin", ORIGIN, ORIGIN),
    ],
)
def test_each_policy_tells_what_a_browser_would(policy, same_origin, other_origin):
    assert referer(PAGE, "https://a.test/i.png", policy) == same_origin
    assert referer(PAGE, "https://cdn.a.test/i.png", policy) == other_origin
    assert referer(PAGE, "https://a.test:8443/i.png", policy) == other_origin
    assert referer(PAGE, "http://a.test/i.png", policy) == ""


def test_an_upgrade_to_https_and_a_very_long_url_give_the_origin():
    assert referer("http://a.test/p", "https://a.test/i.png") == "http://a.test/"
    assert referer(PAGE + "x" * 4096, "https://a.test/i.png") == ORIGIN


@pytest.mark.parametrize(
    ("header", "body", "policy"),
    [
        (b"", b"<p>no-referrer", ""),
        (b"No-Referrer, made-up", b"", "no-referrer"),
        (b"no-referrer, unsafe-url", b"", ""),
        (b"no-referrer", b'<meta name="referrer" content="origin">', "strict-origin"),
        (b"", b"<META CONTENT=never NAME=Referrer>", "no-referrer"),
        (b"", b'<meta name="description" content="never"><meta name="referrer">', ""),
    ],
)
def test_the_last_valid_wish_counts(header, body, policy):
    assert referrer_policy({b"referrer-policy": [header]}, body) == policy
