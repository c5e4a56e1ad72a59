"""The likelihood of votes, given a score for each pair of items (chapter: beyond_similarity)."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, sparray

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.similarity.learners._solvers.interior_point import make_cholesky_solver
from musicrepro.similarity.learners.triplets import deduplicate_pairs, generate_batches

REMAINING_PAIRS = np.array([[1, 2], [0, 2], [0, 1]])
"""Row i holds the positions of the pair that remains when item i of a triad is the odd one out."""

ITEM_FOLD_COUNT = 10
MAX_HESSIAN_TRIADS = 4000  # A larger sample hardly improves the estimate of the Hessian.

type Jacobian = Callable[[Indices | slice], Floats]
"""Returns the selected rows of the derivative of the pair scores. All rows may not fit in memory."""


class VoteLikelihood:
    """A multinomial logit model: an answer's odds are exp(-score of the pair that remains).

    Args:
        triads: (n, 3) item indices.
        votes: (n, k) votes for each of the last k items as the odd one: k is 2 if anchored, and else 3.

    Attributes:
        votes: The (k, n) transpose of the argument.
        vote_totals: (n,) votes on each triad.
        pairs: The (m, 2) distinct pairs that remain after some answer.
        answer_pairs: The (k, n) index into ``pairs`` of each answer.
        incidence: The (m, item_count) matrix that subtracts one item of each pair from the other.
    """

    def __init__(self, triads: Indices, votes: Floats) -> None:
        self.triads = triads
        self.votes = np.ascontiguousarray(votes.T)
        self.vote_totals = votes.sum(axis=1)
        self.item_count = int(triads.max()) + 1
        first_items, second_items = triads.T[REMAINING_PAIRS[-len(self.votes) :].T]
        self.pairs, self.answer_pairs = deduplicate_pairs(first_items, second_items)
        pair_count = len(self.pairs)
        signs = np.tile([1.0, -1.0], pair_count)
        row_starts = 2 * np.arange(pair_count + 1)
        self.incidence = csr_array((signs, self.pairs.ravel(), row_starts), (pair_count, self.item_count))

    def compute_loss(self, scores: Floats) -> tuple[float, Floats]:
        """Return the negative log-likelihood, and its gradient with respect to the (m,) pair scores."""
        loss, expected_votes = self._compute_negative_log_likelihood(scores[self.answer_pairs])
        return loss, self._sum_by_pair(self.votes - expected_votes)

    def estimate_held_out_loss(self, scores: Floats, jacobian: Jacobian, prior_hessian: sparray) -> float:
        """Approximate the cross-validated loss, with each triad's first item held out of training.

        Nothing is refitted: for each fold of items, one Newton step from the optimum removes the
        gradient of all votes that involve the fold. Holding out single votes would reward memorizing items.

        Args:
            scores: The pair scores at the optimum.
            jacobian: Their derivatives with respect to the p parameters.
            prior_hessian: The (p, p) Hessian of the negative log-prior.
        """
        parameter_count = prior_hessian.shape[0]
        answer_scores = scores[self.answer_pairs]
        _, expected_votes = self._compute_negative_log_likelihood(answer_scores)
        # An odd-one-out triad has no first item, so its fold must not depend on the order of its items.
        test_items = self.triads[:, 0] if len(self.votes) == 2 else self.triads.min(axis=1)
        folds, test_folds = np.unique(test_items % ITEM_FOLD_COUNT, return_inverse=True)
        excluded_masks = (folds[:, None, None] == self.triads % ITEM_FOLD_COUNT).any(axis=2)

        batches = generate_batches(len(self.pairs), parameter_count)
        residuals = self.votes - expected_votes
        score_gradients = np.array(
            [self._sum_by_pair(np.where(mask, residuals, 0)) for mask in excluded_masks]
        )
        gradients = np.sum([score_gradients[:, batch] @ jacobian(batch) for batch in batches], axis=0)

        stride = 1 + len(self.triads) // MAX_HESSIAN_TRIADS
        hessian_factors = _compute_hessian_factors(
            jacobian, self.answer_pairs[:, ::stride], stride * expected_votes[:, ::stride], parameter_count
        )
        steps = _compute_newton_steps(hessian_factors, prior_hessian, excluded_masks[:, ::stride], gradients)
        score_changes = np.concatenate([jacobian(batch) @ steps.T for batch in batches])
        held_out_scores = answer_scores + score_changes[self.answer_pairs, test_folds]
        return self._compute_negative_log_likelihood(held_out_scores)[0]

    def _compute_negative_log_likelihood(self, answer_scores: Floats) -> tuple[float, Floats]:
        """Return the negative log-likelihood of (k, n) scores, and the expected votes."""
        shifted = answer_scores - answer_scores.min(axis=0)
        odds = np.exp(-shifted)
        normalizers = odds.sum(axis=0)
        loss = float(np.vdot(self.votes, shifted) + self.vote_totals @ np.log(normalizers))
        return loss, odds * (self.vote_totals / normalizers)

    def _sum_by_pair(self, values: Floats) -> Floats:
        sums = np.bincount(self.answer_pairs.ravel(), values.ravel(), len(self.pairs))
        return sums.astype(float, copy=False)


def _compute_hessian_factors(
    jacobian: Jacobian, answer_pairs: Indices, expected_votes: Floats, parameter_count: int
) -> Floats:
    """Return (n, k - 1, p) vectors whose outer products sum to each triad's Hessian, by Welford's updates.

    They have single precision, which is enough for an estimate and halves the time of their products.
    """
    answer_count, triad_count = answer_pairs.shape
    factors = np.empty((triad_count, answer_count - 1, parameter_count), np.float32)
    for batch in generate_batches(triad_count, parameter_count):
        votes = expected_votes[:, batch, None]
        cumulative_votes = votes.cumsum(axis=0)
        mean = jacobian(answer_pairs[0, batch])
        for answer in range(1, answer_count):
            deviation = jacobian(answer_pairs[answer, batch]) - mean
            fraction = votes[answer] / np.maximum(cumulative_votes[answer], np.finfo(float).tiny)
            factors[batch, answer - 1] = deviation * np.sqrt(fraction * cumulative_votes[answer - 1])
            if answer < answer_count - 1:
                mean = mean + fraction * deviation
    return factors


def _compute_newton_steps(
    hessian_factors: Floats, prior_hessian: sparray, excluded_masks: Mask, gradients: Floats
) -> Floats:
    """Return each fold's Newton step, under the Hessian of the prior and of the triads that it keeps."""

    def compute_hessian(triads: Mask | slice) -> Floats:
        factors = hessian_factors[triads].reshape(-1, prior_hessian.shape[0])
        return factors.T @ factors

    full_hessian = compute_hessian(slice(None)).astype(float)
    # This exceeds the rounding error of the subtraction below, so each Hessian stays positive definite.
    full_hessian.flat[:: len(full_hessian) + 1] *= 1 + len(full_hessian) * float(np.finfo(np.float32).eps)
    full_hessian += prior_hessian
    return np.array(
        [
            make_cholesky_solver(full_hessian - compute_hessian(excluded))(gradient)
            for excluded, gradient in zip(excluded_masks, gradients, strict=True)
        ]
    )
