"""The cases that analyze a whole study. As in `cases`, each function returns the call to measure."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.inputs import write_listening_study, write_ratings
from musicrepro import feedback, similarity
from musicrepro.datasets.editions import EDITIONS


def prepare_vote_analysis(size: int, function: str) -> Callable[[], object]:
    write_listening_study(Path(), size)
    answer_codes = {"0": "left", "1": "right"}
    votes = similarity.read_votes("votes.csv", answer_codes=answer_codes)
    features = similarity.read_features("large.npz")
    return {
        "read_votes": lambda: similarity.read_votes("votes.csv", answer_codes=answer_codes),
        "read_pair_ratings": lambda: similarity.read_pair_ratings("pairs.csv"),
        "compute_listener_agreement": lambda: similarity.compute_listener_agreement(votes),
        "compare_listener_groups": lambda: similarity.compare_listener_groups(votes),
        "estimate_noise_ceiling": lambda: similarity.estimate_noise_ceiling(votes),
        "design_trials": lambda: similarity.design_trials(features.index, size // 60 + 1, 60),
        "estimate_detectable_gain": lambda: similarity.estimate_detectable_gain(
            len(features), size // 60 + 1, 60
        ),
        "Study.splits": lambda: similarity.Study.of(votes, features).splits(),
        "learn_distance": lambda: similarity.learn_distance(votes, features),
    }[function]


def prepare_rating_analysis(size: int, function: str) -> Callable[[], object]:
    write_ratings(Path(), size)
    ratings = feedback.read_ratings("ratings.csv")
    train, test = feedback.split_ratings(ratings)
    model = feedback.WRMF(missing_weight=1, iterations=1).fit(train)
    baselines = {"Song's like rate": feedback.SongLikeRate()}
    return {
        "evaluate, PER_GROUP_HALF": lambda: feedback.evaluate(
            feedback.Study.of(ratings), baselines, feedback.PER_GROUP_HALF
        ),
        "compute_ranking_metrics": lambda: feedback.compute_ranking_metrics(model, train, test),
        "Selected, by nDCG": lambda: feedback.Selected(metric="ndcg").fit(train),
    }[function]


def prepare_experiments(size: int) -> Callable[[], object]:
    """The learners of ``listening`` on folds that every version has, so that a ratio compares equal work.

    ``size`` is ignored.
    """
    study = replace(EDITIONS["listening"].study(), folds=similarity.AnchorFolds(10))
    methods = [*similarity.NESTED_METHODS.values(), *similarity.UNTRAINED.values(), similarity.VOTE_METHOD]
    similarity.MLR().fit(study.X[similarity.break_cycles(study.constraints).triplets[:200]])  # Compiles.

    def run_experiments() -> None:
        similarity.learning_curves(study, similarity.PAPER_METHODS)
        for method in methods:
            similarity.evaluate(study, method)

    return run_experiments
