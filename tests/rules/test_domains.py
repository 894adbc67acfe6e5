import pytest

from egor_scrapy.rules.domains import is_public_suffix, registered_domain


@pytest.mark.parametrize(
    ("host", "domain", "is_suffix"),
    [
        ("a.b.example.org", "example.org", False),
        ("www.example.co.uk", "example.co.uk", False),
        ("docs.someone.github.io", "someone.github.io", False),
        ("www.example.xn--p1ai", "example.xn--p1ai", False),
        ("www.site.test", "site.test", False),
        ("127.0.0.1", "127.0.0.1", False),
        ("::ffff:1.2.3.4", "::ffff:1.2.3.4", False),
        ("localhost", "localhost", False),
        ("co.uk", "co.uk", True),
        ("github.io", "github.io", True),
        ("org", "org", True),
    ],
)
def test_a_host_belongs_to_its_registered_domain(host, domain, is_suffix):
    assert (registered_domain(host), is_public_suffix(host)) == (domain, is_suffix)
