"""The similarity graph's components and cycles (chapter: dataset_analysis)."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from musicrepro.arrays import Indices, Mask
from musicrepro.similarity.constraints import Constraints, encode_rows

PAIR_POSITIONS = [[0, 1], [0, 2]]  # Of the nearer and the farther pair within a triplet.


def encode_pairs(triplets: Indices) -> NDArray[np.int64]:
    """Return (n, 2) integer codes of each constraint's nearer and farther unordered pair."""
    columns = np.ascontiguousarray(triplets.T)  # NumPy is slow along an axis of length 2.
    ordered_pairs = np.array([np.minimum(columns[0], columns[1:]), np.maximum(columns[0], columns[1:])])
    return encode_rows(ordered_pairs.T)


def label_components(triplets: Indices, item_groups: Indices | None = None) -> Indices:
    """Return the label of each constraint's connected component.

    Constraints are connected by a shared pair or, if ``item_groups`` is given, by a shared group.
    """
    if item_groups is None:
        edges, labels = _label_vertices(encode_pairs(triplets), "weak")
        return labels[edges[:, 0]]
    edges, labels = _label_vertices(item_groups[triplets[:, PAIR_POSITIONS]], "weak")
    return labels[edges[::2, 0]]


def find_cyclic_constraints(triplets: Indices) -> Mask:
    """Return whether each constraint is on a cycle, all of whose constraints no distance can satisfy."""
    edges, labels = _label_vertices(encode_pairs(triplets), "strong")
    return labels[edges[:, 0]] == labels[edges[:, 1]]


def break_cycles(constraints: Constraints, random_state: int = 0) -> Constraints:
    """Drop constraints until no cycle is left. Heavier ones are kept first, and ties are broken by the seed.

    Use it on training constraints only: a test set pruned by its own consistency inflates every score.
    """
    edges, labels = _label_vertices(encode_pairs(constraints.triplets), "strong")
    keep = labels[edges[:, 0]] != labels[edges[:, 1]]
    if not keep.all():
        # Imported here because importing numba is slow.
        from musicrepro.similarity.cycle_search import select_acyclic_edges

        cyclic = np.random.default_rng(random_state).permutation(np.flatnonzero(~keep))
        cyclic = cyclic[np.argsort(-constraints.weights[cyclic], kind="stable")]
        keep[cyclic] = select_acyclic_edges(edges[cyclic], labels)
    return constraints[keep]


def _label_vertices(endpoints: NDArray[np.int64], connection: str) -> tuple[Indices, Indices]:
    """Return the (m, 2) edges with consecutive vertex indices, and each vertex's component label."""
    vertices, indices = np.unique(endpoints, return_inverse=True)
    edges = indices.reshape(-1, 2)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(vertices), len(vertices)))
    _, labels = connected_components(graph, connection=connection)
    return edges, labels.astype(np.intp)
