"""The chapter learner_comparison on a user's very small files, and the tables that it shows."""

from itertools import combinations
from pathlib import Path

import jupytext
import matplotlib
import numpy as np
import pandas as pd
import pytest

from musicrepro.chapters import CHAPTERS
from musicrepro.datasets.editions import get_edition
from musicrepro.report import chapter
from musicrepro.report.similarity_tables import comparison_table
from musicrepro.similarity import BASELINE, DMLR, Method, Study, Votes, evaluate
from musicrepro.similarity.methods import ADDITIONAL_METHODS

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "learner_comparison.py"


@pytest.fixture(scope="module")
def small_edition(tmp_path_factory):
    """One vote on each triad of 6 items, and a seventh item whose votes cancel."""
    directory = tmp_path_factory.mktemp("small")
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.random((7, 3)), pd.Index(list("tuvwxyz"), name="id"), ["f", "g", "h"])
    features.to_csv(directory / "features.csv")
    rows = [(*triad, rng.choice(triad)) for triad in combinations("tuvwxy", 3)]
    rows += [("x", "y", "z", odd) for odd in "xyz"]
    pd.DataFrame(rows, columns=["a", "b", "c", "odd"]).to_csv(directory / "votes.csv", index=False)
    return {"votes": directory / "votes.csv", "features": directory / "features.csv", "quick": True}


@pytest.fixture(scope="module")
def page_run(small_edition):
    """The notebook's variables and HTML, with one learner added as the manual describes."""
    outputs = []
    variables = {}
    ADDITIONAL_METHODS.append(Method(DMLR(C=5), name="Added", color="#123456"))
    try:
        with pytest.MonkeyPatch.context() as patch, matplotlib.rc_context():
            patch.setattr(chapter, "display", lambda data, **_: outputs.append(data["text/html"]))
            for cell in jupytext.read(NOTEBOOK).cells:
                if cell.cell_type == "code":
                    exec(cell.source, variables)
                    variables["edition"] = small_edition
    finally:
        ADDITIONAL_METHODS.pop()
    return variables, "".join(outputs)


def test_additional_method_appears_in_tables_and_curves(page_run):
    variables, _ = page_run
    assert "Added" in variables["gains"].index
    assert "Added" in variables["curves"]


def test_sizes_above_the_training_size_are_not_shown(page_run):
    _, html = page_run
    assert "SVM on 400" not in html
    assert "Too few constraints" in html


def test_item_count_excludes_items_without_constraints(page_run):
    _, html = page_run
    assert "40 constraints on 6 items" in html


def test_missing_interval_shows_its_reason(page_run):
    variables, html = page_run
    gain = variables["gains"].loc["SVM", "gain"]
    assert gain.low is None
    assert gain.reason
    assert gain.reason in html


def test_sampling_is_skipped_without_item_disjoint_folds(small_edition):
    assert "too few items" in CHAPTERS["sampling"].get_skip_reason(get_edition(small_edition))


def simulate_study(seed, item_count=30, listener_count=20, trial_count=100):
    """Listeners differ in how they weigh two embeddings, but favor neither on average."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(item_count, 8))
    listeners = np.repeat(np.arange(listener_count), trial_count)
    triads = rng.random((len(listeners), item_count)).argsort(axis=1)[:, :3]
    tastes = np.repeat(rng.dirichlet([1, 1], listener_count), 4, axis=1)[listeners]
    distances = np.einsum("nkd,nd->nk", (features[triads] - features[triads[:, :1]]) ** 2, tastes)
    votes = Votes.from_ids("anchored", triads, np.eye(3, dtype=int)[distances.argmax(axis=1)], listeners)
    return Study.of(votes, pd.DataFrame(features[:, :4]), n_repeats=1), pd.DataFrame(features[:, 4:])


def test_comparison_table_rarely_separates_equally_good_embeddings():
    gains = []
    for seed in range(25):
        study, other_embedding = simulate_study(seed)
        results = {"other": evaluate(study.with_features(other_embedding), BASELINE)}
        gains.append(comparison_table(results, evaluate(study, BASELINE)).loc["other", "gain"])
    assert all(gain.low is not None for gain in gains)
    assert sum(gain.significant_sign != 0 for gain in gains) <= 3
