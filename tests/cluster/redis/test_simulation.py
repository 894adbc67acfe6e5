import pytest

from egor_scrapy.cluster.redis.fetcher_session import FetcherSession
from tests.cluster.redis.simulation import URLS, World

_SEEDS_IN_A_PART = 1000


@pytest.mark.parametrize("part", range(3))
def test_whatever_goes_wrong_no_delay_is_cut_and_each_page_is_stored_once(part):
    repeats = 0
    for seed in range(part * _SEEDS_IN_A_PART, (part + 1) * _SEEDS_IN_A_PART):
        try:
            repeats += World(seed).run().requests - len(URLS)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
    assert repeats > 0, "no fault ever struck a request"


def test_with_no_fault_no_page_is_asked_for_twice():
    assert {World(seed, faults=False).run().requests for seed in range(200)} == {len(URLS)}


def test_the_simulation_catches_a_fetcher_that_outstays_its_lease():
    class Careless(FetcherSession):
        start_by = float("inf")

    with pytest.raises(AssertionError, match=r"at once|was cut"):
        for seed in range(1000):
            World(seed, session=Careless).run()
