import random

import numpy as np
import pytest

from egor_scrapy.planner.orders import pagerank as module
from egor_scrapy.planner.orders.graph import LinkGraph
from egor_scrapy.planner.orders.pagerank import DAMPING, pagerank


def sites(unfetched):
    """Ten sites that seldom link to each other, each page with links to `unfetched` URLs of its own."""
    rng = random.Random(1)
    return {
        page: {page // 20 * 20 + rng.randrange(20) for _ in range(4)}
        | {rng.randrange(200) for _ in range(page % 50 == 0)}
        | {f"{page}/{n}" for n in range(unfetched)}
        for page in range(200)
    }


SHAPES = {
    "no links": {0: set(), 1: set()},
    "chain": {n: {n + 1} for n in range(300)},
    "ring with a tail": {**{n: {(n + 1) % 100} for n in range(100)}, "tail": {0}},
    "star": {0: set(range(1, 50))},
    "whole sites": sites(0),
    "mostly unfetched": sites(3),
}


@pytest.mark.parametrize("mixed_steps", [0, 60])
@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_solve_the_equation_that_defines_them(shape, mixed_steps, monkeypatch):
    monkeypatch.setattr(module, "_CACHED_LINKS", 64)
    monkeypatch.setattr(module, "_MOST_MIXED_STEPS", mixed_steps)
    graph = LinkGraph()
    rows = [graph.add_page(str(p), sorted(map(str, links - {p}))) for p, links in SHAPES[shape].items()]
    system = np.eye(len(graph))
    for page, targets in rows:
        system[targets, page] -= DAMPING / max(len(targets), 1)
    exact = np.linalg.solve(system, np.ones(len(graph)))
    assert np.abs(pagerank(graph) - exact / exact.sum()).sum() < 1e-7
