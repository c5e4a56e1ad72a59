"""Both chapters run on the smallest files that a user may bring, and follow their settings."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from musicrepro.datasets import editions
from musicrepro.datasets.edition_types import Edition, Protocol, Source
from musicrepro.report import chapter, figures

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
SMALL_SETTINGS = """
factors = 3
steps = 100
factors_tried = (3,)
regularization_tried = (0.1,)
steps_tried = (50,)
bonuses = (0, 0.1)
"""
METHOD_SOURCE = """
class Constant:
    def fit(self, train): pass
    def predict(self, pairs): return [0] * len(pairs)

RECOMMENDERS = {"Mine": Constant()}
"""


@pytest.fixture
def run_chapter(tmp_path, monkeypatch):
    """Return a function that executes a chapter, and returns its variables and its HTML."""

    def run(name, ratings, splits=1, group_by=None):
        (tmp_path / "method.py").write_text(METHOD_SOURCE)
        edition = Edition(
            "own",
            None,
            Source("a table", lambda _: ratings),
            Protocol(piki_filter=False, quick=True, splits=splits),
            methods=tmp_path / "method.py",
            group_by=group_by,
        )
        outputs = []
        monkeypatch.setattr(editions, "get_edition", lambda _: edition)
        monkeypatch.setattr(figures, "make_renderer", lambda _: lambda _: b"")
        monkeypatch.setattr(chapter, "show_html", lambda html, record=None: outputs.append(html))
        monkeypatch.setenv("MUSICREPRO_RESULTS", str(tmp_path))
        source = (NOTEBOOKS / f"{name}.py").read_text("utf-8")
        variables = {}
        exec(re.sub(r"(?m)^(?=\w+ = get_edition)", SMALL_SETTINGS, source), variables)
        return variables, "".join(outputs)

    return run


@pytest.mark.parametrize("name", ["stakeholders", "beyond_feedback"])
@pytest.mark.parametrize(("song_counts", "splits"), [([6, 5, 4, 2, 1, 1, 1], 2), ([2, 2, 2, 2], 1)])
def test_chapter_reports_empty_artist_group(name, song_counts, splits, run_chapter, tmp_path):
    # Equal popularity leaves no lesser-known artist, and two songs each leave no validation row.
    ratings = pd.DataFrame({"user": np.repeat(range(len(song_counts)), song_counts), "popularity": 1})
    ratings = ratings.assign(song=ratings.index % 6, liked=(ratings.index % 3 == 0).astype(int))
    _, html = run_chapter(name, ratings, splits)
    assert "The group of lesser-known artists is empty" in html
    assert "no clear difference" not in html
    value_counts = pd.read_csv(tmp_path / name / "results.csv").groupby("measure")["percent"].count()
    assert value_counts["lesser_known"] == 0 < value_counts["consumers"]
    predictions = pd.read_csv(tmp_path / name / "predictions.csv").query("split == 0")
    assert predictions["Mine"].tolist() == [0] * 4


def test_stakeholders_follows_settings_and_optional_columns(synthetic_ratings, run_chapter):
    ratings = synthetic_ratings.head(1500).assign(timestamp=range(1500), personalized=[0, 1] * 750)
    ratings["genre"] = np.where(ratings["song"] < "s5", "polka", "zydeco")
    variables, html = run_chapter("stakeholders", ratings, group_by="genre")
    assert {model.factors for pair in variables["recipes"].values() for model in pair.values()} == {3}
    by_switch = variables["by_switch"]
    assert "Split by time" in by_switch.index
    assert len(by_switch.drop_duplicates()) == len(by_switch) == 8
    assert "result-personalized" in html
    assert "zydeco" in html


def test_beyond_feedback_thins_enough_random_offers(synthetic_ratings, run_chapter):
    variables, html = run_chapter("beyond_feedback", synthetic_ratings)
    assert variables["estimates"].shape == (4, 4)
    assert "In the marked sample" in html
