"""A distance fitted to the likelihood of the raw votes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from musicrepro.arrays import Floats, Indices
from musicrepro.compute.threads import limit_blas_threads
from musicrepro.errors import InputError, format_names, require_at_least, require_one_of, require_positive
from musicrepro.similarity.learners.base import TIE_TOLERANCE, TripletLearner
from musicrepro.similarity.learners.base_distances import (
    compute_principal_axes,
    make_cosine_terms,
    make_group_terms,
    make_scaled_term,
    make_unscaled_term,
)
from musicrepro.similarity.learners.terms import DistanceTerm, sum_terms
from musicrepro.similarity.learners.triplets import (
    Triplets,
    check_triplets,
    deduplicate_items,
    deduplicate_pairs,
)
from musicrepro.similarity.learners.validation import check_no_labels, check_weights
from musicrepro.similarity.learners.vote_fitting import DIAGONAL, LOW_RANK, SCALED_EUCLIDEAN, fit_mixture
from musicrepro.similarity.learners.vote_likelihood import REMAINING_PAIRS, VoteLikelihood
from musicrepro.similarity.votes import VoteKind

FREE_METRICS_BY_FORM = {
    "auto": (DIAGONAL, LOW_RANK),
    "groups": (),
    "full": (LOW_RANK,),
    "tags": (LOW_RANK,),
    "lean": (DIAGONAL,),
}
DEFAULT_TAG_STRENGTH = 50.0  # Gives the tag power a prior standard deviation of about 0.4.


class VoteMetric(TripletLearner):
    """The most probable distance given the votes, on features in any units (chapter: beyond_similarity).

    A listener picks an item as the odd one with a probability proportional to exp(-squared distance between
    the other two). That squared distance is a weighted sum of untrained base distances, plus a free metric
    with a zero-mean prior. Fits with and without the free metric are averaged by their estimated loss on
    new items. Columns that are constant in training are ignored.

    Args:
        strength: The precision of that prior, or of the prior on the weights if ``form`` is ``"groups"``.
            By default it is selected from the votes.
        form: ``"groups"`` has one weight for each feature group's unsquared distance, and nothing else.
            ``"full"`` has Euclidean distance, unscaled and scaled, and a free matrix of low rank.
            ``"tags"`` is ``"full"`` after dividing each item's tags (columns of 0 and 1) by a fitted power of
            their count, since an item with many tags is otherwise far from all others. ``"lean"`` is
            ``"tags"`` with a free diagonal. ``"auto"`` has all of these, and four cosine distances.
        groups: The name of each column's feature group.
        expected: The prior weight of each group. The default is 1, and 0 omits a group's term.

    Attributes:
        parts_: The terms of the squared distance, by name.
        strength_: The strength of each fit that was averaged.
        tag_power_: The power, between -1 and 1: 0 changes nothing, and 0.5 gives all tag vectors one norm.
        objective_: The lowest negative log-posterior among the fits, up to a constant.
    """

    def __init__(
        self,
        strength: float | None = None,
        form: str = "auto",
        groups: Sequence[str] | None = None,
        expected: Mapping[str, float] | None = None,
    ) -> None:
        self.strength = strength
        self.form = form
        self.groups = groups
        self.expected = expected

    def fit(
        self,
        X: ArrayLike | Triplets,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        kind: VoteKind = "anchored",
    ) -> Self:
        """Fit the model to vote counts on triads, or to plain triplets.

        Args:
            X: (n, 3, d) features of each triad's items.
            y: None or all 1.
            sample_weight: (n,) multipliers of each row's votes.
            counts: (n, 3) votes for each item as the odd one. By default, one vote for the last item.
            kind: ``"anchored"`` if the first item cannot be chosen, or ``"odd_one_out"``.

        Returns:
            The fitted learner.

        Raises:
            InputError: On a wrong shape, NaN, negative counts, a vote for an anchor or an invalid parameter.
        """
        if counts is None and kind == "anchored":
            return super().fit(X, y, sample_weight)
        check_no_labels(y)
        triads = check_triplets(X)
        votes = (
            np.array([0.0, 0, 1]) if counts is None else check_weights(counts, triads.indices.shape, "counts")
        )
        votes = votes * check_weights(sample_weight, (len(triads),))[:, None]
        anchor_count = _count_anchors(kind)
        if votes[:, :anchor_count].any():
            raise InputError('counts has votes for the anchor in column 0, which needs kind="odd_one_out"')
        has_votes = votes.any(axis=1)
        if not has_votes.any():
            raise InputError("sample_weight is zero on every row that has a vote")
        if not has_votes.all():
            triads = Triplets.from_rows(triads.items, triads.indices[has_votes])
        with limit_blas_threads():
            self._fit_votes(triads, votes[has_votes, anchor_count:])
        self.n_features_in_ = triads.items.shape[1]
        return self

    def predict_shares(self, X: ArrayLike, kind: VoteKind = "anchored") -> Floats:
        """Return the (n, 3) probabilities that each item of the (n, 3, d) triads is chosen as the odd one."""
        logits = -self._compute_squared_distances(self._check_triplets(X), REMAINING_PAIRS)
        logits[:, : _count_anchors(kind)] = -np.inf
        return softmax(logits, axis=1)

    def pair_distance(self, X: ArrayLike) -> Floats:
        """Return the learned distance within each of (n, 2, d) pairs."""
        items, pairs = deduplicate_items(self._check_input(X, 2))
        return np.sqrt(sum_terms(list(self.parts_.values()), items, pairs))

    def transform(self, X: ArrayLike) -> Floats:
        """Map (n, d) items to a space in which the learned distance is Euclidean.

        The unsquared terms of feature groups have no such embedding. They are approximated by their squares.
        """
        items = self._check_input(X)
        blocks = [np.sqrt(term.weight) * term.transform(items) for term in self.parts_.values()]
        return np.hstack(blocks) if blocks else np.zeros_like(items)

    def get_mahalanobis_matrix(self) -> Floats:
        """Return the (d, d) matrix W of the quadratic terms, on the features after ``tag_power_``.

        The forms ``"full"``, ``"tags"`` and ``"lean"`` have no other terms.
        """
        self._require_fitted()
        W = np.zeros((self.n_features_in_, self.n_features_in_))
        for term in self.parts_.values():
            if term.squared and not term.angular:
                axes = term.axes if term.axes.ndim == 2 else np.eye(len(term.columns)) * term.axes
                factor = axes / term.scale[:, None]
                W[np.ix_(term.columns, term.columns)] += term.weight * factor @ factor.T
        return W

    def _compute_margins(self, triplets: Triplets) -> tuple[Floats, Floats]:
        far, near = self._compute_squared_distances(triplets, REMAINING_PAIRS[1:]).T
        return far - near, TIE_TOLERANCE * (far + near)

    def _compute_squared_distances(self, triads: Triplets, position_pairs: Indices) -> Floats:
        """Return (n, s) squared distances between the items at the (s, 2) positions of each triad."""
        pairs, pair_indices = deduplicate_pairs(*triads.indices.T[position_pairs.T])
        return sum_terms(list(self.parts_.values()), triads.items, pairs)[pair_indices.T]

    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        self._fit_votes(triplets, np.outer(weights, [0, 1]))

    def _fit_votes(self, triads: Triplets, votes: Floats) -> None:
        items = triads.items
        self._check_parameters(items.shape[1])
        self.parts_: dict[str, DistanceTerm] = {}
        self.strength_: dict[str, float] = {}
        self.tag_power_ = 0.0
        self.objective_ = 0.0
        varying_columns = np.flatnonzero(np.ptp(items, axis=0) > 1e-12 * np.abs(items).max(axis=0))
        if not len(varying_columns):
            return
        # Sorting the items by their features makes the item folds independent of the order of the votes.
        sort_keys = make_scaled_term(items, varying_columns).transform(items).sum(axis=1)
        order = np.argsort(sort_keys, kind="stable")
        items = items[order]
        likelihood = VoteLikelihood(np.argsort(order)[triads.indices], votes)
        if self.form != "full":
            tag_strength = self.strength or DEFAULT_TAG_STRENGTH
            self.tag_power_ = _fit_tag_power(items, varying_columns, likelihood, tag_strength)
        scaled_term = make_scaled_term(items, varying_columns, self.tag_power_)
        axes, singular_values = compute_principal_axes(scaled_term.transform(items))

        groups = np.array(["all"] * items.shape[1] if self.groups is None else self.groups, dtype=str)
        base_terms: dict[str, DistanceTerm] = {}
        if self.form != "groups":
            base_terms |= {
                "Euclidean, as given": make_unscaled_term(scaled_term),
                SCALED_EUCLIDEAN: scaled_term,
            }
        if self.form == "auto":
            base_terms |= make_cosine_terms(items, scaled_term, axes, singular_values)
        if self.form == "groups" or (self.form == "auto" and len(set(groups)) > 1):
            base_terms |= make_group_terms(items, scaled_term, groups, self.expected or {})
        input_terms = {DIAGONAL: scaled_term, LOW_RANK: replace(scaled_term, axes=axes)}
        metric_inputs = {name: input_terms[name] for name in FREE_METRICS_BY_FORM[self.form]}
        self.parts_, fits = fit_mixture(likelihood, items, base_terms, metric_inputs, self.strength)
        self.strength_ = {name: fit.strength for name, fit in fits.items()}
        self.objective_ = min((fit.objective for fit in fits.values()), default=0.0)

    def _check_parameters(self, feature_count: int) -> None:
        require_one_of(FREE_METRICS_BY_FORM, form=self.form)
        if self.strength is not None:
            require_positive(strength=self.strength)
        if self.groups is not None and np.shape(self.groups) != (feature_count,):
            raise InputError(f"groups must name the group of each of the {feature_count:,} features.")
        for name, weight in (self.expected or {}).items():
            require_at_least(0, integer=False, **{f"expected[{name!r}]": weight})
        if unknown_groups := set(self.expected or {}).difference(() if self.groups is None else self.groups):
            raise InputError(
                f"expected names {format_names(sorted(unknown_groups))}, which is not in groups."
            )


def _count_anchors(kind: VoteKind) -> int:
    """Return the number of leading items of a triad that a listener cannot choose."""
    require_one_of(get_args(VoteKind), kind=kind)
    return 1 if kind == "anchored" else 0


def _fit_tag_power(items: Floats, columns: Indices, likelihood: VoteLikelihood, strength: float) -> float:
    """Return the most probable tag power, for Euclidean distance at its best scale."""

    def compute_objective(power: float) -> float:
        scores = make_scaled_term(items, columns, power).evaluate_pairs(items, likelihood.pairs)
        scores /= scores.mean() or 1
        best_scale = minimize_scalar(
            lambda log_scale: likelihood.compute_loss(np.exp(log_scale) * scores)[0],
            bounds=(-3, 5),
            options={"xatol": 0.01},
        )
        return best_scale.fun + strength * (power / 3) ** 2 / 2

    if len(make_scaled_term(items, columns).tags) < 2:
        return 0.0
    return float(minimize_scalar(compute_objective, bounds=(-1, 1), options={"xatol": 0.02}).x)
