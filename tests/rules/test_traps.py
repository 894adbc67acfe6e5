import pytest

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.traps import url_trap

CASES = [
    ("/", Reason.NONE),
    ("/a/b/" + "a/b/" * 2, Reason.NONE),
    ("/tiles/1/1/1/1/1.png", Reason.NONE),
    ("/2001/01/01/01/01/", Reason.NONE),
    ("/a/a/a/a/aaaa", Reason.NONE),
    ("/docs/docs/docs/", Reason.NONE),
    ("/?id=1&id=2&id=3&id=4&id=5", Reason.NONE),
    ("/" + "".join(f"{n}/" for n in range(20)), Reason.NONE),
    ("/" + "".join(f"{n}/" for n in range(21)), Reason.TRAP_DEEP_PATH),
    ("/?" + "x" * 200, Reason.TRAP_LONG_URL),
    ("/" + "a/b/" * 4, Reason.TRAP_REPEATING_PATH),
    ("/" + "a/" * 7, Reason.TRAP_REPEATING_PATH),
    ("/img/x/img/y/img/z/img/", Reason.TRAP_REPEATING_PATH),
    ("/?a=1" + "&lang=en" * 4, Reason.TRAP_REPEATING_PATH),
    ("/login" + "?next=/login" * 4, Reason.TRAP_REPEATING_PATH),
]


@pytest.mark.parametrize(("path", "reason"), CASES)
def test_a_trap_is_refused_by_its_rule_unless_that_is_off(path, reason):
    assert url_trap("http://h" + path, max_length=200, max_segments=20, max_repeats=3) is reason
    assert url_trap("http://h" + path, max_length=0, max_segments=0, max_repeats=0) is Reason.NONE
