"""The picture of the host graph: which hosts and links are in it, and where."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from egor_scrapy.analysis.graph.build import HostGraph
from egor_scrapy.planner.recrawl.rates import Floats

SIDE = 400
_HOSTS, _LEAST_OUTSIDE = 24, 6  # some room is kept for hosts that were only linked to
_LINKS_EACH = 1  # the heaviest, out and in: with all of them, large hosts make a solid blot
_SMALLEST, _LARGEST, _GAP = 10.0, 22.0, 14.0


class Node(NamedTuple):
    name: str
    pages: int
    backlinks: int  # from the pages of other hosts
    x: float
    y: float
    radius: float


class Edge(NamedTuple):
    source: int  # a place among the nodes
    target: int
    links: int
    width: float
    ends: tuple[float, float, float, float]


class HostMap(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    hosts: int  # in the whole graph
    pairs: int  # of hosts with a link, among the nodes


def map_of(hosts: HostGraph) -> HostMap:
    graph, pages, links = hosts.graph, hosts.pages, hosts.links
    if not len(graph):
        return HostMap([], [], 0, 0)
    blocks, none = list(graph.rows()), np.zeros(0, np.int32)
    sources = np.concatenate([none, *(rows.sources for rows in blocks)])
    targets = np.concatenate([none, *(rows.targets for rows in blocks)])
    backlinks = np.bincount(targets, links, len(graph))
    order = np.lexsort([-backlinks, -pages])
    fetched, outside = order[pages[order] > 0], order[pages[order] == 0]
    fetched = fetched[: _HOSTS - min(len(outside), _LEAST_OUTSIDE)]
    chosen = np.append(fetched, outside[: _HOSTS - len(fetched)])
    place = np.full(len(graph), -1)
    place[chosen] = np.arange(len(chosen))
    among = (place[sources] >= 0) & (place[targets] >= 0)
    weights = np.zeros((len(chosen), len(chosen)))
    weights[place[sources[among]], place[targets[among]]] = links[among]
    drawn = (_heaviest(weights) | _heaviest(weights.T).T) & (weights > 0)
    radii = _SMALLEST + (_LARGEST - _SMALLEST) * np.sqrt(pages[chosen] / max(pages.max(), 1))
    points = _spread(_layout(drawn), radii)
    nodes = [
        Node(graph.urls[host], int(pages[host]), int(backlinks[host]), x, y, radius)
        for host, (x, y), radius in zip(chosen.tolist(), points.tolist(), radii.tolist(), strict=True)
    ]
    edges = [_edge(nodes, source, target, weights) for source, target in np.argwhere(drawn).tolist()]
    return HostMap(nodes, edges, len(graph), int((weights > 0).sum()))


def _heaviest(weights: Floats) -> NDArray[np.bool_]:
    return np.argsort(np.argsort(-weights, kind="stable"), kind="stable") < _LINKS_EACH


def _edge(nodes: list[Node], source: int, target: int, weights: Floats) -> Edge:
    start, end = (complex(nodes[at].x, nodes[at].y) for at in (source, target))
    way = (end - start) / (abs(end - start) or 1)
    start, end = start + way * nodes[source].radius, end - way * (nodes[target].radius + 2)
    width = 0.6 + 1.8 * float(np.sqrt(weights[source, target] / weights.max()))
    ends = start.real, start.imag, end.real, end.imag
    return Edge(source, target, int(weights[source, target]), width, ends)


def _offsets(points: Floats) -> tuple[Floats, Floats]:
    """Between each two points: the direction, and the distance."""
    offsets = points[:, None] - points
    distances = np.maximum(np.linalg.norm(offsets, axis=2), 1e-9)
    return offsets / distances[..., None], distances


def _hops(linked: NDArray[np.bool_]) -> Floats:
    """The fewest links between each two nodes, in either direction (Floyd and Warshall)."""
    hops = np.where(linked | linked.T, 1.0, np.inf)
    np.fill_diagonal(hops, 0)
    for via in range(len(hops)):
        hops = np.minimum(hops, hops[:, via, None] + hops[via])
    return hops


def _layout(linked: NDArray[np.bool_]) -> Floats:
    """Stress majorisation: distances on the page come near those in the graph. It starts from a spiral."""
    hops = _hops(linked)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    pulls = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)[..., None]
    turns = np.arange(len(hops))
    points: Floats = np.sqrt(turns)[:, None] * np.column_stack([np.cos(2.4 * turns), np.sin(2.4 * turns)])
    for _ in range(300 * (len(hops) > 1)):
        wanted = points + hops[..., None] * _offsets(points)[0]
        points = (points + (pulls * wanted).sum(axis=1) / pulls.sum(axis=1)) / 2
    return points


def _spread(points: Floats, radii: Floats) -> Floats:
    """Fill the square, and push apart circles that touch."""
    margin, low, high = _LARGEST + 2, points.min(axis=0), points.max(axis=0)
    room = (SIDE - 2 * margin) * min(1, 0.3 + len(points) / 12)
    points = SIDE / 2 + (points - (low + high) / 2) * room / max((high - low).max(), 1e-9)
    for _ in range(100):
        ways, distances = _offsets(points)
        overlaps = np.maximum(radii[:, None] + radii + _GAP - distances, 0)
        points = np.clip(points + (ways * overlaps[..., None]).sum(axis=1) / 3, margin, SIDE - margin)
    return np.asarray(points)
