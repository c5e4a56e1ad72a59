"""Validate, filter and split a table of ratings (chapter: stakeholders).

Ratings have the columns ``user``, ``song`` and ``liked`` (0 or 1). Three more are used where present:
``popularity``, ``known`` (0 or 1: the user knew the song already) and ``timestamp``.
"""

from typing import Literal

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.errors import InputError, require_at_least, require_one_of
from musicrepro.feedback.ids import encode_ids

TEST_FRACTION = 0.2
VALIDATION_SEED = 1000
# Columns, unlike a DataFrame's metadata, survive merge and concat.
SPLIT_COLUMN = "split_by"  # "time" in the output of a split by time, and otherwise absent
TIMESTAMP_ERROR_COLUMN = "timestamp_error"  # why the reader could not parse the timestamps


def check_ratings(ratings: pd.DataFrame, columns: tuple[str, ...] = ("user", "song", "liked")) -> None:
    """Raise ``InputError`` unless ``ratings`` is a DataFrame with valid values in ``columns``."""
    if not isinstance(ratings, pd.DataFrame):
        raise InputError(f"Ratings must be a pandas DataFrame, not {type(ratings).__name__}.")
    for column in columns:
        if column not in ratings:
            raise InputError(f"The ratings have no column '{column}'; they have {list(ratings.columns)}.")
        values = ratings[column]
        is_invalid, expected = _find_invalid_values(values)
        if is_invalid.any():
            row, value = next(values[is_invalid.to_numpy(bool)].items())
            raise InputError(f"'{column}' must be {expected}, but row {row} has {value!r}.")


def _find_invalid_values(values: pd.Series) -> tuple[pd.Series, str]:
    """Return a mask of the column's invalid values, and a description of the valid ones."""
    match values.name:
        case "liked" | "known":
            return ~(values.eq(0) | values.eq(1)).fillna(False), "0 or 1"
        case "popularity":
            return ~np.isfinite(pd.to_numeric(values, errors="coerce").astype(float)), "a number"
        case "timestamp":
            # Text would sort "10/1/19" before "9/1/19".
            return values.isna() | (values.dtype.kind not in "Miuf"), "a datetime or a number"
        case _:
            return values.isna(), "an id"


def piki_filter(ratings: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows that the Piki authors' script keeps (chapter: stakeholders).

    Users need more than 20 ratings and a like rate strictly between 0 and 0.9, and songs a like
    rate strictly between 0 and 1. Of the remaining rows, songs need more than 20. The filter reads
    test labels, so use it for the reproduction only.
    """
    check_ratings(ratings)
    by_user = ratings.groupby("user", sort=False, observed=True)["liked"]
    by_song = ratings.groupby("song", sort=False, observed=True)["liked"]
    filtered = ratings[
        (by_user.transform("size") > 20)
        & by_user.transform("mean").between(0, 0.9, inclusive="neither")
        & by_song.transform("mean").between(0, 1, inclusive="neither")
    ]
    return filtered[filtered.groupby("song", sort=False, observed=True)["liked"].transform("size") > 20]


def split_ratings(
    ratings: pd.DataFrame, random_state: int | None = 0, by: str = "random"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split 80/20 within each user (chapter: stakeholders).

    Args:
        ratings: A table with ``user``, ``song`` and ``liked``.
        random_state: Seed of a random split, and of the order of equal timestamps.
        by: ``"random"`` tests a fifth of each user's songs, with all of that user's ratings of them:
            at least one song, but never the user's only one. ``"time"`` tests the fifth that the
            user met last, by ``timestamp``; a training song's repeats from after the cutoff are on
            neither side. ``"row"`` is the Piki authors' split, which lets one rating of a song be
            tested after another was trained on.

    Returns:
        Training and test rows. Both have a ``popularity`` column: the given one, else the fraction of a
        song's training raters who knew it (``known``), else its number of training ratings. A split by
        time also adds the column ``split_by``, from which `Selected` knows to validate by time.
    """
    train_mask, test_mask = compute_split_masks(ratings, random_state, by)
    return apply_split_masks(ratings, train_mask, test_mask, by)


def compute_split_masks(ratings: pd.DataFrame, random_state: int | None, by: str) -> tuple[Mask, Mask]:
    """Return the training mask and the test mask of `split_ratings`."""
    check_ratings(ratings)
    require_one_of(("random", "time", "row"), by=by)
    if random_state is not None:
        require_at_least(0, integer=True, random_state=random_state)
    user_codes, _ = encode_ids(ratings["user"])
    song_codes, songs = encode_ids(ratings["song"])
    # The rows of one unit are never divided between training and test.
    units = np.arange(len(ratings)) if by == "row" else pd.factorize(user_codes * len(songs) + song_codes)[0]
    unit_users = np.empty(units.max(initial=-1) + 1, int)
    unit_users[units] = user_codes
    unit_counts = np.bincount(unit_users)
    test_sizes = np.clip(np.rint(TEST_FRACTION * unit_counts), 1, unit_counts - 1)[unit_users]
    order = np.random.default_rng(random_state).permutation(len(unit_users))
    if by == "time":
        times = pd.Series(_rank_timestamps(ratings))
        first_times = times.groupby(units).min().to_numpy()
        order = order[np.argsort(-first_times[order], kind="stable")]  # ties keep their random order
    ranks = np.empty_like(unit_users)
    ranks[order] = pd.Series(order).groupby(unit_users[order]).cumcount()
    test_mask = (ranks < test_sizes)[units]
    if by != "time":
        return ~test_mask, test_mask
    cutoffs = times.where(test_mask, np.inf).groupby(user_codes).transform("min")
    return ~test_mask & (times <= cutoffs).to_numpy(), test_mask


def _rank_timestamps(ratings: pd.DataFrame) -> Indices:
    """Return the dense rank of each row's ``timestamp``."""
    if "timestamp" not in ratings:
        if TIMESTAMP_ERROR_COLUMN in ratings and len(ratings):
            raise InputError(ratings[TIMESTAMP_ERROR_COLUMN].iloc[0])
        raise InputError(
            "A split by time needs a 'timestamp' column, and these ratings have none. "
            "Name it with --column timestamp=HEADER."
        )
    check_ratings(ratings, ("timestamp",))
    return pd.factorize(ratings["timestamp"], sort=True)[0]


def apply_split_masks(
    ratings: pd.DataFrame, train_mask: Mask, test_mask: Mask, by: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and test rows, with the columns that `split_ratings` adds."""
    ratings = ratings.drop(columns=SPLIT_COLUMN, errors="ignore")
    ratings["popularity"] = compute_popularity(ratings, train_mask)
    if by == "time":
        ratings[SPLIT_COLUMN] = pd.Series(by, ratings.index, dtype="category")
    return ratings[train_mask], ratings[test_mask]


def get_validation_strategy(outer_strategy: str | None) -> str:
    """Return ``by`` for the inner split: ``"time"`` if the outer split was, and never ``"row"``."""
    return "time" if outer_strategy == "time" else "random"


def get_popularity_source(ratings: pd.DataFrame) -> Literal["popularity", "known", "counts"]:
    """Return where popularity comes from, in order of preference.

    ``"popularity"`` is that column, ``"known"`` the fraction of a song's training raters who knew it,
    and ``"counts"`` its number of training ratings. The last two are 0 for a song with none.
    """
    if "popularity" in ratings:
        return "popularity"
    return "known" if "known" in ratings else "counts"


def compute_popularity(ratings: pd.DataFrame, train_mask: Mask | None = None) -> Floats:
    """Return each row's popularity, using only the rows in ``train_mask`` (default: all) to derive it."""
    source = get_popularity_source(ratings)
    check_ratings(ratings, ("song",) if source == "counts" else (source,))
    if source == "popularity":
        return ratings["popularity"].to_numpy(float)
    song_codes, songs = encode_ids(ratings["song"])
    train_rows = slice(None) if train_mask is None else train_mask
    rating_counts = np.bincount(song_codes[train_rows], minlength=len(songs)).astype(float)
    if source == "counts":
        return rating_counts[song_codes]
    known = ratings["known"].to_numpy(float)
    known_counts = np.bincount(song_codes[train_rows], known[train_rows], len(songs))
    return (known_counts / np.maximum(rating_counts, 1))[song_codes]
