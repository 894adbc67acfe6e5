from egor_scrapy.rules.outcomes import Reason, State
from tests.planner.rig import running

HOME = "http://example.org/"
PAGES = tuple(f"{HOME}{n}" for n in range(3))
LOST = {"state": State.FAILED, "reason": Reason.CONNECTION_LOST, "retryable": True}
PUT_OFF = {"state": State.PENDING, "reason": Reason.HOST_FAILING, "requested": False}
BROKEN = {"state": State.FAILED, "reason": Reason.INTERNAL_ERROR}


def test_a_run_that_stays_takes_up_what_an_outage_left_and_nothing_else(tmp_path):
    outcomes = {HOME: {"links": PAGES}, PAGES[0]: LOST, PAGES[1]: BROKEN, PAGES[2]: PUT_OFF}
    with running(tmp_path, lambda url: (url, outcomes.get(url, {})), [HOME], stay=True, retry_times=0) as rig:
        assert sorted(rig.finish()) == [HOME, *PAGES]
        assert rig.planner.outages.waiting(0).startswith("1 host put off and 1 URL failed: the next try")
        outcomes.clear()
        for _ in range(20):
            rig.step()
        assert sorted(rig.asked[4:]) == [PAGES[0], PAGES[2]]
        assert rig.planner.outages.waiting(0) == ""
