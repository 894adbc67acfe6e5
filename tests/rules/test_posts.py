import pytest

from egor_scrapy.rules.posts import allows_post

ALLOWED = ("http://a.test/graphql", "http://a.test/api.php?read", "http://a.test/search/*")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("graphql", True),
        ("graphql?op=1", True),
        ("graphql/admin", False),
        ("api.php?read", True),
        ("api.php?write", False),
        ("search/boats", True),
        ("searching", False),
    ],
)
def test_only_the_named_urls_get_a_post_and_none_another_method(path, expected):
    assert allows_post(ALLOWED, "POST", f"http://a.test/{path}") is expected
    assert not allows_post(ALLOWED, "PUT", f"http://a.test/{path}")
