"""A baseline that memorizes similarities instead of learning a metric (chapter: sampling)."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from musicrepro.arrays import Floats
from musicrepro.errors import require_at_least
from musicrepro.similarity.learners.base import TIE_TOLERANCE, TripletLearner
from musicrepro.similarity.learners.euclidean import Euclidean
from musicrepro.similarity.learners.triplets import Triplets


class NeighborBaseline(TripletLearner):
    """Memorizes how similar the training items are, and represents a new item by its nearest neighbors.

    The similarity of two training items is their pair's smoothed win rate: how often it was the nearer
    pair of a triplet, from -1 to 1. A new item gets the mean similarities of the training items nearest
    to it by Euclidean distance. Where the similarities tie, Euclidean distance decides.

    Args:
        n_neighbors: The number of training items that represent a new item.
    """

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        require_at_least(1, integer=True, n_neighbors=self.n_neighbors)
        self.items_ = triplets.items.copy()
        item_count = len(self.items_)
        pairs, pair_indices = triplets.find_pairs()
        losses, wins = (np.bincount(indices, weights, len(pairs)) for indices in pair_indices)
        win_rates = (wins - losses) / (wins + losses + 2)
        upper = sparse.triu(sparse.coo_array((win_rates, pairs.T), (item_count, item_count)), k=1)
        self.similarities_ = sparse.csr_array(upper + upper.T + sparse.eye_array(item_count))
        self.euclidean_ = Euclidean().fit(triplets)

    def _compute_margins(self, triplets: Triplets) -> tuple[Floats, Floats]:
        anchor, near, far = triplets.indices.T
        weights = self._compute_neighbor_weights(triplets.items)
        anchor_similarities = (weights @ self.similarities_)[anchor]
        margins = (anchor_similarities * (weights[near] - weights[far])).sum(axis=1)
        is_tied = np.abs(margins) <= TIE_TOLERANCE
        euclidean_margins, tolerances = self.euclidean_._compute_margins(triplets)
        return np.where(is_tied, euclidean_margins, margins), np.where(is_tied, tolerances, 0)

    def _compute_neighbor_weights(self, items: Floats) -> sparse.csr_array:
        """Return each item's weights over the training items. A training item represents only itself."""
        neighbor_count = min(self.n_neighbors, len(self.items_))
        search = NearestNeighbors(n_neighbors=neighbor_count).fit(self.items_)
        neighbors = search.kneighbors(items, return_distance=False)
        is_seen = (items == self.items_[neighbors[:, 0]]).all(axis=1, keepdims=True)
        weights = np.where(is_seen, np.arange(neighbor_count) == 0, 1 / neighbor_count)
        rows = np.repeat(np.arange(len(items)), neighbor_count)
        return sparse.csr_array((weights.ravel(), (rows, neighbors.ravel())), (len(items), len(self.items_)))
