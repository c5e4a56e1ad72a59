from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from musicrepro.datasets.editions import own_edition
from musicrepro.datasets.examples import write_examples
from musicrepro.errors import InputError
from musicrepro.similarity import (
    BEST_UNTRAINED,
    DMLR,
    MLR,
    RDNN,
    VOTE_METHOD,
    Cosine,
    DiagonalSVM,
    Euclidean,
    fit_on_everything,
    learn_distance,
    load_distance,
    nearest_items,
    read_features,
    read_votes,
)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    example_directory = tmp_path_factory.mktemp("examples")
    write_examples(example_directory)
    return example_directory


@pytest.fixture(scope="module")
def votes(example_directory):
    return read_votes(example_directory / "votes.csv")


@pytest.fixture(scope="module")
def raw(example_directory):
    return read_features(example_directory / "features.csv")


@pytest.fixture(scope="module")
def edition(example_directory):
    return own_edition(example_directory / "votes.csv", example_directory / "features.csv")


@pytest.fixture(scope="module")
def distance(votes, raw):
    return learn_distance(votes, raw)


@pytest.mark.parametrize(
    "method",
    [VOTE_METHOD, MLR(), DMLR(), DiagonalSVM(), Euclidean(), Cosine(centred=True)],
    ids=lambda method: type(method).__name__,
)
def test_saved_distance_on_raw_features_matches_learner(method, votes, raw, edition, tmp_path):
    learn_distance(votes, raw, method).save(tmp_path / "d.json")
    actual = load_distance(tmp_path / "d.json").pairwise(raw.iloc[::-1, ::-1])
    model = fit_on_everything(edition.study(), method)
    table = raw if method is VOTE_METHOD else edition.similarity().features
    pairs = np.stack(np.broadcast_arrays(table.to_numpy()[:, None], table.to_numpy()), axis=2)
    expected = model.pair_distance(pairs.reshape(-1, 2, 5)).reshape(61, 61)
    np.testing.assert_allclose(actual.loc[table.index, table.index], expected, atol=2e-3)
    assert [path.name for path in tmp_path.iterdir()] == ["d.json"]


def test_importance_recovers_simulated_weights(distance):
    assert distance.importance().sum() == pytest.approx(100)
    assert distance.importance().index[:3].str.startswith("timbre").all()
    assert distance.importance(by_group=True)["timbre"] > 85


def test_distance_ignores_unvoted_items_and_row_order(votes, raw, distance):
    other = pd.concat([raw.iloc[::-1], raw.sum().to_frame("Total").T]).assign(group="one album")
    actual = learn_distance(votes, other).pairwise(other).loc[raw.index, raw.index]
    np.testing.assert_allclose(actual, distance.pairwise(raw), atol=1e-9)


def test_new_items_do_not_depend_on_one_another(distance, raw):
    new = raw.iloc[:4].set_axis([7, 8, 9, 10]) * 1.1
    table = distance.pairwise(new)
    assert table.index.tolist() == ["7", "8", "9", "10"]
    assert distance.pairwise(new[:2]).loc["7", "8"] == pytest.approx(table.loc["7", "8"])
    assert distance.pairwise(new[:1]).to_numpy().tolist() == [[0]]
    pd.testing.assert_series_equal(
        distance.neighbours(new, 7, 2), table["7"].drop("7").nsmallest(2), check_names=False
    )


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda table: table.drop(columns="timbre.warmth"), "lack the columns 'timbre.warmth'"),
        (lambda table: table.assign(**{"rhythm.tempo": np.nan}), "'rhythm.tempo' are missing"),
        (lambda table: pd.concat([table, table[:1]]), "'clip-00' occur more than once"),
        (lambda table: table.to_numpy(), "must be a DataFrame"),
        (lambda table: table.drop(index="clip-03"), "no row for 'clip-03'"),
    ],
)
def test_neighbours_rejects_invalid_features(distance, raw, change, message):
    with pytest.raises(InputError, match=message):
        distance.neighbours(change(raw), "clip-03")


def test_learn_distance_rejects_non_metric_learners_and_missing_items(votes, raw):
    with pytest.raises(InputError, match="RDNN defines no distance"):
        learn_distance(votes, raw, RDNN())
    with pytest.raises(InputError, match="negative weight"):
        learn_distance(
            replace(votes, counts=np.roll(votes.counts, 1, axis=1)), raw, DiagonalSVM(nonnegative=False)
        )
    with pytest.raises(InputError, match="no features: 'clip-03'"):
        learn_distance(votes, raw.drop(index="clip-03"))


def test_learn_distance_accepts_best_untrained(votes, raw):
    assert learn_distance(votes, raw, BEST_UNTRAINED).importance(by_group=True)["timbre"] > 50


@pytest.mark.parametrize("learner", [Euclidean(), MLR()], ids=repr)
def test_nearest_items_uses_learner_transform(learner, edition):
    study = edition.study()
    scaled = edition.similarity().features
    model = learner.fit(study.X[study.constraints.triplets])
    points = pd.DataFrame(model.transform(scaled.to_numpy()), scaled.index)
    expected = ((points - points.loc["clip-60"]) ** 2).sum(axis=1).sort_values().index[1:4]
    assert nearest_items(model, scaled, "clip-60", 3).index.tolist() == expected.tolist()
    with pytest.raises(InputError, match="4 features"):
        nearest_items(model, scaled.iloc[:, 1:], "clip-60")


def test_distance_matches_columns_without_normalized_group_prefix(votes, raw):
    renamed = raw.rename(columns={"rhythm.tempo": "tempo", "timbre.warmth": "Timbre.warmth"})
    distance = learn_distance(votes, raw.rename(columns={"rhythm.tempo": "other.tempo"}), Euclidean())
    expected = learn_distance(votes, raw, Euclidean()).pairwise(raw)
    pd.testing.assert_frame_equal(distance.pairwise(renamed), expected)
