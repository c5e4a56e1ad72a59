import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from musicrepro.errors import InputError
from musicrepro.feedback import (
    GLOBAL_HALF,
    PER_USER_HALF,
    WRMF,
    RandomScores,
    Selected,
    SongLikeRate,
    Study,
    UserLikeRate,
    bootstrap,
    evaluate,
    held_out_predictions,
    measure,
    score_models,
    split_ratings,
)
from musicrepro.feedback.evaluation import precompute_predictions, run_models
from musicrepro.report.feedback_tables import describe_effects, paired_table, tabulate_groups
from musicrepro.statistics import estimate_mean


class SongMeanModel:
    """A user's model, written without the package."""

    def fit(self, train):
        self.rates = train.groupby("song")["liked"].mean()
        self.train_rows = set(train.index)

    def predict(self, pairs):
        assert list(pairs) == ["user", "song", "popularity"]
        assert self.train_rows.isdisjoint(pairs.index)
        return pairs["song"].map(self.rates).fillna(0.5)


def make_full_ratings(user_count, song_count):
    users, songs = np.divmod(np.arange(user_count * song_count), song_count)
    return pd.DataFrame({"user": users, "song": songs})


def test_evaluate_matches_explicit_loop(synthetic_ratings):
    results = evaluate(Study.of(synthetic_ratings, 3), {"wrmf": WRMF()})
    for seed in range(3):
        train, test = split_ratings(synthetic_ratings, seed)
        expected = 100 * measure(test, WRMF().fit(train).predict(test))
        np.testing.assert_allclose(results.loc[seed, "wrmf"], expected)


def test_score_models_matches_evaluate(synthetic_ratings):
    study = Study.of(synthetic_ratings, 3)
    scores = score_models(study, {"wrmf": WRMF()}, PER_USER_HALF).loc["wrmf"]
    expected = evaluate(study, {"wrmf": WRMF()}, PER_USER_HALF)["wrmf"].mean()
    np.testing.assert_allclose([entry.value for entry in scores], expected)


@pytest.mark.parametrize("precompute", [False, True])
def test_user_model_gets_same_rows_and_no_labels(synthetic_ratings, precompute):
    study = Study.of(synthetic_ratings, 2)
    model = SongMeanModel()
    models = precompute_predictions(study, {"user": model}) if precompute else {"user": model}
    results = evaluate(study, models | {"builtin": SongLikeRate()})
    pd.testing.assert_frame_equal(results["user"], results["builtin"])
    assert not hasattr(model, "rates")


def test_exports_keep_input_row_labels(synthetic_ratings):
    ratings = synthetic_ratings.iloc[::2]
    study = Study.of(ratings, 2)
    exported = held_out_predictions(study, {"rate": SongLikeRate()}).query("split == 1")
    assert exported["row"].tolist() == study.assignments().query("test_in_split_1 == 1")["row"].tolist()
    assert exported["song"].tolist() == ratings["song"][exported["row"]].tolist()
    song_rates = ratings.drop(exported["row"]).groupby("song")["liked"].mean()
    np.testing.assert_allclose(exported["rate"], song_rates[exported["song"].tolist()])


def test_in_place_edit_of_ratings_changes_results(synthetic_ratings):
    study = Study.of(synthetic_ratings, 2)
    models = {"rate": SongLikeRate(), "random": RandomScores()}
    before = evaluate(study, models)
    table_before = paired_table(study, before, "rate", "random")
    evaluate(study.validation, models)
    study.ratings.loc[:, "liked"] = 1 - study.ratings["liked"]
    flipped = Study.of(synthetic_ratings.assign(liked=1 - synthetic_ratings["liked"]), 2)
    pd.testing.assert_frame_equal(evaluate(study, models), evaluate(flipped, models))
    pd.testing.assert_frame_equal(evaluate(study.validation, models), evaluate(flipped.validation, models))
    assert paired_table(study, before, "rate", "random").equals(table_before)


@pytest.mark.parametrize("splits", [1, 5])
@pytest.mark.parametrize("unit", ["user", "song"])
def test_interval_counts_users_and_songs_not_rows(splits, unit):
    # The label depends on one unit alone, so 10,000 rows are 100 observations.
    ratings = make_full_ratings(100, 100)
    study = Study.of(ratings.assign(liked=ratings[unit] % 2), splits)
    models = {"any": SongLikeRate()}
    estimate = estimate_mean(score_models(study, models).loc["any", "like_rate"])
    expected_width = np.ptp(stats.binom.interval(0.95, 100, 0.5))
    assert 0.95 < (estimate.high - estimate.low) / expected_width < 1.15
    draws = bootstrap(study, evaluate(study, models))["any", "like_rate"]
    assert draws[0] == pytest.approx(estimate.value)
    assert draws[1:].quantile([0.025, 0.975]).tolist() == pytest.approx(estimate.parts[1:], abs=1.2)


def test_bootstrap_pairs_rows_between_calls_and_accepts_subsets(synthetic_ratings):
    study = Study.of(synthetic_ratings, 3)
    models = {"wrmf": WRMF(), "rate": SongLikeRate()}
    results = evaluate(study, models)
    draws = bootstrap(study, results)
    subset = evaluate(study, {"rate": models["rate"]})[[("rate", "auc"), ("rate", "consumers")]]
    pd.testing.assert_frame_equal(bootstrap(study, subset), draws[subset.columns])
    gain = paired_table(study, results, "wrmf", "rate").iloc[0, 0]
    standard_error = abs(gain.value) / stats.norm.isf(gain.p_value / 3 / 2)
    differences = draws["wrmf", "consumers"] - draws["rate", "consumers"]
    assert 0.5 < differences.std() / standard_error < 1.6


@pytest.mark.parametrize("splits", [1, 3])
def test_paired_table_accepts_joined_renamed_and_pickled_results(synthetic_ratings, splits):
    study = Study.of(synthetic_ratings, splits)
    models = {"wrmf": WRMF(), "rate": SongLikeRate()}
    results = evaluate(study, models)
    expected = paired_table(study, results, "wrmf", "rate")
    first, second = (evaluate(study, {name: model}) for name, model in models.items())
    for table in (
        pd.concat([first, second], axis=1),
        first.join(second),
        pickle.loads(pickle.dumps(results)),
    ):
        assert paired_table(study, table, "wrmf", "rate").equals(expected)
    swapped = results.rename(columns={"wrmf": "rate", "rate": "wrmf"})
    assert paired_table(study, swapped, "rate", "wrmf").equals(expected)
    means = results.head(splits).mean()
    gain, lift = expected.loc["Listeners"].iloc[:2]
    assert gain.value == pytest.approx(means["wrmf", "consumers"] - means["rate", "consumers"])
    assert lift.value == pytest.approx(100 * gain.value / means["rate", "consumers"])
    assert list(expected) == ["Gain (points)", "Lift (%)", "p, corrected", "p, Wilcoxon"][: 3 + (splits > 1)]


def test_paired_table_rejects_edited_results(synthetic_ratings):
    study = Study.of(synthetic_ratings, 3)
    results = evaluate(study, {"wrmf": WRMF(), "rate": SongLikeRate()})
    for edited in (results.head(2), results + 1, pd.DataFrame(results)):
        with pytest.raises(InputError, match="Call evaluate"):
            paired_table(study, edited, "wrmf", "rate")
    with pytest.raises(InputError, match="second must be one of 'wrmf', 'rate'"):
        paired_table(study, results, "wrmf", "rat")


@pytest.mark.parametrize("user_count", [2, 3])
def test_few_users_get_reason_instead_of_interval(user_count):
    ratings = make_full_ratings(user_count, 200)
    ratings["liked"] = np.random.default_rng(0).integers(2, size=len(ratings))
    study = Study.of(ratings.assign(timestamp=ratings["song"], popularity=ratings["song"] % 2), by="time")
    results = evaluate(study, {"first": RandomScores(0), "second": RandomScores(1)})
    table = paired_table(study, results, "first", "second")
    assert all(gain.low is None for gain in table["Gain (points)"])
    assert "too few listeners" in describe_effects(table["Gain (points)"])
    assert table["No interval"].eq("too few listeners").all()
    assert results[1:].isna().all(axis=None)


def test_group_table_matches_explicit_computation(synthetic_ratings):
    ratings = synthetic_ratings.assign(
        genre=synthetic_ratings["song"].str[-1].astype(int).mod(3).map(dict(enumerate("abc")))
    )
    study = Study.of(ratings, 1, group_by="genre")
    table = tabulate_groups(study, {"random": RandomScores(), "wrmf": WRMF()}, "genre")
    train, test = study.split(0)
    test["score"] = WRMF().fit(train).predict(test)
    for genre, rows in test.groupby("genre"):
        expected = 100 * rows.nlargest(len(rows) // 2, "score")["liked"].mean()
        row = table.loc[genre, "wrmf"]
        assert row["Precision (%)"].value == pytest.approx(expected, abs=0.3)
        assert row["Exposure (%)"] == pytest.approx(50)
        assert row["Ratings"] == ratings["genre"].eq(genre).sum()
        assert row["Gain (points)"].significant_sign == 1
    with pytest.raises(InputError, match="at most 100 groups"):
        tabulate_groups(study, {"wrmf": WRMF()}, "user")
    with pytest.raises(InputError, match="no column 'genre'"):
        tabulate_groups(Study.of(ratings, 1), {"wrmf": WRMF()}, "genre")


def test_decomposition_matches_shuffling_within_users(synthetic_ratings):
    study = Study.of(synthetic_ratings, 1)
    results = run_models(study, {"wrmf": WRMF(), "user": UserLikeRate()}, GLOBAL_HALF)
    train, test = study.split(0)
    recommended = GLOBAL_HALF.recommended(test, WRMF().fit(train).predict(test))
    precision = 100 * np.average(test["liked"], weights=recommended)
    shuffled = 100 * np.average(test.groupby("user")["liked"].transform("mean"), weights=recommended)
    between, within = results["wrmf"].decompose_precision()
    assert between.value == pytest.approx(shuffled - 100 * test["liked"].mean())
    assert within.value == pytest.approx(precision - shuffled)
    assert results["user"].decompose_precision()["within"].value == pytest.approx(0, abs=1e-9)


def test_repeated_random_labels_leak_only_in_row_split():
    rng = np.random.default_rng(0)
    ratings = make_full_ratings(40, 60).sample(1200, random_state=0).assign(liked=rng.integers(2, size=1200))
    doubled = pd.concat([ratings, ratings])
    auc = {
        by: evaluate(Study.of(doubled, by=by), {"m": WRMF()})["m", "auc"].mean() for by in ("random", "row")
    }
    assert auc["random"] == pytest.approx(50, abs=5)
    assert auc["row"] > 75
    selected = Selected(candidates={"m": WRMF()}).fit(split_ratings(doubled, by="row")[0])
    assert selected.validation_["m"] == pytest.approx(0.5, abs=0.1)


def test_memory_per_user_is_bounded():
    user_count = 20_000
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(user_count), 5)
    ratings = pd.DataFrame({"user": users, "song": rng.integers(500, size=len(users))})
    study = Study.of(ratings.assign(liked=rng.integers(2, size=len(users))), 1)
    tracemalloc.start()
    evaluate(study, {"rate": SongLikeRate()})
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2500 * user_count  # 1 GB for 400,000 users


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ratings: Study.of(ratings.drop_duplicates("user")), "No user has two"),
        (lambda ratings: Study.of(ratings.assign(liked=1)), "dislikes are needed"),
        (lambda ratings: Study.of(ratings.assign(liked=0)), ": likes are needed"),
        (lambda ratings: Study.of(ratings.assign(liked=ratings["user"] != "d")), "dislikes are needed"),
        (lambda ratings: Study.of(ratings, 0), "splits must be"),
        (lambda ratings: Study.of(ratings, group_by="genre"), "no column 'genre'"),
        (lambda ratings: Study.of(ratings, by="Time"), "by must be one of"),
        (lambda ratings: Study.of(ratings, by="time"), "needs a 'timestamp' column"),
        (lambda ratings: Study.of(ratings.assign(timestamp_error="row 3 is bad"), by="time"), "row 3 is bad"),
        (lambda ratings: Study.of(ratings.assign(timestamp="9/1/19"), by="time"), "datetime or a number"),
        (lambda ratings: Study.of(ratings.assign(timestamp=pd.NaT), by="time"), "row 0 has NaT"),
        (lambda ratings: Study.of(ratings.assign(timestamp=1), by="time"), "at different times"),
        (lambda ratings: split_ratings(ratings, "time"), "random_state must be"),
        (lambda ratings: evaluate(ratings, {"m": WRMF()}), "Study.of"),
        (lambda ratings: evaluate(Study.of(ratings), {"class": WRMF}), "object with fit and predict"),
        (lambda ratings: evaluate(Study.of(ratings), {}), "no models"),
        (lambda ratings: evaluate(Study.of(ratings), WRMF()), "dictionary"),
        (lambda ratings: evaluate(Study.of(ratings), {"m": [WRMF()]}), "each of the 5 splits"),
        (lambda ratings: evaluate(Study.of(ratings), {"m": WRMF()}, "per user"), "must be a Rule"),
        (lambda ratings: score_models(Study.of(ratings), {"m": WRMF()}, measures=["ndcg"]), "measure must"),
    ],
)
def test_invalid_input_raises_named_error(small_ratings, call, message):
    with pytest.raises(InputError, match=message):
        call(small_ratings)
