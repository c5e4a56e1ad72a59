from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from musicrepro.feedback import (
    PER_GROUP_HALF,
    WRMF,
    SampledWRMF,
    Selected,
    Study,
    evaluate,
    measure,
    split_ratings,
    tuning,
)
from musicrepro.feedback.model_selection import select_best_candidate, split_for_validation
from musicrepro.feedback.tuning import tune_models

MODELS = {"model": SampledWRMF(learning_rate=0.01)}
GRID = {"factors": [1, 2], "regularization": [0, 3], "steps": [1, 300]}


@pytest.fixture
def tune_on_surface(small_ratings, monkeypatch, tmp_path):
    """Run the search on a known function of the parameters, in place of fits."""

    def tune(get_score, grid, quick=False):
        def evaluate_stages(validation, split_index, model, penalties, steps):
            rows = [(model.factors, float(penalty), count) for penalty in penalties for count in steps]
            trials = pd.DataFrame(rows, columns=tuning.PARAMETERS)
            return trials.assign(auc=[get_score(*row) for row in rows])

        monkeypatch.setattr(tuning, "_evaluate_stages", evaluate_stages)
        monkeypatch.setenv("MUSICREPRO_CACHE", str(tmp_path))
        return tune_models(Study.of(small_ratings, 1), MODELS, grid, "auc", quick)

    return tune


def test_trials_match_separate_fits_on_validation_rows(synthetic_ratings):
    study = Study.of(synthetic_ratings, 2)
    result = tune_models(study, MODELS, GRID, "auc")
    for row in result.trials.iloc[::5].itertuples():
        train, test = study.validation.split(row.split)
        model = replace(
            MODELS["model"], factors=row.factors, regularization=row.regularization, steps=row.steps
        )
        expected = 100 * measure(test, model.fit(train).predict(test), PER_GROUP_HALF)
        assert (row.consumers, row.auc) == pytest.approx((expected["consumers"], expected["auc"]))
    # The data has two factors, and neither one step nor a huge penalty learns them.
    for model in result.models["model"]:
        assert (model.factors, model.regularization) == (2, 0)
        assert model.steps >= 300


def test_tuning_ignores_test_labels(synthetic_ratings):
    study = Study.of(synthetic_ratings, 1)
    flipped = Study.of(synthetic_ratings.assign(liked=synthetic_ratings["liked"] ^ study.held_out[0]), 1)
    first, second = (tune_models(data, MODELS, GRID, "consumers").trials for data in (study, flipped))
    pd.testing.assert_frame_equal(first, second)


def test_grid_extends_until_optimum_is_inside(tune_on_surface):
    def get_score(factors, penalty, steps):
        return -abs(np.log(factors / 6)) - abs(np.log(penalty / 0.05)) - abs(np.log(steps / 900))

    result = tune_on_surface(get_score, {"factors": [1, 2], "regularization": [0.1, 1], "steps": [100, 300]})
    (model,) = result.models["model"]
    assert (model.factors, model.regularization, model.steps) == (6, 0.05, 900)
    assert result.selections["edge"].tolist() == [""]
    assert result.trials["steps"].max() == 2700


@pytest.mark.parametrize(("quick", "expected_steps"), [(False, 2700), (True, 300)])
def test_unresolved_edge_is_reported(tune_on_surface, quick, expected_steps):
    grid = GRID | {"steps": [1, 30, 300]}
    result = tune_on_surface(lambda factors, penalty, steps: steps, grid, quick)
    assert result.selections[["steps", "edge"]].to_numpy().tolist() == [[expected_steps, "steps"]]


def test_flat_edge_and_lower_bounds_are_not_extended(tune_on_surface):
    result = tune_on_surface(lambda factors, penalty, steps: steps / 3000 - factors - penalty, GRID)
    assert len(result.trials) == 8
    assert result.selections[["steps", "edge"]].to_numpy().tolist() == [[300, ""]]


def test_selection_skips_nan_and_prefers_first_of_ties():
    assert select_best_candidate(pd.Series({"a": np.nan, "b": -1.0, "c": -1 + 1e-12})) == "b"
    assert select_best_candidate(pd.Series({"a": np.nan, "b": np.nan})) == "a"


@pytest.mark.parametrize("by", ["random", "time"])
def test_selected_uses_validation_rows_of_study(synthetic_ratings, by):
    ratings = synthetic_ratings.drop(columns="popularity").assign(timestamp=synthetic_ratings.index)
    study = Study.of(ratings, 1, by)
    expected = evaluate(study.validation, {"m": WRMF()}).loc[0, ("m", "auc")]
    selected = Selected(candidates={"m": WRMF()}).fit(study.split(0)[0])
    assert 100 * selected.validation_["m"] == pytest.approx(expected)


def test_validation_stays_by_time_after_merge(synthetic_ratings):
    train, _ = split_ratings(synthetic_ratings.assign(timestamp=synthetic_ratings.index), by="time")
    merged = train.merge(pd.DataFrame({"song": train["song"].unique(), "genre": "rock"}))
    inner, validation = split_for_validation(merged)
    assert (inner.groupby("user")["timestamp"].max() < validation.groupby("user")["timestamp"].min()).all()
