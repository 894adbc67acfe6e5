"""PageRank to compare Egor's with: NetworkX's Google matrix, solved exactly. Its `pagerank` needs SciPy."""

import networkx as nx
import numpy as np


def exact_pagerank(graph):
    size = len(graph)
    ranks = np.linalg.solve(np.eye(size) - nx.google_matrix(graph).T + 1, np.ones(size))
    return dict(zip(graph, ranks.tolist(), strict=True))
