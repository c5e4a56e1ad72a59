"""Read your own votes, pair ratings and features (manual: file formats)."""

from musicrepro.similarity.reading.features import FEATURE_COLUMNS, read_features
from musicrepro.similarity.reading.pairs import PAIR_COLUMNS, read_pair_ratings
from musicrepro.similarity.reading.votes import VOTE_COLUMNS, read_votes

__all__ = [
    "FEATURE_COLUMNS",
    "PAIR_COLUMNS",
    "VOTE_COLUMNS",
    "read_features",
    "read_pair_ratings",
    "read_votes",
]
