import pytest

from egor_scrapy.job.state import read_job
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from tests.planner.rig import run

HOME = "http://example.org/"
PAGES = tuple(f"{HOME}{n:02}" for n in range(60))
WALLS = [{"redirect": HOME + "login"}, {"links": (HOME + "login",)}]


def member(url):
    return url, {"links": (*PAGES, HOME + "logout")}


@pytest.mark.parametrize("wall", WALLS)
def test_a_lost_login_puts_the_host_off_and_the_next_run_makes_up_for_it(tmp_path, wall):
    options = Options(logs_in=True)
    assert sorted(run(tmp_path, member, [HOME], options=options)) == [HOME, *PAGES]
    asked = run(tmp_path, lambda url: ("Who are you?", wall), options=options, recrawl=Recrawl("all"))
    assert 3 <= len(asked) < len(PAGES)
    assert {read_job(tmp_path).known.get(url).reason for url in asked} == {Reason.LOGIN_LOST}
    assert sorted(run(tmp_path, member, options=options)) == [HOME, *PAGES]
