"""Baselines that use no features, to measure what a split leaks (chapter: sampling)."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from musicrepro.arrays import Floats, Mask
from musicrepro.similarity.evaluation import Result, evaluate
from musicrepro.similarity.graph import encode_pairs
from musicrepro.similarity.study import Study

type Unit = Literal["items", "pairs"]


@dataclass
class MemoryBaseline:
    """Predicts that the item, or the pair, with the higher win rate in training is the nearer one.

    Its only feature must be the item's index.
    """

    unit: Unit

    def fit(self, points: Floats) -> Self:
        keys = self._encode_keys(points)
        wins = pd.Series(np.tile([1, 0], len(keys))).groupby(keys.ravel())
        # A rate with Laplace smoothing: a count of wins mostly measures how often a key was offered.
        self.win_rates_ = (wins.sum() + 1) / (wins.size() + 2)
        return self

    def predict(self, points: Floats) -> Floats:
        keys = self._encode_keys(points)
        win_rates = self.win_rates_.reindex(keys.ravel(), fill_value=0.5).to_numpy().reshape(keys.shape)
        return np.sign(win_rates[:, 0] - win_rates[:, 1])

    def ties(self, points: Floats) -> Mask:
        return self.predict(points) == 0

    def _encode_keys(self, points: Floats) -> NDArray[np.integer]:
        """Return (n, 2) keys of the nearer and the farther item or pair."""
        triplets = points[..., 0].astype(np.intp)
        return triplets[:, 1:] if self.unit == "items" else encode_pairs(triplets)


def evaluate_memory(study: Study, unit: Unit) -> Result:
    """Evaluate `MemoryBaseline` on the folds of ``study``."""
    indices = pd.DataFrame({"index": np.arange(len(study.X))}, index=study.constraints.items)
    return evaluate(study.with_features(indices), MemoryBaseline(unit))
