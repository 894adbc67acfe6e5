import numpy as np
import pytest

from egor_scrapy.analysis.graph.quality import Oracle, importance_of
from egor_scrapy.analysis.graph.simulate import BreadthFirstOrder, RecordedCrawl, SimulatedCrawl
from egor_scrapy.errors import BadInput
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.planner.orders import OrderOptions
from egor_scrapy.planner.orders.registry import make_order
from tests.planner.paperweb import crawled, generated, url

LINKS = generated(1, 200)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    crawled(job := tmp_path_factory.mktemp("job"), LINKS, [url(0)], "random")
    return RecordedCrawl(JobFiles(job))


def replay_of(recording, name):
    order = BreadthFirstOrder(OrderOptions()) if name == "breadth" else make_order(name, OrderOptions())
    return SimulatedCrawl(recording, order, largest_round=1)


@pytest.mark.parametrize("order", ["breadth", "depth", "pagerank", "opic", "backlinks:2,location"])
def test_a_replay_fetches_as_a_crawl_does(recording, tmp_path, order):
    replayed = [recording.visits[page].url for page in replay_of(recording, order)]
    limits = {"round_size": 1, "max_lag": float("inf") if order == "breadth" else 10}
    assert replayed == crawled(tmp_path, LINKS, [url(0)], order, seconds={"10.0.0.1": 5}, **limits)


def test_the_three_models_on_a_case_small_enough_to_count():
    oracle = Oracle(np.array([5.0, 4, 3, 3, 1, 0]), threshold=4, buffer=2, at=[])
    curves = oracle.judge(None, [4, 3, 0, 2, 5, 1], "query")
    assert oracle.steps == [1, 2, 3, 4, 5, 6]
    assert curves.stop == pytest.approx([0, 0, 2 / 3, 3 / 4, 4 / 5, 1])
    assert curves.threshold == curves.buffer == [0, 0, 0.5, 0.5, 0.5, 1]
    assert oracle.ideal().stop == [1] * 6
    assert oracle.chance().threshold == pytest.approx([n / 6 for n in oracle.steps])
    assert oracle.chance().buffer[-1] == pytest.approx(2 / 6)


def test_a_buffer_drops_by_what_the_crawl_knows_and_so_may_lose_a_good_page(recording):
    oracle = Oracle(importance_of(recording, "pagerank", ""), threshold=None, buffer=None, at=[])
    curves = oracle.judge(recording, replay_of(recording, "breadth"), "pagerank")
    assert curves.stop[-1] == curves.threshold[-1] == 1 > curves.buffer[-1] > 0.3


@pytest.mark.parametrize(("importance", "threshold"), [([0.0, 0], None), ([1.0, 2], 3)])
def test_an_oracle_needs_some_good_page(importance, threshold):
    with pytest.raises(BadInput, match="No page"):
        Oracle(np.array(importance), threshold=threshold, buffer=None, at=[])
