"""A probit factor model, averaged over its posterior (chapter: beyond_feedback)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from musicrepro.arrays import Floats, Indices
from musicrepro.compute.progress import track_progress
from musicrepro.errors import require_at_least
from musicrepro.feedback.recommenders.base import AnyFloats, Recommender, TrainingData, compute_pair_dots
from musicrepro.feedback.recommenders.top_k import BlockScorer

SWEEPS_PER_BLOCK = 10  # Successive draws are correlated, so only the mean of each block is stored.


@dataclass(kw_only=True, repr=False, eq=False)
class BayesianFactors(Recommender):
    """A like has probability ``Φ(p·q + b_user + b_song)``, fitted by Gibbs sampling (chapter: beyond_feedback).

    The users' and the songs' vectors have Gaussian mixture priors, and a song's prior mean depends on its
    popularity. The mixtures are learned too, so there is no penalty to tune. Scores lie between 0
    and 1. To save memory, draws are averaged in blocks before Φ, which makes the scores slightly
    overconfident as probabilities.

    Args:
        factors: Length of ``p`` and ``q``.
        user_groups: Mixture components in the users' prior.
        song_groups: Mixture components in the songs' prior.
        warm_up: Burn-in sweeps, which are discarded.
        blocks: Blocks of ten further sweeps over which predictions are averaged.
        random_state: Seed of the sampler.
    """

    factors: int = 8
    user_groups: int = 3
    song_groups: int = 6
    warm_up: int = 50
    blocks: int = 20
    random_state: int | None = 0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_at_least(0, integer=True, warm_up=self.warm_up)
        require_at_least(1, integer=True, factors=self.factors, blocks=self.blocks)
        require_at_least(1, integer=True, user_groups=self.user_groups, song_groups=self.song_groups)

    def _fit(self, data: TrainingData) -> None:
        # Imported here because importing numba is slow.
        from musicrepro.feedback.recommenders import gibbs
        from musicrepro.feedback.recommenders.latent_vectors import LatentVectors

        rng = np.random.default_rng(self.random_state)
        user_count, song_count = data.shape
        user_ranks = gibbs.rank_by_rating_count(data.user_indices)
        song_ranks = gibbs.rank_by_rating_count(data.song_indices)
        # In this order, the utilities need no permutation for the users' side.
        order = gibbs.compute_interleaved_order(user_ranks[data.user_indices])
        user_rows = user_ranks[data.user_indices[order]]
        song_rows = song_ranks[data.song_indices[order]]
        signs = np.where(data.liked[order], np.float32(1), np.float32(-1))
        covariates = _compute_popularity_covariates(data.song_popularity)[song_ranks.argsort()]
        users = LatentVectors(
            user_rows, song_rows, np.empty((user_count, 0)), self.factors, self.user_groups, rng
        )
        songs = LatentVectors(song_rows, user_rows, covariates, self.factors, self.song_groups, rng)
        user_draws = np.zeros((self.blocks, user_count + 1, self.factors + 1), np.float32)
        song_draws = np.zeros((self.blocks, song_count + 1, self.factors + 1), np.float32)
        sweeps = range(-self.warm_up, self.blocks * SWEEPS_PER_BLOCK)
        for sweep in track_progress(sweeps, "Fitting BayesianFactors"):
            # Albert and Chib's augmentation: a like is a positive utility, which is the score plus
            # standard normal noise. Given the utilities, each side is a linear regression.
            utilities = gibbs.sample_utilities(users.vectors, songs.vectors, user_rows, song_rows, signs, rng)
            users.resample_vectors(songs.vectors, utilities)
            songs.resample_vectors(users.vectors, utilities.take(songs.rating_order))
            self._raise_if_diverged(not np.isfinite(songs.vectors.sum()))  # NaN would index outside a table.
            if sweep >= 0:
                user_draws[sweep // SWEEPS_PER_BLOCK, :-1] += users.vectors / SWEEPS_PER_BLOCK
                song_draws[sweep // SWEEPS_PER_BLOCK, :-1] += songs.vectors / SWEEPS_PER_BLOCK
        for draws, ranks in ((user_draws, user_ranks), (song_draws, song_ranks)):
            draws[:, :-1] = draws[:, ranks]
            draws[:, -1] = draws[:, :-1].mean(axis=1)
        self._user_draws = user_draws
        self._song_draws = song_draws

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        probabilities = [
            ndtr(
                compute_pair_dots(
                    _extend_users(user_vectors), _extend_songs(song_vectors), user_indices, song_indices
                )
            )
            for user_vectors, song_vectors in zip(self._user_draws, self._song_draws, strict=True)
        ]
        return np.mean(probabilities, axis=0)

    def _make_block_scorer(self, song_indices: Indices) -> BlockScorer:
        from musicrepro.feedback.recommenders.gibbs import add_normal_cdf

        song_draws = _extend_songs(self._song_draws[:, song_indices]).astype(np.float32)

        def score_block(user_indices: Indices) -> Floats:
            total = np.zeros((len(song_indices), len(user_indices)))
            for user_vectors, song_vectors in zip(
                _extend_users(self._user_draws[:, user_indices]), song_draws, strict=True
            ):
                add_normal_cdf(total.ravel(), (song_vectors @ user_vectors.T).ravel())
            return total

        return score_block


def _extend_users(vectors: AnyFloats) -> AnyFloats:
    """Return (p, 1, b_user), whose dot product with (q, b_song, 1) is the score."""
    return np.insert(vectors, -1, 1, axis=-1)


def _extend_songs(vectors: AnyFloats) -> Floats:
    """Return (q, b_song, 1) in double precision."""
    return np.concatenate([vectors, np.ones((*vectors.shape[:-1], 1))], axis=-1)


def _compute_popularity_covariates(popularity: Floats) -> Floats:
    """Return popularity as a z-score and as a normal score, since its scale differs between data sets."""
    normal_scores = ndtri(pd.Series(popularity).rank().to_numpy() / (len(popularity) + 1))
    return np.column_stack([(popularity - popularity.mean()) / (popularity.std() or 1), normal_scores])
