"""Matrix factorization as the Piki authors trained it (chapter: stakeholders)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.base import clone

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.compute.progress import track_progress
from musicrepro.errors import InputError, require_at_least, require_one_of, require_positive
from musicrepro.feedback.recommenders.base import AnyFloats, Recommender, TrainingData, compute_pair_dots
from musicrepro.feedback.recommenders.top_k import BlockScorer

BATCHES_PER_CHUNK = 100  # Batches that are sampled at once.
MAX_MEAN_SQUARED_ERROR = 2  # Above this the fit has diverged: a score of 0 for every pair gives at most 1.


@dataclass(kw_only=True, repr=False, eq=False)
class SampledWRMF(Recommender):
    """Fit ``p·q + b_song`` by Adam on batches of likes, dislikes and missing pairs (chapter: stakeholders).

    The defaults are the paper's "Likes and Dislikes". Its "Likes" is
    ``SampledWRMF(dislike_weight=0, missing_weight=0.5)``. If the ratings have no pair of one class, the
    other classes fill the batch. The result equals that of the authors' dense Adam, but the cost of a step
    depends only on the users and songs that it samples.

    Args:
        factors: Length of the vectors ``p`` and ``q``.
        like_weight: The paper's α: the fraction of each batch that is likes.
        dislike_weight: β, the fraction that is dislikes.
        missing_weight: γ, the fraction that is pairs with no training row, which are sampled uniformly.
        regularization: λ, applied each time that a user or song is sampled.
        steps: Number of batches.
        batch_size: Pairs in a batch.
        learning_rate: Adam's learning rate.
        song_bias: Whether to learn ``b_song``.
        balance_artists: Sample half of the likes, and of the dislikes, from well-known artists.
        well_known_from: The minimum popularity of that group (default: the training mean).
        weigh_rows: Multiply each class's weight by its number of pairs, as the paper's formula does.
        random_state: Seed of the initial factors and the batches.
    """

    factors: int = 20
    like_weight: float = 0.5
    dislike_weight: float = 0.5
    missing_weight: float = 0.0
    regularization: float = 1e-4
    steps: int = 3000
    batch_size: int = 1000
    learning_rate: float = 0.001
    song_bias: bool = True
    balance_artists: bool = True
    well_known_from: float | None = None
    weigh_rows: bool = False
    random_state: int | None = 0

    def staged_predict(
        self,
        ratings: pd.DataFrame,
        pairs: pd.DataFrame,
        regularization: Sequence[float],
        steps: Sequence[int],
    ) -> dict[tuple[float, int], Floats]:
        """Return the scores of ``pairs`` from a fit with each ``regularization`` and each number of ``steps``.

        The fits share one pass through the batches. This model is not modified.
        """
        model = clone(self)
        data = TrainingData.from_ratings(ratings)
        stages = list(product(regularization, steps))
        for penalty, step_count in stages:
            model.set_params(regularization=penalty, steps=step_count)._check_parameters()
        scores = {
            stage: model._mark_fitted(data).predict(pairs)
            for stage in model._train_stages(data, regularization, steps)
        }
        return {stage: scores[stage] for stage in stages}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        class_weights = self._get_class_weights()
        require_at_least(1, integer=True, factors=self.factors, steps=self.steps, batch_size=self.batch_size)
        require_at_least(0, integer=False, regularization=self.regularization, **class_weights)
        require_positive(learning_rate=self.learning_rate)
        require_one_of(
            (True, False),
            song_bias=self.song_bias,
            balance_artists=self.balance_artists,
            weigh_rows=self.weigh_rows,
        )
        if self.well_known_from is not None:
            require_at_least(-np.inf, well_known_from=self.well_known_from)
        if not any(class_weights.values()):
            raise InputError(f"At least one of {', '.join(class_weights)} must be positive.")

    def _get_class_weights(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("like_weight", "dislike_weight", "missing_weight")}

    def _fit(self, data: TrainingData) -> None:
        list(self._train_stages(data, [self.regularization], [self.steps]))

    def _train_stages(
        self, data: TrainingData, penalties: Sequence[float], step_counts: Sequence[int]
    ) -> Iterator[tuple[float, int]]:
        """Run Adam once. Yield each (penalty, step count) after storing that stage's vectors in the model."""
        from musicrepro.feedback.recommenders.adam import LazyAdam

        rng = np.random.default_rng(self.random_state)
        user_count = len(data.user_ids)
        last_step = max(step_counts, default=0)
        # Normal with σ = 0.01, truncated at 2σ.
        initial_factors = 0.01 * ndtri(rng.uniform(ndtr(-2), ndtr(2), (sum(data.shape), self.factors)))
        adam = LazyAdam(np.pad(initial_factors, [(0, 0), (0, 1)]), self.learning_rate, last_step, penalties)
        chunks = self._generate_chunks(data, rng)
        stops = sorted({*step_counts, *range(BATCHES_PER_CHUNK, last_step, BATCHES_PER_CHUNK)})
        for start, stop in track_progress(pairwise([0, *stops]), "Fitting SampledWRMF", len(stops)):
            offset = start % BATCHES_PER_CHUNK
            if offset == 0:
                user_indices, song_indices, liked = next(chunks)
            batches = slice(offset, offset + stop - start)
            adam.run_steps(user_indices[batches], user_count + song_indices[batches], liked, self.song_bias)
            if stop not in step_counts:
                continue
            for penalty, table in zip(penalties, adam.get_values(), strict=True):
                self._store_vectors(table[:user_count], table[user_count:])
                scores = self._score_pairs(user_indices.ravel(), song_indices.ravel())
                errors = scores - np.tile(liked, BATCHES_PER_CHUNK)
                self._raise_if_diverged(not errors @ errors <= MAX_MEAN_SQUARED_ERROR * len(errors))
                yield penalty, stop

    def _store_vectors(self, user_vectors: AnyFloats, song_vectors: AnyFloats) -> None:
        """Append a row for unknown ids, and set the users' last column to 1 to pick up the song bias."""
        self._user_vectors = np.pad(user_vectors, [(0, 1), (0, 0)])
        self._user_vectors[:, -1] = 1
        self._song_vectors = np.pad(song_vectors, [(0, 1), (0, 0)])
        self._song_vectors[-1, -1] = song_vectors[:, -1].mean()

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        return compute_pair_dots(self._user_vectors, self._song_vectors, user_indices, song_indices)

    def _make_block_scorer(self, song_indices: Indices) -> BlockScorer:
        song_vectors = self._song_vectors[song_indices]
        return lambda user_indices: song_vectors @ self._user_vectors[user_indices].T

    def _generate_chunks(
        self, data: TrainingData, rng: np.random.Generator
    ) -> Iterator[tuple[Indices, Indices, Mask]]:
        """Yield (batches, batch_size) user indices and song indices indefinitely, with a batch's labels."""
        from musicrepro.feedback.recommenders.adam import find_missing_cells

        user_count, song_count = data.shape
        cells = data.user_indices * song_count + data.song_indices
        rated_cells = np.sort(cells)
        rated_cells = rated_cells[np.diff(rated_cells, prepend=-1) > 0]
        missing_count = user_count * song_count - len(rated_cells)
        class_sizes = np.array([data.liked.sum(), (~data.liked).sum(), missing_count])
        like_quota, dislike_quota, missing_quota = self._compute_quotas(class_sizes)
        strata = [
            *self._stratify_cells(data, cells, data.liked, like_quota),
            *self._stratify_cells(data, cells, ~data.liked, dislike_quota),
        ]
        liked = np.arange(like_quota + dislike_quota + missing_quota) < like_quota
        # Missing cells are sampled by rank, which needs no rejection however dense the matrix is.
        missing_before = rated_cells - np.arange(len(rated_cells))
        stride = missing_count // len(rated_cells) + 1
        guide_table = np.bincount(missing_before // stride + 1, minlength=len(rated_cells)).cumsum()
        while True:
            rated_samples = [rng.choice(stratum, (BATCHES_PER_CHUNK, quota)) for stratum, quota in strata]
            ranks = rng.integers(max(missing_count, 1), size=BATCHES_PER_CHUNK * missing_quota)
            missing_samples = find_missing_cells(ranks, missing_before, guide_table.take(ranks // stride))
            samples = np.hstack([*rated_samples, missing_samples.reshape(BATCHES_PER_CHUNK, -1)])
            user_indices = samples // song_count  # Much faster than divmod.
            yield user_indices, samples - user_indices * song_count, liked

    def _compute_quotas(self, class_sizes: Indices) -> Indices:
        """Return the numbers of likes, dislikes and missing pairs in a batch."""
        weights = np.array(list(self._get_class_weights().values()))
        weights = weights * class_sizes if self.weigh_rows else np.where(class_sizes > 0, weights, 0)
        boundaries = np.rint(self.batch_size * weights.cumsum() / (weights.sum() or 1)).astype(int)
        return np.diff(boundaries, prepend=0)

    def _stratify_cells(
        self, data: TrainingData, cells: Indices, in_class: Mask, quota: int
    ) -> list[tuple[Indices, int]]:
        """Return one class's cells with their quota, split by artist group if both groups have some."""
        if self.balance_artists:
            threshold = data.row_popularity.mean() if self.well_known_from is None else self.well_known_from
            is_well_known = data.row_popularity >= threshold
            well_known_cells = cells[in_class & is_well_known]
            lesser_known_cells = cells[in_class & ~is_well_known]
            if len(well_known_cells) and len(lesser_known_cells):
                return [(well_known_cells, quota // 2), (lesser_known_cells, quota - quota // 2)]
        return [(cells[in_class], quota)]
