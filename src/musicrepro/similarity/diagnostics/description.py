"""Counts that describe votes, their graph and their folds (chapter: dataset_analysis)."""

import numpy as np
import pandas as pd

from musicrepro.arrays import Indices
from musicrepro.compute.cache import cached
from musicrepro.errors import InputError
from musicrepro.similarity.constraints import (
    Constraints,
    compute_uncancelled_edges,
    constraints_from_votes,
    encode_questions,
    find_members,
)
from musicrepro.similarity.graph import break_cycles, encode_pairs, find_cyclic_constraints, label_components
from musicrepro.similarity.study import Study
from musicrepro.similarity.votes import Votes

VOTED_STEP = "as voted"
CANCELLED_STEP = "opposite votes cancelled"
ACYCLIC_STEP = "longer cycles broken"


def drop_rare_questions(votes: Votes, min_vote_count: int) -> Votes:
    """Return the rows whose question has at least ``min_vote_count`` votes, over all its rows."""
    questions = encode_questions(votes.triads, votes.kind)
    totals = pd.Series(votes.counts.sum(axis=1)).groupby(questions).transform("sum").to_numpy()
    if totals.max() < min_vote_count:
        raise InputError(
            f"min_vote_count is {min_vote_count}, but no question has more than {totals.max()} votes."
        )
    return votes[totals >= min_vote_count]


def count_catch_trials(votes: Votes) -> pd.DataFrame:
    """Count the ``catch trials`` and the ``failed`` ones of each listener who had any.

    The index numbers those listeners from 1, so that a page can omit the column ``id``. If the listeners
    are unknown, all trials are in one row.
    """
    trials = votes.catch_trial_results
    if trials is None:
        trials = pd.DataFrame({"failed": np.empty(0, dtype=bool)})
    failures = trials["failed"].groupby(trials.get("listener", pd.Series("", trials.index)), sort=False)
    counts = pd.DataFrame({"catch trials": failures.size(), "failed": failures.sum()}).reset_index(names="id")
    return counts.set_axis(pd.RangeIndex(1, len(counts) + 1, name="listener"))


def measure_graph(constraints: Constraints) -> dict[str, int]:
    """Count the edges, their total weight, and the distinct pairs (vertices) and items in them."""
    return {
        "edges": len(constraints),
        "weight": int(constraints.weights.sum()),
        "vertices": len(np.unique(encode_pairs(constraints.triplets))),
        "items": len(np.unique(constraints.triplets)),
    }


def summarize_steps(votes: Votes) -> pd.DataFrame:
    """Measure the graph after each step from votes to a consistent set of constraints."""
    constraints = constraints_from_votes(votes)
    stages = {
        VOTED_STEP: compute_uncancelled_edges(votes),
        CANCELLED_STEP: constraints,
        ACYCLIC_STEP: break_cycles(constraints),
    }
    rows = {
        name: measure_graph(stage) | {"on cycles": int(find_cyclic_constraints(stage.triplets).sum())}
        for name, stage in stages.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def count_component_sizes(constraints: Constraints) -> pd.DataFrame:
    """Count the edges, vertices and items of each connected component, the largest first."""
    labels = label_components(constraints.triplets)

    def count_distinct(members: Indices) -> pd.Series:
        return pd.Series(members.ravel()).groupby(labels.repeat(members.shape[1])).nunique()

    sizes = {
        "edges": np.bincount(labels),
        "vertices": count_distinct(encode_pairs(constraints.triplets)),
        "items": count_distinct(constraints.triplets),
    }
    return pd.DataFrame(sizes).sort_values(list(sizes), ascending=False, ignore_index=True)


def count_shared_items(constraints: Constraints) -> int:
    """Count the items that occur in more than one component. Components never share a pair."""
    labels = pd.Series(label_components(constraints.triplets).repeat(3))
    return int((labels.groupby(constraints.triplets.ravel()).nunique() > 1).sum())


def get_distinct_triads(votes: Votes) -> Indices:
    """Return the distinct sets of three items in the votes, as sorted rows."""
    return np.unique(np.sort(votes.triads, axis=1), axis=0)


def summarize_votes(votes: Votes) -> pd.Series:
    """Compute the statistics of the votes and their graph that the paper reports in section 4.1."""
    vote_count = int(votes.counts.sum())
    constraints = constraints_from_votes(votes)
    before = measure_graph(compute_uncancelled_edges(votes))
    after = measure_graph(constraints)
    sizes = count_component_sizes(constraints)
    statistics = {
        "votes": vote_count,
        "distinct triads": len(get_distinct_triads(votes)),
        "items": len(np.unique(votes.triads)),
        "votes for each ordering of a triad": vote_count / count_orderings(votes),
        "weight removed by cancelling": before["weight"] - after["weight"],
        "vertices isolated by cancelling": before["vertices"] - after["vertices"],
        "components": len(sizes),
        "vertices in the largest component": int(sizes.vertices.to_numpy().max(initial=0)),
        "catch trials left out": votes.catch_trials,
    }
    return pd.Series(statistics, dtype=object, name="count")


def count_orderings(votes: Votes) -> int:
    """Count the distinct ordered triads. The order of an anchored answer is (anchor, nearer, farther)."""
    if votes.kind == "anchored":
        return len(compute_uncancelled_edges(votes))
    return len(np.unique(votes.triads, axis=0))


def count_genre_triads(votes: Votes, genres: pd.DataFrame) -> pd.DataFrame:
    """For each genre, count the triads in which three, two or one of the items have it; sort descending."""
    has_genre = genres.reindex(votes.items, fill_value=0).to_numpy(dtype=np.int8)
    item_counts = has_genre[get_distinct_triads(votes)].sum(axis=1)
    labels = {3: "all three", 2: "two", 1: "one"}
    counts = {label: (item_counts == count).sum(axis=0) for count, label in labels.items()}
    return pd.DataFrame(counts, index=genres.columns).sort_values(list(counts), ascending=False)


@cached
def measure_leakage(study: Study) -> pd.DataFrame:
    """Measure each fold's sizes, and the overlap of its test and training sets (chapter: sampling)."""
    rows = []
    for train_rows, test_rows in study.splits():
        train = study.constraints.triplets[train_rows]
        test = study.constraints.triplets[test_rows]
        is_pair_seen = find_members(encode_pairs(test), encode_pairs(train))
        is_item_seen = np.isin(test, train)
        weights = study.constraints.weights[train_rows]
        acyclic_weights = break_cycles(study.constraints[train_rows]).weights
        rows.append(
            {
                "test constraints": len(test),
                "training constraints": len(train),
                "training items": len(np.unique(train)),
                "items on both sides": len(np.intersect1d(train, test)),
                "% weight lost to cycles": 100 * (1 - acyclic_weights.sum() / weights.sum()),
                "% nearer pair seen": 100 * is_pair_seen[:, 0].mean(),
                "% either pair seen": 100 * is_pair_seen.any(axis=1).mean(),
                "% anchor seen": 100 * is_item_seen[:, 0].mean(),
                "% both candidates seen": 100 * is_item_seen[:, 1:].all(axis=1).mean(),
                "% no item seen": 100 * (~is_item_seen).all(axis=1).mean(),
            }
        )
    return pd.DataFrame(rows)
