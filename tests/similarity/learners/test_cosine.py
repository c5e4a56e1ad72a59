import numpy as np
import pytest
from sklearn.metrics.pairwise import paired_cosine_distances

from musicrepro.similarity import Cosine


@pytest.mark.parametrize("centred", [False, True])
def test_matches_scikit_learn_and_centers_on_distinct_items(centred):
    rng = np.random.default_rng(0)
    items = rng.random((4, 5))
    X = rng.random((50, 3, 5))
    model = Cosine(centred).fit(items[[[0, 1, 2], [0, 1, 3], [0, 2, 3], [0, 3, 1]]])
    anchor, near, far = (X - items.mean(axis=0) if centred else X).swapaxes(0, 1)
    near_distances = paired_cosine_distances(anchor, near)
    far_distances = paired_cosine_distances(anchor, far)
    np.testing.assert_allclose(model.decision_function(X), 2 * (far_distances - near_distances))
    np.testing.assert_allclose(model.pair_distance(X[:, :2]) ** 2, 2 * near_distances)


def test_parallel_vectors_tie(make_triplets):
    X = make_triplets(100, 4)
    model = Cosine().fit(X)
    assert model.ties(X[:, [0, 1, 1]] * [[1], [0.3], [7]]).all()
    assert model.ties(X[:, [0, 0, 0]] * [[1], [0.3], [7]]).all()


def test_zero_vector_is_orthogonal_to_all_others():
    items = np.array([[0.1, 0.3], [0.2, 0.2], [0.3, 0.1]])
    for model, origin in ((Cosine(), np.zeros(2)), (Cosine(centred=True), items[1])):
        distances = model.fit([items]).pair_distance([[origin, items[0]], [origin, origin]])
        np.testing.assert_allclose(distances, [np.sqrt(2), 0])
        assert model.ties([[origin, items[0], items[2]]]).all()
