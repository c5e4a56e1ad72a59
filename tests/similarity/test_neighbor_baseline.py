import numpy as np
from scipy.spatial.distance import cdist

from musicrepro.similarity.neighbor_baseline import NeighborBaseline


def test_predictions_match_brute_force():
    rng = np.random.default_rng(0)
    items = rng.random((20, 3))
    train = np.array([rng.choice(12, 3, replace=False) for _ in range(80)])
    test = np.array([rng.choice(20, 3, replace=False) for _ in range(200)])
    wins = np.zeros((12, 12))
    losses = np.zeros((12, 12))
    np.add.at(wins, (train[:, 0], train[:, 1]), 1)
    np.add.at(losses, (train[:, 0], train[:, 2]), 1)
    similarities = (wins + wins.T - losses - losses.T) / (wins + wins.T + losses + losses.T + 2) + np.eye(12)
    distances = cdist(items, items)
    neighbors = [[item] if item < 12 else distances[item, :12].argsort()[:3] for item in range(20)]

    def compute_sort_key(anchor, other):
        similarity = similarities[np.ix_(neighbors[anchor], neighbors[other])].mean()
        return round(similarity, 10), -distances[anchor, other]

    expected = [compute_sort_key(anchor, near) > compute_sort_key(anchor, far) for anchor, near, far in test]
    model = NeighborBaseline(n_neighbors=3).fit(items[train])
    assert (model.predict(items[test]) > 0).tolist() == expected
    assert not model.ties(items[test]).any()


def test_equal_candidates_tie():
    items = np.array([[0.0], [1.0], [3.0], [7.0]])
    model = NeighborBaseline().fit(items[[[0, 1, 2]]])
    assert model.ties(items[[[0, 3, 3], [0, 1, 2]]]).tolist() == [True, False]
