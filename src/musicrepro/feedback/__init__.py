"""Recommending from likes and dislikes: ratings, splits, recommenders and stakeholder precision."""

from musicrepro.feedback.evaluation import (
    bootstrap,
    evaluate,
    held_out_predictions,
    paper_models,
    score_models,
)
from musicrepro.feedback.metrics import (
    GLOBAL_HALF,
    PAPER_RULE,
    PER_GROUP_HALF,
    PER_USER_HALF,
    ArtistBonus,
    Rule,
    measure,
    stakeholder_precision,
)
from musicrepro.feedback.ranking import compute_ranking_metrics
from musicrepro.feedback.ratings import piki_filter, split_ratings
from musicrepro.feedback.reading import read_ratings
from musicrepro.feedback.recommenders.base import Recommender
from musicrepro.feedback.recommenders.baselines import (
    AntiPopularity,
    ArtistGroup,
    Popularity,
    RandomScores,
    SongLikeRate,
    UserLikeRate,
)
from musicrepro.feedback.recommenders.bayesian import BayesianFactors
from musicrepro.feedback.recommenders.sampled import SampledWRMF
from musicrepro.feedback.recommenders.selection import Selected
from musicrepro.feedback.recommenders.wrmf import WRMF
from musicrepro.feedback.study import Study

__all__ = [
    "GLOBAL_HALF",
    "PAPER_RULE",
    "PER_GROUP_HALF",
    "PER_USER_HALF",
    "WRMF",
    "AntiPopularity",
    "ArtistBonus",
    "ArtistGroup",
    "BayesianFactors",
    "Popularity",
    "RandomScores",
    "Recommender",
    "Rule",
    "SampledWRMF",
    "Selected",
    "SongLikeRate",
    "Study",
    "UserLikeRate",
    "bootstrap",
    "compute_ranking_metrics",
    "evaluate",
    "held_out_predictions",
    "measure",
    "paper_models",
    "piki_filter",
    "read_ratings",
    "score_models",
    "split_ratings",
    "stakeholder_precision",
]
