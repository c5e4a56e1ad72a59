"""Summary statistics of a table of ratings (chapter: stakeholders)."""

import numpy as np
import pandas as pd

from musicrepro.feedback.ratings import get_popularity_source

POPULARITY_NOTES = {
    "popularity": "Popularity is given with these ratings.",
    "known": "Here popularity describes a song, not its artist: the fraction of its training raters who knew it.",
    "counts": "These ratings give no popularity, so a song's number of training ratings stands in.",
}


def describe_popularity(ratings: pd.DataFrame) -> str:
    """Return a sentence on where the popularity of these ratings comes from."""
    return POPULARITY_NOTES[get_popularity_source(ratings)]


def summarize_ratings(ratings: pd.DataFrame) -> dict[str, float]:
    """Return the statistics that the paper reports, for those columns that ``ratings`` has."""
    summary = {
        "ratings": len(ratings),
        "users": ratings["user"].nunique(),
        "songs": ratings["song"].nunique(),
        "repeats": int(ratings.duplicated(["user", "song"]).sum()),
        "likes (%)": 100 * ratings["liked"].mean(),
    }
    if "personalized" in ratings:
        summary["personalised (%)"] = 100 * (ratings["personalized"] > 0).mean()
    if "popularity" in ratings:
        summary["mean popularity"] = ratings["popularity"].mean()
    return summary


def summarize_collection(ratings: pd.DataFrame) -> dict[str, float]:
    """Return how uneven the numbers of ratings are, and how much a user's likes alone reveal."""
    by_user = ratings.groupby("user", observed=True)["liked"]
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant column has no correlation
        correlation = by_user.sum().corr(by_user.mean(), min_periods=2)
    return {
        "Gini, listeners": compute_gini(by_user.size()),
        "Gini, songs": compute_gini(ratings.groupby("song", observed=True).size()),
        "Like count against like rate": correlation,
    }


def compute_gini(counts: pd.Series) -> float:
    """Return the Gini coefficient of ``counts``: 0 if all are equal, and near 1 if one has the total."""
    ranks = counts.rank()
    return float(((2 * ranks - len(counts) - 1) * counts).sum() / (len(counts) * counts.sum()))
