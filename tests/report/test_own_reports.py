"""The report notebooks, on simulated files with planted answers."""

import re
from pathlib import Path

import jupytext
import matplotlib
import numpy as np
import pandas as pd
import pytest

from musicrepro.datasets.editions import own_edition
from musicrepro.datasets.examples import write_examples
from musicrepro.errors import InputError
from musicrepro.publish.plan import get_skipped_chapters
from musicrepro.report import chapter
from musicrepro.similarity import design_trials

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
ITEM_COUNT = 80
GUESSING_LISTENERS = range(1, 5)


def run_report(name, **edition):
    """Return the notebook's variables, and the text of its outputs."""
    outputs = []
    variables = {}
    with pytest.MonkeyPatch.context() as patch, matplotlib.rc_context():
        patch.setattr(chapter, "display", lambda data, **_: outputs.append(data["text/html"]))
        for cell in jupytext.read(NOTEBOOKS / f"{name}.py").cells:
            if cell.cell_type == "code":
                exec(cell.source, variables)
                variables["edition"] = edition | {"quick": True}
    return variables, re.sub("<[^>]*>", "", "".join(outputs))


def simulate_odd_columns(points, rng):
    opposite_distances = ((points[:, [1, 0, 0]] - points[:, [2, 2, 1]]) ** 2).sum(axis=2)
    return (rng.gumbel(size=opposite_distances.shape) - opposite_distances).argmax(axis=1)


def compute_true_agreement(percept, embedding, rng):
    """Return the percentage of constraints that Euclidean distance satisfies, over very many new votes."""
    triads = rng.random((50_000, ITEM_COUNT)).argsort(axis=1)[:, :3]
    odd_columns = simulate_odd_columns(percept[triads], rng)
    odd, first, second = embedding[np.take_along_axis(triads, (odd_columns[:, None] + [0, 1, 2]) % 3, 1).T]
    near = np.linalg.norm(first - second, axis=1)
    return 100 * np.mean([near < np.linalg.norm(item - odd, axis=1) for item in (first, second)])


@pytest.fixture(scope="module")
def listening_test(tmp_path_factory):
    """Two noisy copies of what the listeners hear. The listeners of one group guess, in catch trials too."""
    directory = tmp_path_factory.mktemp("listening_test")
    rng = np.random.default_rng(0)
    percept = rng.normal(size=(ITEM_COUNT, 4))
    embeddings = {"coarse": percept + 0.67 * rng.normal(size=percept.shape)}
    embeddings["fine"] = percept + 0.45 * rng.normal(size=percept.shape)
    for name, embedding in embeddings.items():
        pd.DataFrame(embedding, columns=list("wxyz")).to_csv(directory / f"{name}.csv", index_label="id")
    trials = design_trials(range(ITEM_COUNT), 30, 60, shared_fraction=0.4, catch_fraction=0.1)
    triads = trials[["a", "b", "c"]].to_numpy(int)
    is_guess = trials["listener"].isin(GUESSING_LISTENERS)
    odd_columns = simulate_odd_columns(percept[triads], rng)
    is_single = (triads[:, :, None] == triads[:, None, :]).sum(axis=2) == 1
    odd_columns = np.where(is_single.all(axis=1), odd_columns, is_single.argmax(axis=1))
    odd_columns[is_guess] = rng.integers(3, size=is_guess.sum())
    trials["odd"] = triads[np.arange(len(triads)), odd_columns]
    trials["listener_group"] = np.where(is_guess, "remote", "laboratory")
    trials["listener"] = "secret-" + trials["listener"].astype(str)
    trials.to_csv(directory / "votes.csv", index=False)
    coarse, fine = (compute_true_agreement(percept, embedding, rng) for embedding in embeddings.values())
    features = [directory / f"{name}.csv" for name in embeddings]
    variables, text = run_report("similarity_report", votes=directory / "votes.csv", features=features)
    return variables, text, (coarse - fine) * (1 - is_guess.mean())


def test_planted_difference_between_embeddings_is_found(listening_test):
    variables, text, true_difference = listening_test
    difference = variables["differences"].loc["coarse − fine", "untrained"]
    assert -8 < true_difference < -6
    assert difference.low < true_difference < difference.high < 0
    assert "for “fine”. coarse is clearly below fine." in text


def test_guessing_listeners_are_reported_without_ids(listening_test):
    variables, text, _ = listening_test
    assert f"failed a catch trial: {len(GUESSING_LISTENERS)}." in text
    with_guesses = variables["feature_scores"].untrained["fine"]
    assert variables["estimates"]["fine, untrained"].value > with_guesses.value
    assert "laboratory (26) and remote (4). The groups differ." in text
    assert "secret" not in text


def test_noise_ceiling_is_above_every_score(listening_test):
    *scores, ceiling = listening_test[0]["table"]["Agreement (%)"]
    assert max(score.value for score in scores) < ceiling.value < 100


def test_ratings_report_has_both_tasks_and_groups(tmp_path):
    write_examples(tmp_path)
    ratings = pd.read_csv(tmp_path / "ratings.csv")
    ratings["genre"] = np.where(ratings["song"] < "song-40", "comedy", "drama")
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    variables, text = run_report("feedback_report", ratings=tmp_path / "ratings.csv", group_by="genre")
    assert "that a user rates? Yes." in text  # the ratings come from planted factors
    assert "top-10 list from the whole catalog?" in text
    assert list(variables["groups"].index.unique("genre")) == ["comedy", "drama"]
    assert re.findall(r"artist|song|listener|user-\d", text) == []


@pytest.mark.parametrize(("column", "message"), [("userId", "users' ids"), ("row", "2,?\\d+ groups")])
def test_invalid_group_column_fails_before_build(tmp_path, column, message):
    write_examples(tmp_path)
    ratings = pd.read_csv(tmp_path / "ratings.csv").rename(columns={"user": "userId"})
    ratings.to_csv(tmp_path / "ratings.csv", index_label="row")
    with pytest.raises(InputError, match=message):
        get_skipped_chapters(own_edition(ratings=tmp_path / "ratings.csv", group_by=column))
