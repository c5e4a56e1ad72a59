import importlib
import pkgutil

import pandas as pd
import pytest

from musicrepro import datasets
from musicrepro.chapters import CHAPTERS, get_claims
from musicrepro.datasets.editions import EDITIONS, Edition, Protocol, Source, get_edition, own_edition
from musicrepro.datasets.examples import write_examples
from musicrepro.errors import InputError
from musicrepro.feedback import methods as feedback_methods
from musicrepro.io.files import hash_file
from musicrepro.publish.plan import get_skipped_chapters
from musicrepro.similarity import constraints_from_votes
from musicrepro.similarity import methods as similarity_methods

NEW_DATA_SET = """
from musicrepro.datasets import own
from musicrepro.datasets.remote_files import make_remote_files

FILES = make_remote_files("survey", {base_url!r}, {checksums!r})

def read(data_directory):
    return own.read_similarity(*(data_directory / file.path for file in FILES))
"""


def test_new_data_set_needs_one_module_and_one_entry(tmp_path, monkeypatch, loopback, empty_data_directory):
    write_examples(tmp_path / "server")
    loopback.serve_directory(tmp_path / "server")
    checksums = {name: hash_file(tmp_path / "server" / name) for name in ("votes.csv", "features.csv")}
    source_code = NEW_DATA_SET.format(base_url=loopback.get_url("").rstrip("/"), checksums=checksums)
    (tmp_path / "new_survey.py").write_text(source_code)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("new_survey")
    source = Source("A new survey", module.read, module.FILES)
    monkeypatch.setitem(EDITIONS, "survey", Edition("survey", source, None, Protocol(folds=3), "replication"))

    edition = get_edition("survey")
    assert edition.fetch_inputs() == {f"survey/{name}": checksum for name, checksum in checksums.items()}
    assert (empty_data_directory / "survey/votes.csv").exists()
    assert edition.votes().votes.counts.sum() == 600
    assert not {"dataset_analysis", "learner_comparison", "sampling"} & get_skipped_chapters(edition).keys()


def test_every_data_set_module_states_citation_and_terms_and_has_an_edition():
    modules = [
        importlib.import_module(f"{datasets.__name__}.{info.name}")
        for info in pkgutil.iter_modules(datasets.__path__)
    ]
    data_sets = [module for module in modules if hasattr(module, "FILES")]
    downloads = [source.downloads for edition in EDITIONS.values() for source in edition.get_sources()]
    assert {module.FILES for module in data_sets} == set(filter(None, downloads))
    for module in data_sets:
        assert "Citation:" in module.__doc__
        assert "Terms:" in module.__doc__


@pytest.mark.parametrize("edition", EDITIONS.values(), ids=EDITIONS)
def test_edition_refers_to_existing_chapters_and_claims(edition):
    claims = get_claims(*CHAPTERS)
    assert {*edition.skipped_chapters, *edition.extra_chapters} <= CHAPTERS.keys()
    assert set(edition.lacks) <= {claim.needs for claim in claims}
    assert set(edition.analogous_groups) <= {group for claim in claims for group in claim.feature_groups}


def test_own_methods_cannot_take_builtin_names(tmp_path):
    learner_names = [method.name for method in similarity_methods.BUILTIN_METHODS] + ["MLR, weighted"]
    recommender_names = [method.name for method in feedback_methods.BUILTIN_METHODS]
    (tmp_path / "mine.py").write_text(
        "from musicrepro import feedback, similarity\n"
        f"LEARNERS = dict.fromkeys({[*learner_names, 'MLR 2']!r}, similarity.MLR())\n"
        f"RECOMMENDERS = dict.fromkeys({recommender_names!r}, feedback.WRMF())\n"
    )
    edition = get_edition({"name": "demo", "method": tmp_path / "mine.py"})
    assert set(edition.learners()) == {f"{name} (yours)" for name in learner_names} | {"MLR 2"}
    assert set(edition.recommenders()) == {f"{name} (yours)" for name in recommender_names}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give votes, ratings or both"),
        ({"votes": "v.csv", "features": []}, "go together"),
        ({"votes": "v.csv", "features": "f.csv", "audio": "clips"}, "either features or audio"),
        ({"ratings": "r.csv", "audio": "clips"}, "go together"),
        ({"votes": "v.csv", "pair_ratings": "p.csv", "audio": "clips"}, "not both"),
        ({"pair_ratings": "p.csv", "audio": "clips"}, "needs --scale"),
        ({"votes": "v.csv", "audio": "clips", "scale": "distance"}, "goes with --pair-ratings"),
        ({"ratings": "r.csv", "like_threshold": "4"}, "must be a number"),
        ({"ratings": "r.csv", "answer_codes": {"0": "left"}}, "goes with --votes"),
        ({"votes": "v.csv", "audio": "clips", "group_by": "genre"}, "--group-by goes with ratings"),
    ],
)
def test_own_edition_rejects_invalid_combinations(arguments, message):
    with pytest.raises(InputError, match=message):
        own_edition(**arguments)


def test_own_edition_label_names_no_directory():
    edition = own_edition("Private/votes.csv", audio="Private/SecretAlbum", ratings="Private/ratings.csv")
    assert edition.get_data_label() == "votes.csv and audio files; ratings.csv"


def test_own_edition_reads_and_checksums_every_features_file(tmp_path):
    write_examples(tmp_path)
    features = pd.read_csv(tmp_path / "features.csv", index_col="id")
    paths = [tmp_path / "timbre.csv", tmp_path / "rhythm.csv"]
    for path in paths:
        features.filter(like=path.stem).to_csv(path)
    edition = get_edition({"votes": tmp_path / "votes.csv", "features": paths, "title": "My study"})
    assert edition.title == "My study"
    assert list(edition.similarity().embeddings) == ["timbre", "rhythm"]
    assert list(edition.fetch_inputs().values())[1:] == [hash_file(path) for path in paths]


@pytest.mark.parametrize(
    ("scale", "expected"), [("distance", ["x", "y", "z"]), ("similarity", ["x", "z", "y"])]
)
def test_own_edition_reads_pair_ratings_on_given_scale(tmp_path, scale, expected):
    (tmp_path / "pairs.csv").write_text("a,b,mark\nx,y,1\nx,z,5\n")
    (tmp_path / "features.csv").write_text("id,tempo\nx,60\ny,70\nz,120\n")
    edition = own_edition(
        pair_ratings=tmp_path / "pairs.csv",
        scale=scale,
        features=tmp_path / "features.csv",
        columns={"rating": "mark"},
    )
    constraints = constraints_from_votes(edition.votes().votes)
    assert constraints.items[constraints.triplets].tolist() == [expected]


def test_own_edition_passes_answer_codes_and_group_column(tmp_path):
    (tmp_path / "votes.csv").write_text("anchor,left,right,answer\nx,y,z,k\n")
    (tmp_path / "features.csv").write_text("id,tempo\nx,60\ny,70\nz,120\n")
    (tmp_path / "ratings.csv").write_text("user,song,liked,genre\nu,x,1,rock\nu,y,0,jazz\n")
    paths = [tmp_path / f"{name}.csv" for name in ("votes", "features", "ratings")]
    edition = own_edition(*paths, answer_codes={"j": "left", "k": "right"}, group_by="genre")
    constraints = constraints_from_votes(edition.votes().votes)
    assert constraints.items[constraints.triplets].tolist() == [["x", "z", "y"]]
    assert edition.ratings()[edition.group_by].tolist() == ["rock", "jazz"]
