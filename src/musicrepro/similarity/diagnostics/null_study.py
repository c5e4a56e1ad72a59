"""Simulated listening studies in which two methods are equally good (chapter: intervals).

Each item has two exchangeable embeddings. Listeners use both, and on average equally, so the true
difference between methods that use one embedding each is 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.similarity.constraints import compute_uncancelled_edges, constraints_from_votes, find_rows
from musicrepro.similarity.folds import AnchorFolds, TripletFolds
from musicrepro.similarity.sampling_design import build_sampling_design
from musicrepro.similarity.votes import VoteKind, Votes
from musicrepro.statistics import Scores

EMBEDDING_DIMENSION = 4
NOISE_SCALE = 2.0
FOLD_COUNT = 10
REPEAT_COUNT = 4


@dataclass(frozen=True)
class VoteScenario:
    """The design of a simulated study.

    Attributes:
        item_count: Items in total. With three for every trial, no item recurs.
        listener_count: Listeners in total.
        trial_count: Trials for each listener.
        taste_deviation: The standard deviation over listeners of the log ratio of the embeddings' weights.
        shared_trials: Whether all listeners answer the same trials.
        methods: ``"untrained"`` compares Euclidean distances on the two embeddings, and ``"learned"`` learns
            feature weights for both. ``"noise"`` compares learned with untrained, on irrelevant features.
        kind: The kind of question.
        splitter: The kind of folds.
        group_count: Laboratories with their own items, listeners and taste, held out one at a time.
            Their listeners are not recorded.
    """

    item_count: int
    listener_count: int
    trial_count: int
    taste_deviation: float = 0.0
    shared_trials: bool = False
    methods: Literal["untrained", "learned", "noise"] = "untrained"
    kind: VoteKind = "anchored"
    splitter: type[TripletFolds] = AnchorFolds
    group_count: int = 1

    def simulate_differences(self, study_count: int, seed: int) -> Iterator[Scores]:
        """Yield one method's scores minus the other's, with new items and listeners for each study."""
        rng = np.random.default_rng(seed)
        listeners = np.repeat(np.arange(self.listener_count), self.trial_count)
        triads = self._sample_triads(listeners, rng)
        item_ids = np.arange(self.item_count).astype(str)
        folds = self._create_folds()

        # Splitting every possible constraint once is much faster than splitting each study.
        candidates = compute_uncancelled_edges(
            Votes(self.kind, item_ids, triads, self._get_answer_mask(triads))
        ).triplets
        masks = np.zeros((2, folds.get_n_splits(), len(candidates)), dtype=bool)
        for fold, (train, test) in enumerate(folds.split(groups=candidates)):
            masks[0, fold, train] = True
            masks[1, fold, test] = True

        for _ in range(study_count):
            embeddings = rng.normal(size=(2, self.item_count, EMBEDDING_DIMENSION))
            counts = self._sample_counts(embeddings, triads, listeners, rng)
            votes = Votes(self.kind, item_ids, triads, counts, listeners if self.group_count == 1 else None)
            constraints = constraints_from_votes(votes)
            is_train, is_test = masks.take(find_rows(constraints.triplets, candidates), axis=2)
            splits = [
                (train.nonzero()[0], test.nonzero()[0]) for train, test in zip(is_train, is_test, strict=True)
            ]
            if self.methods == "noise":
                embeddings[:] = rng.normal(size=embeddings.shape[1:])
            first = _score_constraints(
                embeddings[0], constraints.triplets, is_train, self.methods != "untrained"
            )
            second = _score_constraints(
                embeddings[1], constraints.triplets, is_train, self.methods == "learned"
            )
            design = build_sampling_design(constraints, splits, folds.item_groups)
            differences = (first.astype(np.int8) - second).take(np.flatnonzero(is_test))
            yield Scores.from_rows(design, 100.0 * differences, bounds=(-100, 100))

    def _create_folds(self) -> TripletFolds:
        if self.group_count == 1:
            return self.splitter(FOLD_COUNT, REPEAT_COUNT)
        return self.splitter(self.group_count, item_groups=np.arange(self.item_count) % self.group_count)

    def _sample_triads(self, listeners: Indices, rng: np.random.Generator) -> Indices:
        if self.item_count == 3 * len(listeners):
            return np.arange(self.item_count).reshape(-1, 3)
        group_size = self.item_count // self.group_count
        triads = np.array([rng.choice(group_size, 3, replace=False) for _ in listeners])
        if self.shared_trials:
            triads = np.tile(triads[: self.trial_count], (self.listener_count, 1))
        return triads * self.group_count + listeners[:, None] % self.group_count

    def _sample_counts(
        self, embeddings: Floats, triads: Indices, listeners: Indices, rng: np.random.Generator
    ) -> Indices:
        """Sample one vote a trial: the item outside the closest pair, after adding Gumbel noise."""
        taste_count = self.listener_count if self.group_count == 1 else self.group_count
        tastes = self.taste_deviation * rng.normal(size=taste_count)
        weights = special.expit(tastes[listeners % taste_count])[:, None]
        offsets = embeddings.take(triads[:, [1, 0, 0]], axis=1) - embeddings.take(
            triads[:, [2, 2, 1]], axis=1
        )
        first, second = np.einsum("etpd,etpd->etp", offsets, offsets)
        distances = weights * first + (1 - weights) * second - NOISE_SCALE * rng.gumbel(size=triads.shape)
        answers = np.where(self._get_answer_mask(triads), distances, np.inf).argmin(axis=1)
        return np.eye(3, dtype=np.intp)[answers]

    def _get_answer_mask(self, triads: Indices) -> Indices:
        """Return 1 for each item of ``triads`` that a vote can set apart, and 0 for an anchor."""
        return np.broadcast_to([int(self.kind == "odd_one_out"), 1, 1], triads.shape)


def _score_constraints(embedding: Floats, triplets: Indices, is_train: Mask, learned: bool) -> Mask:
    """Return whether each fold's method satisfies each constraint, shaped like ``is_train``."""
    anchor, nearer, farther = embedding.take(triplets.T, axis=0)
    terms = (anchor - farther) ** 2 - (anchor - nearer) ** 2
    if not learned:
        return np.broadcast_to(terms.sum(axis=1) > 0, is_train.shape)
    # Least squares on the margins, for all folds at once. An SVM would take minutes.
    training = is_train.astype(float)
    gram_matrices = np.tensordot(training, terms[:, :, None] * terms[:, None, :], 1)
    weights = np.linalg.solve(gram_matrices, (training @ terms)[..., None])[..., 0]
    return weights @ terms.T > 0
