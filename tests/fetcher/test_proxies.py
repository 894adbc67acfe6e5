import pytest

from egor_scrapy.errors import BadInput
from egor_scrapy.fetcher.proxies import Proxies


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("http://a.test/", "http://all.test:1"),
        ("https://a.test/", "http://secure.test:2"),
        ("http://www.near.test/", None),
        ("http://10.1.2.3:8080/", None),
        ("http://11.1.2.3/", "http://all.test:1"),
        ("https://[fd00::7]/", None),
        ("http://[::1]:81/", None),
    ],
)
def test_the_environment_chooses_the_proxy(monkeypatch, url, proxy):
    given = {"all_proxy": "all.test:1", "https_proxy": "http://secure.test:2"}
    monkeypatch.setattr("os.environ", given | {"no_proxy": "near.test, 10.0.0.0/8,fd00::/8,::1,x/y"})
    assert Proxies().proxy_for(url) == proxy


def test_a_socks_proxy_is_refused_only_if_it_would_be_used(monkeypatch):
    socks = {"ALL_PROXY": "socks5h://me:secret@socks.test:1", "http_proxy": "plain.test:2"}
    monkeypatch.setattr("os.environ", socks)
    with pytest.raises(BadInput, match=r"ALL_PROXY\) names a socks5h proxy, and.*HTTPPROXY_ENABLED=false"):
        Proxies()
    assert Proxies("http://own.test").proxy_for("https://a.test/") == "http://own.test"
    assert Proxies(use_environment=False).proxy_for("https://a.test/") is None
    for more, proxy in ({"no_proxy": "*"}, None), ({"https_proxy": "plain.test:2"}, "http://plain.test:2"):
        monkeypatch.setattr("os.environ", socks | more)
        assert Proxies().proxy_for("https://a.test/") == proxy
