"""Music similarity from relative judgements: votes, constraints, folds, learners and experiments."""

from musicrepro.audio.reading import read_audio
from musicrepro.similarity.constraints import Constraints, constraints_from_votes
from musicrepro.similarity.distance import Distance, learn_distance, load_distance
from musicrepro.similarity.evaluation import Projection, Result, evaluate, fit_on_everything, learning_curves
from musicrepro.similarity.folds import AnchorFolds, ComponentFolds, DisjointItemFolds, RandomFolds
from musicrepro.similarity.graph import break_cycles
from musicrepro.similarity.learners import DMLR, MLR, RDNN, Cosine, DiagonalSVM, Euclidean, VoteMetric
from musicrepro.similarity.listener_groups import compare_listener_groups
from musicrepro.similarity.listeners import compute_listener_agreement, drop_failing_listeners
from musicrepro.similarity.methods import (
    BASELINE,
    BEST_UNTRAINED,
    NEIGHBOR_BASELINE,
    NESTED_METHODS,
    PAPER_METHODS,
    UNTRAINED,
    VOTE_METHOD,
    Method,
    make_paper_methods,
)
from musicrepro.similarity.neighbors import nearest_items
from musicrepro.similarity.noise_ceiling import estimate_noise_ceiling
from musicrepro.similarity.planning import design_trials, estimate_detectable_gain
from musicrepro.similarity.reading import read_features, read_pair_ratings, read_votes
from musicrepro.similarity.study import Study
from musicrepro.similarity.votes import Votes

__all__ = [
    "BASELINE",
    "BEST_UNTRAINED",
    "DMLR",
    "MLR",
    "NEIGHBOR_BASELINE",
    "NESTED_METHODS",
    "PAPER_METHODS",
    "RDNN",
    "UNTRAINED",
    "VOTE_METHOD",
    "AnchorFolds",
    "ComponentFolds",
    "Constraints",
    "Cosine",
    "DiagonalSVM",
    "DisjointItemFolds",
    "Distance",
    "Euclidean",
    "Method",
    "Projection",
    "RandomFolds",
    "Result",
    "Study",
    "VoteMetric",
    "Votes",
    "break_cycles",
    "compare_listener_groups",
    "compute_listener_agreement",
    "constraints_from_votes",
    "design_trials",
    "drop_failing_listeners",
    "estimate_detectable_gain",
    "estimate_noise_ceiling",
    "evaluate",
    "fit_on_everything",
    "learn_distance",
    "learning_curves",
    "load_distance",
    "make_paper_methods",
    "nearest_items",
    "read_audio",
    "read_features",
    "read_pair_ratings",
    "read_votes",
]
