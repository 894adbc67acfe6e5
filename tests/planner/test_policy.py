from contextlib import closing

import pytest

from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.policy import Policy
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from tests.planner.living import HOME, LivingWeb, text
from tests.planner.rig import Rig


@pytest.fixture
def web(tmp_path):
    return LivingWeb(tmp_path, {"": text("home", "a", "b"), "a": text("a"), "b": text("b")})


class Listener(Policy):
    def __init__(self, replay_from):
        self.replay_from, self.heard = replay_from, []

    def replay(self, serial, visit):
        self.heard.append(serial)

    def start(self):
        self.heard.append("start")


def test_each_policy_hears_earlier_visits_from_the_serial_that_it_names(web):
    web.run()
    policies = [Listener(1), Listener(3), Listener(None)]
    with closing(JobWriter(web.job)) as job:
        Planner(job, Options(), Limits(), 0, policies)
    assert [each.heard for each in policies] == [[1, 2, 3, "start"], [3, "start"], ["start"]]


def test_all_policies_share_one_pass_over_the_journal_and_a_plain_crawl_makes_none(web, monkeypatch):
    web.run()
    starts, visits = [], Journal.visits
    monkeypatch.setattr(Journal, "visits", lambda self, start=1: starts.append(start) or visits(self, start))
    with closing(JobWriter(web.job)) as job:
        Planner(job, Options(), Limits(), 0)
        assert starts.count(1) == 0
        options = Options(host_max_pages=9, max_collection=9, skip_mirrors=True)
        Planner(job, options, Limits(recrawl=Recrawl("due"), watched=(HOME,)), 0)
        assert starts.count(1) == 1


class Refuses(Policy):
    def __init__(self, path, refusal):
        self.url, self.refusal, self.asked, self.visited = HOME + path, refusal, [], []

    def admits(self, url, entry):
        self.asked.append(url)
        return url != self.url

    def on_visit(self, serial, visit):
        self.visited.append(visit.url)


def test_the_first_policy_to_refuse_a_url_gives_the_reason(web):
    first, second = Refuses("a", Reason.HOST_CAP), Refuses("a", Reason.MIRROR)
    with closing(JobWriter(web.job)) as job:
        planner = Planner(job, Options(), Limits(delay=0), 0, [first, second])
        asked = Rig(planner, lambda url: ("", {"links": (HOME + "a", HOME + "b")}), 1e9).finish()
        planner.close()
    assert asked == second.asked == first.visited == second.visited == [HOME, HOME + "b"]
    assert read_job(web.job).known.get(HOME + "a")[:2] == (State.REFUSED, Reason.HOST_CAP)
