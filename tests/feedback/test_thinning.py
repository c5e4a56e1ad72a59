import pytest

from musicrepro.errors import InputError
from musicrepro.feedback import Study
from musicrepro.feedback.description import summarize_collection
from musicrepro.feedback.thinning import thin_study


def get_kept_mask(study):
    return study.trained[0] | study.held_out[0]


def test_spread_makes_counts_uneven_at_equal_size(synthetic_ratings):
    study = Study.of(synthetic_ratings, 1)
    even, uneven = (synthetic_ratings[get_kept_mask(thin_study(study, spread, 0))] for spread in (0, 3))
    assert [len(even), len(uneven)] == pytest.approx([1800, 1800], rel=0.06)
    for column in ("Gini, listeners", "Gini, songs"):
        assert summarize_collection(uneven)[column] > 1.5 * summarize_collection(even)[column]


def test_thinning_without_personalization_ignores_labels(synthetic_ratings):
    flipped = synthetic_ratings.assign(liked=1 - synthetic_ratings["liked"])
    first, second = (thin_study(Study.of(ratings, 1), 3, 0) for ratings in (synthetic_ratings, flipped))
    assert (get_kept_mask(first) == get_kept_mask(second)).all()


def test_personalization_follows_taste_but_not_own_label(synthetic_ratings):
    is_kept = get_kept_mask(thin_study(Study.of(synthetic_ratings, 1), 0, 2 / 3))
    assert is_kept.mean() == pytest.approx(0.3, abs=0.02)
    assert synthetic_ratings["liked"][is_kept].mean() > synthetic_ratings["liked"].mean() + 0.08
    # A ranking that had seen the row's own label would raise the like rate of pure noise too.
    noise = synthetic_ratings.assign(
        liked=synthetic_ratings["liked"].sample(frac=1, random_state=0).to_numpy()
    )
    is_kept = get_kept_mask(thin_study(Study.of(noise, 1), 0, 2 / 3))
    assert noise["liked"][is_kept].mean() == pytest.approx(noise["liked"].mean(), abs=0.025)


def test_thinning_drops_personalized_rows_and_keeps_split(synthetic_ratings):
    study = Study.of(synthetic_ratings.assign(personalized=synthetic_ratings.index % 3), 1)
    thinned = thin_study(study, 1, 0)
    assert set(study.ratings["personalized"][get_kept_mask(thinned)]) == {0}
    assert not (thinned.trained & study.held_out).any()
    assert not (thinned.held_out & study.trained).any()
    with pytest.raises(InputError, match="at most 2/3"):
        thin_study(study, 1, 0.9)
