"""The Piki paper's stated objective, by alternating least squares (chapter: beyond_feedback)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from musicrepro.arrays import Floats, Indices
from musicrepro.compute.progress import track_progress
from musicrepro.compute.threads import BlockMapper, open_block_mapper
from musicrepro.errors import InputError, require_at_least, require_one_of
from musicrepro.feedback.ratings import check_ratings
from musicrepro.feedback.recommenders.base import AnyFloats, Recommender, TrainingData, compute_pair_dots
from musicrepro.feedback.recommenders.top_k import BlockScorer

# Within a point of the best AUC on simulated ratings: see benchmarks/wrmf_regularization.py.
NOISE_NORM_FRACTION = 0.5
# The range of weights and penalties that single precision can handle.
MIN_WEIGHT = 1e-6
MAX_WEIGHT = 1e9
SIMD_WIDTH = 8
RECENCY_HALF_LIFE = 5  # In ratings by the same user.
MIN_THREADED_RATINGS = 50_000  # With fewer, handing blocks to threads costs more than it saves.


@dataclass(kw_only=True, repr=False, eq=False)
class WRMF(Recommender):
    """Weighted regularized matrix factorization (chapter: beyond_feedback).

    Minimizes ``α Σ_likes (1 - ŷ)² + β Σ_dislikes ŷ² + γ Σ_missing ŷ² + λ(‖P‖² + ‖Q‖²)`` with
    ``ŷ = p·q``. Biases add a fixed mean and a penalized term for each user and song to ``ŷ``.
    Every row of a repeated pair counts. Time and memory grow with the ratings, never with the
    number of missing pairs. A fit uses as many threads as BLAS may, with the same result for any number.

    Args:
        factors: Length of ``p`` and ``q``. With 0, the model has only biases.
        like_weight: α.
        dislike_weight: β.
        missing_weight: γ. It must be positive if the ratings have no dislikes, and for good top-k lists.
        recency_weight: Multiplies α by ``1 + recency_weight`` for a user's latest rating. The increase halves
            with every five later ratings by that user. It has no effect without a ``timestamp`` column.
        regularization: λ. The default is half the largest singular value that the training matrix would
            have if its ratings were noise.
        biases: Whether to add the biases.
        bias_regularization: The penalty on each squared bias.
        iterations: Passes over songs and users. No pass increases the loss.
        random_state: Seed of the initial factors.

    Attributes:
        user_factors_: One row ``p`` for each of ``users_``; likewise ``song_factors_``.
        user_biases_: One bias for each of ``users_``; likewise ``song_biases_``.
        mean_: The weighted mean target, or 0 without biases.
        regularization_: The λ that was used.
    """

    factors: int = 20
    like_weight: float = 1.0
    dislike_weight: float = 1.0
    missing_weight: float = 0.0
    recency_weight: float = 0.0
    regularization: float | None = None
    biases: bool = True
    bias_regularization: float = 5.0
    iterations: int = 15
    random_state: int | None = 0

    def loss(self) -> float:
        """Return the objective's value on the training ratings."""
        self._require_fitted()
        cells = self._cells_by_user
        user_count = len(self.users_)
        song_count = len(self.songs_)
        scores = self._score_pairs(np.repeat(np.arange(user_count), np.diff(cells.row_starts)), cells.columns)
        rated_loss = float(
            np.sum(cells.extra_weights * scores**2 + cells.weighted_targets * (1 - 2 * scores))
        )
        p = np.c_[self.user_factors_, self.user_biases_ + self.mean_, np.ones(user_count)]
        q = np.c_[self.song_factors_, np.ones(song_count), self.song_biases_]
        squared_score_sum = float(np.vdot(p.T @ p, q.T @ q))
        squared_factor_norm = float(np.sum(p[:, :-2] ** 2) + np.sum(q[:, :-2] ** 2))
        squared_bias_norm = float(np.sum(np.square(np.r_[self.user_biases_, self.song_biases_], dtype=float)))
        penalty = self.regularization_ * squared_factor_norm + self.bias_regularization * squared_bias_norm
        return rated_loss + self.missing_weight * squared_score_sum + penalty

    def _fit(self, data: TrainingData) -> None:
        user_count, song_count = data.shape
        # Likes are the real part and dislikes the imaginary part, so that one sort counts both.
        counts = data.to_sparse(np.where(data.liked, self._compute_recency_factors(data), np.complex64(1j)))
        cells_by_user = self._weight_cells(counts)
        cells_by_song = self._weight_cells(counts.T.tocsr())
        total_weight = cells_by_user.extra_weights.sum(dtype=float) + self.missing_weight * (
            user_count * song_count
        )
        self.mean_ = 0.0
        if self.biases and total_weight > 0:
            self.mean_ = cells_by_user.weighted_targets.sum(dtype=float) / total_weight
        self.regularization_ = self.regularization or self._estimate_regularization(
            cells_by_user, cells_by_song
        )

        # The columns are the factors, the bias, and zero padding. The last row is for unknown ids.
        column_count = SIMD_WIDTH * math.ceil(self._parameter_count / SIMD_WIDTH)
        user_vectors = np.zeros((user_count + 1, column_count), np.float32)
        song_vectors = np.zeros((song_count + 1, column_count), np.float32)
        uniform = np.random.default_rng(self.random_state).random((user_count, self.factors), np.float32)
        user_vectors[:-1, : self.factors] = 0.2 * (uniform - 0.5)
        with open_block_mapper(use_threads=len(data.liked) >= MIN_THREADED_RATINGS) as map_blocks:
            for _ in track_progress(range(self.iterations), "Fitting WRMF"):
                self._update_vectors(song_vectors[:-1], user_vectors[:-1], cells_by_song, map_blocks)
                self._update_vectors(user_vectors[:-1], song_vectors[:-1], cells_by_user, map_blocks)

        self._cells_by_user = cells_by_user
        self._user_factors = user_vectors[:, : self.factors]
        self._song_factors = song_vectors[:, : self.factors]
        self._user_biases = user_vectors[:, self.factors] if self.biases else np.zeros(user_count + 1)
        self._song_biases = song_vectors[:, self.factors] if self.biases else np.zeros(song_count + 1)
        self.user_factors_ = self._user_factors[:-1]
        self.song_factors_ = self._song_factors[:-1]
        self.user_biases_ = self._user_biases[:-1]
        self.song_biases_ = self._song_biases[:-1]

    @property
    def _parameter_count(self) -> int:
        """The number of parameters of each user and each song."""
        return self.factors + 1 if self.biases else self.factors

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        dots = compute_pair_dots(self._user_factors, self._song_factors, user_indices, song_indices)
        return dots + self._user_biases[user_indices] + self._song_biases[song_indices] + self.mean_

    def _make_block_scorer(self, song_indices: Indices) -> BlockScorer:
        # The mean and the user's bias do not affect the order of the songs.
        song_vectors = np.column_stack(
            [self._song_factors[song_indices], self._song_biases[song_indices].astype(np.float32)]
        )

        def score_block(user_indices: Indices) -> AnyFloats:
            ones = np.ones(len(user_indices), np.float32)
            return song_vectors @ np.column_stack([self._user_factors[user_indices], ones]).T

        return score_block

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_one_of((True, False), biases=self.biases)
        require_at_least(0 if self.biases else 1, integer=True, factors=self.factors)
        require_at_least(1, integer=True, iterations=self.iterations)
        nonnegative = {
            "dislike_weight": self.dislike_weight,
            "missing_weight": self.missing_weight,
            "recency_weight": self.recency_weight,
        }
        positive = {"like_weight": self.like_weight, "bias_regularization": self.bias_regularization}
        if self.regularization is not None:
            positive["regularization"] = self.regularization
        require_at_least(0, integer=False, **nonnegative)
        require_at_least(MIN_WEIGHT, integer=False, **positive)
        for name, value in (nonnegative | positive).items():
            if value > MAX_WEIGHT:
                raise InputError(f"{name} must be at most {MAX_WEIGHT:g}, not {value!r}.")
        if not (self.dislike_weight or self.missing_weight):
            raise InputError("dislike_weight or missing_weight must be positive, or every score would be 1.")

    def _compute_recency_factors(self, data: TrainingData) -> AnyFloats:
        if not self.recency_weight or "timestamp" not in data.ratings:
            return np.ones(len(data.liked), np.float32)
        check_ratings(data.ratings, ("timestamp",))
        ages = data.ratings["timestamp"].groupby(data.user_indices).rank(ascending=False).to_numpy(float) - 1
        return (1 + self.recency_weight * 0.5 ** (ages / RECENCY_HALF_LIFE)).astype(np.float32)

    def _weight_cells(self, counts: sparse.csr_array) -> _RatedCells:
        like_weights = np.float32(self.like_weight) * counts.data.real
        dislike_weights = np.float32(self.dislike_weight) * counts.data.imag
        extra_weights = like_weights + dislike_weights - np.float32(self.missing_weight)
        return _RatedCells(counts.indptr, counts.indices, extra_weights, like_weights)

    def _estimate_regularization(self, cells_by_user: _RatedCells, cells_by_song: _RatedCells) -> float:
        """Return a fraction of the spectral norm that the weighted ratings would have as noise around the mean.

        The penalty removes every factor whose singular value is below λ, so λ must grow with the data.
        """
        spectral_norm = 0.0
        for cells in (cells_by_user, cells_by_song):
            residuals = cells.weighted_targets - (cells.extra_weights + self.missing_weight) * self.mean_
            squared_row_norms = np.add.reduceat(residuals.astype(float) ** 2, cells.row_starts[:-1])
            spectral_norm += np.sqrt(np.average(squared_row_norms, weights=np.diff(cells.row_starts)))
        return max(NOISE_NORM_FRACTION * spectral_norm, 1e-3)

    def _update_vectors(
        self, vectors: AnyFloats, fixed_vectors: AnyFloats, cells: _RatedCells, map_blocks: BlockMapper
    ) -> None:
        """Update the users' or the songs' ``vectors`` in place, given the other side's ``fixed_vectors``."""
        from musicrepro.feedback.recommenders.ridge import update_rows

        def map_rows(function: Callable[[slice], Any], row_count: int) -> list[Any]:
            # The block size must not depend on the thread count, or the sums would.
            return map_blocks(function, row_count, min(max(row_count // 8, 512), 4096))

        column_count = vectors.shape[1]
        targets = cells.weighted_targets
        shared_hessian = np.diag(np.full(column_count, float(self.regularization_)))
        offset: AnyFloats = np.zeros(column_count, np.float32)
        if self.biases:
            fixed_biases = fixed_vectors[:, self.factors] + np.float32(self.mean_)
            fixed_vectors = fixed_vectors.copy()
            fixed_vectors[:, self.factors] = 1
            targets = targets - cells.extra_weights * fixed_biases[cells.columns]
            offset = -np.float32(self.missing_weight) * (fixed_biases @ fixed_vectors)
            shared_hessian[self.factors, self.factors] = self.bias_regularization
        if self.missing_weight:
            gram_matrices = map_rows(
                lambda block: (fixed_vectors[block].T @ fixed_vectors[block]).astype(float),
                len(fixed_vectors),
            )
            shared_hessian += self.missing_weight * sum(gram_matrices)

        whitening, coloring = self._compute_whitening(shared_hessian)
        offset = offset @ whitening
        whitened = np.empty_like(fixed_vectors)
        map_rows(lambda block: np.matmul(fixed_vectors[block], whitening, out=whitened[block]), len(whitened))

        def update_block(block: slice) -> None:
            transformed = vectors[block] @ coloring
            row_starts = cells.row_starts[block.start :]
            update_rows(
                transformed, whitened, row_starts, cells.columns, cells.extra_weights, targets, offset
            )
            np.matmul(transformed, whitening.T, out=vectors[block])

        map_rows(update_block, len(vectors))

    def _compute_whitening(self, shared_hessian: Floats) -> tuple[AnyFloats, AnyFloats]:
        """Return the change of basis that makes ``shared_hessian`` the identity, and its inverse transpose.

        Every row's equations contain this matrix. In that basis it costs nothing to apply, and conjugate
        gradients converge faster.
        """
        self._raise_if_diverged(not np.isfinite(shared_hessian).all())
        size = self._parameter_count
        padding = (0, len(shared_hessian) - size)
        eigenvalues, eigenvectors = np.linalg.eigh(shared_hessian[:size, :size])
        eigenvectors = np.pad(eigenvectors, padding)  # Keeps rounding error out of the padding columns.
        eigenvalues = np.maximum(eigenvalues, min(self.regularization_, self.bias_regularization))
        scales = np.sqrt(np.pad(eigenvalues, padding, constant_values=1))
        return (eigenvectors / scales).astype(np.float32), (eigenvectors * scales).astype(np.float32)


@dataclass(frozen=True)
class _RatedCells:
    """The rated pairs in CSR order, with their weight minus a missing pair's, and weight times target."""

    row_starts: Indices
    columns: Indices
    extra_weights: AnyFloats
    weighted_targets: AnyFloats
