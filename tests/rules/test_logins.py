import pytest

from egor_scrapy.rules.logins import logs_in, logs_out

OUT = """logout users/sign_out Account/LogOff index.php?title=Special:UserLogout&returnto=A
    wp-login.php?action=logout&_wpnonce=1 ucp.php?mode=logout login/logout.php?sesskey=1 ?logout=1"""
IN = "login?next=/a users/sign_in index.php?title=Special%3AUserLogin wp-login.php session/new"
NEITHER = "blog/how-to-log-out docs/logout-explained layout signing catalog/outdoor design/offer plugin"


@pytest.mark.parametrize(
    ("paths", "kind"), [(OUT, (False, True)), (IN, (True, False)), (NEITHER, (False, False))]
)
def test_a_url_is_told_by_a_whole_part(paths, kind):
    urls = [f"http://logout.example.org/{path}" for path in paths.split()]
    assert {url: (logs_in(url), logs_out(url)) for url in urls} == dict.fromkeys(urls, kind)
