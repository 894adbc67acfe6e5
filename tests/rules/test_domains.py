import pytest

from egor_scrapy.rules.domains import registered_domain


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("a.b.example.org", "example.org"),
        ("www.example.co.uk", "example.co.uk"),
        ("docs.someone.github.io", "someone.github.io"),
        ("www.example.xn--p1ai", "example.xn--p1ai"),
        ("www.site.test", "site.test"),
        ("127.0.0.1", "127.0.0.1"),
        ("::ffff:1.2.3.4", "::ffff:1.2.3.4"),
        ("localhost", "localhost"),
        ("co.uk", "co.uk"),
        ("github.io", "github.io"),
        ("org", "org"),
    ],
)
def test_a_host_belongs_to_its_registered_domain(host, domain):
    assert registered_domain(host) == domain
