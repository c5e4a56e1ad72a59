"""The Euclidean distance baseline."""

import numpy as np

from musicrepro.arrays import Floats
from musicrepro.similarity.learners.base import MahalanobisLearner
from musicrepro.similarity.learners.triplets import Triplets


class Euclidean(MahalanobisLearner):
    """The Euclidean distance between feature vectors, W = I (chapter: learner_comparison)."""

    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        self.metric_ = np.ones(triplets.items.shape[1])
