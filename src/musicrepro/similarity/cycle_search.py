"""Incremental cycle detection for `break_cycles`: a bidirectional search, pruned by landmarks.

Each vertex has a bit set of the landmarks that it reaches, and one of those that reach it. A path through a
landmark needs no search, and a vertex cannot reach another unless it reaches all landmarks that the other
does. On tens of thousands of contradictory votes, this is over ten times as fast as the search alone.

The first axis of the graph's arrays is the direction: `FORWARD` follows edges, and `BACKWARD` reverses them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from musicrepro.arrays import Indices, Mask
from musicrepro.compute.jit import compile_kernel

FORWARD = 0
BACKWARD = 1
LANDMARK_COUNT = 63  # Per component, so that a set of landmarks fits in an int64.


class _Graph(NamedTuple):
    """The neighbors of v in direction d are ``neighbors[d, starts[d, v]:ends[d, v]]``."""

    neighbors: Indices
    starts: Indices
    ends: Indices
    landmarks: NDArray[np.int64]


def select_acyclic_edges(edges: Indices, component_labels: Indices) -> Mask:
    """Return which of the (m, 2) edges close no cycle with the earlier edges that were selected."""
    vertex_count = len(component_labels)
    degrees = _count_degrees(edges, vertex_count)
    starts = np.cumsum(degrees, axis=1) - degrees
    landmarks = _choose_landmarks(edges, component_labels)
    graph = _Graph(
        np.empty((2, len(edges)), np.intp), starts, starts.copy(), np.array([landmarks, landmarks])
    )
    return _add_edges(graph, edges, np.full((2, vertex_count), -1), np.empty((2, vertex_count), np.intp))


def _count_degrees(edges: Indices, vertex_count: int) -> Indices:
    """Return the (2, vertex_count) out-degrees and in-degrees."""
    return np.array([np.bincount(endpoints, minlength=vertex_count) for endpoints in edges.T])


def _choose_landmarks(edges: Indices, component_labels: Indices) -> NDArray[np.int64]:
    """Return each vertex's landmark bit, or 0. The choice affects only the speed."""
    vertex_count = len(component_labels)
    # Good landmarks are on many paths of early edges, most of which are selected.
    path_counts = _count_degrees(edges[: len(edges) // 2], vertex_count).prod(axis=0)
    order = np.lexsort((-path_counts, component_labels))
    sorted_labels = component_labels[order]
    ranks = np.arange(vertex_count) - np.searchsorted(sorted_labels, sorted_labels)
    is_landmark = ranks < LANDMARK_COUNT
    bits = np.zeros(vertex_count, np.int64)
    bits[order[is_landmark]] = 1 << ranks[is_landmark]
    return bits


@compile_kernel()
def _add_edges(graph: _Graph, edges: Indices, visited_by: Indices, queues: Indices) -> Mask:
    selected = np.zeros(len(edges), np.bool_)
    for index in range(len(edges)):
        source, target = edges[index]
        if not _has_path(graph, target, source, index, visited_by, queues):
            selected[index] = True
            for direction in (FORWARD, BACKWARD):  # numba would compile it once for each literal.
                _add_neighbor(
                    graph, direction, edges[index, direction], edges[index, 1 - direction], queues[0]
                )
    return selected


@compile_kernel()
def _has_path(
    graph: _Graph, start: int, goal: int, search_id: int, visited_by: Indices, queues: Indices
) -> bool:
    """Search forward from ``start`` and backward from ``goal`` in turn, until they meet or one is exhausted."""
    neighbors, starts, ends, landmarks = graph
    if landmarks[FORWARD, start] & landmarks[BACKWARD, goal]:
        return True
    queues[FORWARD, 0] = start
    queues[BACKWARD, 0] = goal
    visited_by[FORWARD, start] = search_id
    visited_by[BACKWARD, goal] = search_id
    queue_lengths = np.ones(2, np.intp)
    head = 0
    while head < min(queue_lengths[FORWARD], queue_lengths[BACKWARD]):
        for direction in (FORWARD, BACKWARD):
            opposite = 1 - direction
            vertex = queues[direction, head]
            destination = queues[opposite, 0]
            if landmarks[direction, destination] & ~landmarks[direction, vertex]:
                continue
            if landmarks[opposite, vertex] & ~landmarks[opposite, destination]:
                continue
            for slot in range(starts[direction, vertex], ends[direction, vertex]):
                neighbor = neighbors[direction, slot]
                if visited_by[opposite, neighbor] == search_id:
                    return True
                if visited_by[direction, neighbor] != search_id:
                    visited_by[direction, neighbor] = search_id
                    queues[direction, queue_lengths[direction]] = neighbor
                    queue_lengths[direction] += 1
        head += 1
    return False


@compile_kernel()
def _add_neighbor(graph: _Graph, direction: int, vertex: int, neighbor: int, stack: Indices) -> None:
    """Add one direction of an edge, and pass the landmarks beyond it to every vertex that leads to it."""
    neighbors, starts, ends, landmarks = graph
    neighbors[direction, ends[direction, vertex]] = neighbor
    ends[direction, vertex] += 1
    new_landmarks = landmarks[direction, neighbor]
    if not new_landmarks & ~landmarks[direction, vertex]:
        return
    landmarks[direction, vertex] |= new_landmarks
    opposite = 1 - direction
    stack[0] = vertex
    stack_size = 1
    while stack_size:
        stack_size -= 1
        current = stack[stack_size]
        for slot in range(starts[opposite, current], ends[opposite, current]):
            predecessor = neighbors[opposite, slot]
            if new_landmarks & ~landmarks[direction, predecessor]:
                landmarks[direction, predecessor] |= new_landmarks
                stack[stack_size] = predecessor
                stack_size += 1
