"""Learners of a distance from (anchor, nearer, farther) triplets (chapter: learner_comparison)."""

from musicrepro.similarity.learners.cosine import Cosine
from musicrepro.similarity.learners.dmlr import DMLR
from musicrepro.similarity.learners.euclidean import Euclidean
from musicrepro.similarity.learners.mlr import MLR
from musicrepro.similarity.learners.rdnn import RDNN
from musicrepro.similarity.learners.svm import DiagonalSVM
from musicrepro.similarity.learners.vote_metric import VoteMetric

__all__ = ["DMLR", "MLR", "RDNN", "Cosine", "DiagonalSVM", "Euclidean", "VoteMetric"]
