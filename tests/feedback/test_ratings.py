import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.datasets import cm100k
from musicrepro.feedback import WRMF, Study, description, evaluate, piki_filter, split_ratings
from musicrepro.feedback.ratings import apply_split_masks


def test_filter_matches_cm100k_counts(downloaded):
    kept = piki_filter(cm100k.read(downloaded("cm100k/data.txt").parents[1]))
    assert (len(kept), kept["user"].nunique()) == (102_604, 1_044)


def test_filter_boundaries():
    core = [(f"u{user}", f"s{song}", (user + song) % 2) for user in range(21) for song in range(21)]
    users = [("twenty", f"s{song}", song % 2) for song in range(20)]
    users += [("never", f"s{song}", 0) for song in range(21)]
    users += [("nine in ten", f"s{song % 21}", int(song < 27)) for song in range(30)]
    songs = [(f"u{user}", song, liked) for user in range(21) for song, liked in [("loved", 1), ("hated", 0)]]
    # The first has 21 ratings only until a user goes; the second's only dislike is by a user who goes.
    songs += [(f"u{user}", "thin", user % 2) for user in range(20)] + [("never", "thin", 0)]
    retained = [(f"u{user}", "mixed at first", 1) for user in range(21)]
    rows = core + retained + users + songs + [("never", "mixed at first", 0)]
    kept = piki_filter(pd.DataFrame(rows, columns=["user", "song", "liked"]))
    assert list(kept.itertuples(index=False, name=None)) == core + retained


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8), st.integers(0, 99))
def test_split_holds_out_fifth_of_each_user(counts, seed):
    ratings = pd.DataFrame({"user": np.repeat(range(len(counts)), counts), "liked": 1})
    ratings["song"] = ratings.index
    train, test = split_ratings(ratings.sample(frac=1, random_state=0), seed)
    assert sorted([*train.index, *test.index]) == list(ratings.index)
    expected = [0 if count == 1 else max(1, round(count / 5)) for count in counts]
    assert np.bincount(test["user"], minlength=len(counts)).tolist() == expected


def get_pairs(rows):
    return set(zip(rows["user"], rows["song"], strict=True))


def test_random_split_equals_row_split_without_repeats(synthetic_ratings):
    test = split_ratings(synthetic_ratings, 3)[1]
    assert test.equals(split_ratings(synthetic_ratings, 3, by="row")[1])
    assert test.index[:6].tolist() == [0, 6, 17, 18, 20, 21]  # published results rest on these


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 7), st.integers(0, 9)), min_size=1, max_size=50),
    st.sampled_from(["random", "time"]),
)
def test_split_leaks_no_pair_or_later_row(rows, by):
    ratings = pd.DataFrame(rows, columns=["user", "song", "timestamp"]).assign(liked=1)
    train, test = split_ratings(ratings, by=by)
    assert get_pairs(train).isdisjoint(get_pairs(test)) and get_pairs(train) | get_pairs(test) == get_pairs(
        ratings
    )
    assert set(train["user"]) == set(ratings["user"])
    cutoffs = ratings["user"].map(test.groupby("user")["timestamp"].min())
    unused_rows = ratings.index.difference(train.index).difference(test.index)
    if by == "time":
        assert not (train["timestamp"] > cutoffs[train.index]).any()
        assert (ratings["timestamp"] > cutoffs)[unused_rows].all()
    else:
        assert unused_rows.empty


def test_equivalent_ids_stay_on_one_side():
    ratings = pd.DataFrame({"user": 0, "song": [*range(20), *map(str, range(20))], "liked": 1})
    assert split_ratings(ratings)[1]["song"].astype(str).value_counts().tolist() == [2] * 4


def test_time_split_and_validation_hold_out_latest_rows():
    days = np.random.default_rng(0).permutation(50)
    ratings = pd.DataFrame({"user": days % 2, "song": days, "liked": days % 3 == 0})
    ratings["timestamp"] = pd.to_datetime(days, unit="D", utc=True)
    study = Study.of(ratings, 5, by="time")
    test = split_ratings(ratings, by="time")[1]
    assert study.splits == 1 and study.split(0)[1].equals(test)
    assert sorted(test["song"]) == list(range(40, 50))
    assert [sorted(side["song"]) for side in study.validation.split(0)] == [[*range(32)], [*range(32, 40)]]


def test_equal_timestamps_are_ordered_by_seed():
    ratings = pd.DataFrame(
        {"user": 0, "song": range(50), "liked": 1, "timestamp": [1] * 5 + [2] * 41 + [3] * 4}
    )
    splits = [split_ratings(ratings, seed, by="time") for seed in (0, 0, 1)]
    for train, test in splits:
        assert test["timestamp"].tolist() == [2] * 6 + [3] * 4
        assert len(train) == 40
    first, repeated, other = (test["song"].tolist() for _, test in splits)
    assert first == repeated != other


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
@pytest.mark.parametrize("convert_times", [pd.Index, pd.to_datetime])
def test_time_split_accepts_extension_dtypes(small_ratings, backend, convert_times):
    ratings = small_ratings.assign(timestamp=convert_times(np.arange(10)))
    study = Study.of(ratings.convert_dtypes(dtype_backend=backend), by="time")
    assert study.split(0)[1].index.tolist() == [2, 3, 6, 8]
    assert evaluate(study, {"m": WRMF()}).loc[0, ("m", "like_rate")] == 50


def test_derived_popularity_reads_training_rows_only():
    ratings = pd.DataFrame({"user": range(5), "song": list("xxxxy"), "liked": 1, "known": [1, 0, 0, 1, 1]})
    test_mask = np.array([False, False, False, True, True])

    def get_test_popularity(table):
        return apply_split_masks(table, ~test_mask, test_mask, "random")[1]["popularity"].tolist()

    assert get_test_popularity(ratings) == [1 / 3, 0]
    assert get_test_popularity(ratings.drop(columns="known")) == [3, 0]
    assert get_test_popularity(ratings.assign(popularity=7)) == [7, 7]


def test_summary_matches_manual_counts(small_ratings):
    ratings = small_ratings.assign(personalized=[2, 1, 1, 1, 0, 0, 0, 0, 0, 0])
    assert description.summarize_ratings(ratings) == {
        "ratings": 10,
        "users": 4,
        "songs": 4,
        "repeats": 1,
        "likes (%)": 50,
        "personalised (%)": 40,
        "mean popularity": 5.4,
    }


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12))
def test_gini_matches_mean_absolute_difference(counts):
    expected = np.abs(np.subtract.outer(counts, counts)).mean() / (2 * np.mean(counts))
    assert description.compute_gini(pd.Series(counts)) == pytest.approx(expected)
