import numpy as np
import pytest

from musicrepro.feedback import GLOBAL_HALF, PAPER_RULE, PER_GROUP_HALF, PER_USER_HALF, Study
from musicrepro.feedback.metrics import measure
from musicrepro.feedback.null_study import RatingScenario
from musicrepro.feedback.result import Result
from musicrepro.statistics import estimate_mean


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        (PAPER_RULE, "consumers"),
        (GLOBAL_HALF, "lesser_known"),
        (GLOBAL_HALF, "lesser_known_exposure"),
        (PER_USER_HALF, "consumers"),
        (PER_GROUP_HALF, "well_known"),
    ],
)
def test_song_residuals_predict_effect_of_omitting_song(rule, name):
    rng = np.random.default_rng(0)
    scenario = RatingScenario(song_count=60, user_count=300, rating_count=50)
    pairs = scenario.sample_pairs(rng)
    liked, (predictions, _) = scenario.sample_ratings(pairs, rng)
    # Three quarters of the songs are well known, so that omitting one cannot move the median popularity.
    ratings = pairs.assign(liked=liked, popularity=np.minimum(pairs.song % 4, 1))
    study = Study.of(ratings, splits=1)
    is_test = study.held_out[0]
    scores = Result(study, [predictions[is_test]], [rule]).compute_scores([name])[name]
    effects = []
    for song in range(60):
        is_kept = is_test & (pairs.song != song)
        effects.append(scores.value - 100 * measure(ratings[is_kept], predictions[is_kept], rule)[name])
    errors = np.bincount(pairs.song[is_test], scores.residuals) - effects
    assert np.std(errors) < 0.45 * np.std(effects)


def test_fixed_exposure_has_no_interval():
    rng = np.random.default_rng(0)
    pairs = RatingScenario(100, 30, 20).sample_pairs(rng)
    study = Study.of(pairs.assign(liked=rng.integers(2, size=600), popularity=pairs.song), splits=1)
    result = Result(study, [rng.random(study.held_out.sum())], [PER_GROUP_HALF])
    assert (
        estimate_mean(result.compute_scores(["well_known_exposure"]).item()).reason
        == "the scores do not vary"
    )
