"""Whole books from data that the recorded editions do not exercise."""

import html
import os

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from musicrepro import feedback
from musicrepro.chapters import CHAPTERS, get_claims
from musicrepro.cli import app
from musicrepro.datasets import simulate_magnatagatune, simulate_piki
from musicrepro.datasets.editions import EDITIONS, get_edition, own_edition
from musicrepro.datasets.examples import write_examples
from musicrepro.errors import InputError
from musicrepro.io.files import hash_file
from musicrepro.publish.plan import get_skipped_chapters
from musicrepro.report.markup import use_unicode_minus
from musicrepro.report.record import Record

LOOPBACK_EDITION_SOURCE = """
from dataclasses import replace
from functools import partial
from musicrepro import feedback
from musicrepro.datasets.editions import EDITIONS

# The paper's batches would hold a fifth of these few ratings.
feedback.paper_models = partial(feedback.paper_models, batch_size=50)

def use_loopback(source):
    return replace(source, downloads=tuple(replace(file, **FILES[file.path]) for file in source.downloads))

real = EDITIONS["paper"]
paper = EDITIONS["paper"] = replace(
    real,
    similarity_source=use_loopback(real.similarity_source),
    ratings_source=use_loopback(real.ratings_source),
    protocol=replace(real.protocol, folds=3, repeats=1, sizes=3, splits=2, quick=True),
)
"""
METHODS = """
from musicrepro.feedback import WRMF
from musicrepro.similarity import MLR

class FirstFeature:
    def fit(self, points):
        return self

    def predict(self, points):
        anchor, near, far = points[:, :, 0].T
        return abs(anchor - far) - abs(anchor - near)

class PrintingWRMF(WRMF):
    def fit(self, train, *arguments):
        print("secret-print", train.head())
        return super().fit(train, *arguments)

LEARNERS = {"<u>First": FirstFeature(), "MLR": MLR(C=0.1)}
RECOMMENDERS = {"<u>Two factors": PrintingWRMF(factors=2)}
"""
NAMES = ["<script>alert(1)</script>", "$x_$", "{doc}`nowhere`", "**bold**", "=1+1", "007", "NA", "Björk"]
ITEMS = [*NAMES, "/secret-album/track.wav"]
TITLE = "<u>My *study* of $x_$ & {doc}`nowhere`"
USERS = [f"secret-user-{index}" for index in range(4)]


def invoke_build(*arguments):
    return CliRunner().invoke(app, ["build", *map(str, arguments)])


@pytest.fixture(scope="module")
def simulated_downloads(tmp_path_factory):
    directory = tmp_path_factory.mktemp("simulated_downloads")
    # One of the paper's claims needs a training set of over 400 constraints.
    simulate_magnatagatune.write(directory, triads=280, clips=830, rows=300, votes=3000)
    simulate_piki.write(directory, ratings=6_000, users=50, songs=200)
    return directory


@pytest.fixture
def loopback_edition(simulated_downloads, tmp_path, monkeypatch, loopback, empty_data_directory):
    """The name of the real `paper` edition with other addresses, checksums and protocol, and the checksums."""
    loopback.serve_directory(simulated_downloads)
    paths = [file.path for source in EDITIONS["paper"].get_sources() for file in source.downloads]
    files = {
        path: {"url": loopback.get_url(path), "checksum": hash_file(simulated_downloads / path)}
        for path in paths
    }
    (tmp_path / f"{tmp_path.name}.py").write_text(f"FILES = {files!r}\n{LOOPBACK_EDITION_SOURCE}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setitem(EDITIONS, "paper", EDITIONS["paper"])  # both are put back afterwards
    monkeypatch.setattr(feedback, "paper_models", feedback.paper_models)
    return f"{tmp_path.name}:paper", {path: file["checksum"] for path, file in files.items()}


def test_paper_edition_runs_from_download_to_verdicts(loopback_edition, loopback, tmp_path):
    name, checksums = loopback_edition
    real_edition = EDITIONS["paper"]
    output_directory = tmp_path / "out"
    result = invoke_build("--edition", name, "--out", output_directory, "--jobs", 1)
    assert result.exit_code == 0, result.output
    assert sorted(loopback.requests) == sorted(checksums)
    assert loopback.requests[-1].endswith(".zip")
    record = Record.read(output_directory / "numbers.json")
    assert (record.edition, record.inputs) == ("paper", checksums)
    assert record.verdicts.keys() == {claim.key for claim in get_claims(*CHAPTERS)}
    assert record["dataset_analysis.votes"].value == 3000
    assert record.verdicts["dataset_analysis.votes"].word == "not reproduced"
    scorecard = (output_directory / "html/book/scorecard.html").read_text("utf-8")
    assert [data for data in ("MagnaTagATune", "Piki") if data not in scorecard] == []
    assert use_unicode_minus(f"{record['learner_comparison.mlr_better']:+.1f}") in scorecard
    assert "_report" not in result.output

    EDITIONS["paper"] = real_edition
    options = ["check", "--out", str(output_directory), "--recorded", str(tmp_path / "paper.json")]
    assert "did not read the genuine" in CliRunner().invoke(app, [*options, "--accept"]).output
    assert not (tmp_path / "paper.json").exists()
    assert "dataset_analysis.votes" in CliRunner().invoke(app, options).output


def test_dataset_analysis_does_not_download_zip(loopback_edition, loopback):
    edition = get_edition(loopback_edition[0])
    assert "dataset_analysis" not in get_skipped_chapters(edition, ["dataset_analysis"])
    assert edition.votes().votes.counts.sum() == 3000
    assert sorted(name.rsplit(".")[-1] for name in loopback.requests) == ["csv"] * 3


def test_tiny_files_build_with_escaped_names_and_no_private_data(tmp_path):
    generator = np.random.default_rng(0)
    triads = [generator.choice(ITEMS, 3, replace=False) for _ in range(14)] * 2
    columns = ["$a_$.<b>", "$a_$.{ref}`x`", "genre.<i>$x_$"]
    tables = {
        "votes": pd.DataFrame(triads, columns=["a", "b", "c"]).assign(
            odd=[generator.choice(row) for row in triads]
        ),
        "features": pd.DataFrame(generator.random((9, 3)).round(), columns=columns).assign(id=ITEMS),
        "ratings": pd.DataFrame({"user": USERS * 6, "song": np.repeat(NAMES, 3), "liked": [1, 0, 0] * 8}),
    }
    options = []
    for name, table in tables.items():
        table.to_csv(tmp_path / f"<b>{name}.csv", index=False)
        options += [f"--{name}", tmp_path / f"<b>{name}.csv"]
    (tmp_path / "mine.py").write_text(METHODS)
    options += ["--title", TITLE]
    result = invoke_build(
        *options, "--method", tmp_path / "mine.py", "--quick", "--out", tmp_path / "out", "--jobs", 1
    )
    assert result.exit_code == 0, result.output
    pages = "".join(page.read_text("utf-8") for page in (tmp_path / "out/html").rglob("*.html"))
    assert html.escape(NAMES[0]) in pages
    assert [text for text in (NAMES[0], "<b>votes", "<i>$", "<strong>bold", "<u>") if text in pages] == []
    assert [
        text for text in ("&lt;u&gt;First", "MLR (yours)", "&lt;u&gt;Two", "Quick run") if text not in pages
    ] == []
    front_page = (tmp_path / "out/html/book/index.html").read_text("utf-8")
    expected = (f"<h1>{html.escape(TITLE)}<", "Quick run", "&lt;u&gt;First", "&lt;u&gt;Two", "We analyzed")
    assert [text for text in expected if text not in front_page] == []
    unexpected = ("cell_input", "scorecard", "conclusions", "artist", "musicrepro developers")
    assert [text for text in unexpected if text in front_page] == []
    chapter = (tmp_path / "out/html/notebooks/dataset_analysis.html").read_text("utf-8")
    assert [text for text in ("Things to try", "results claims") if text in chapter] == []
    assert "similarity_report.sample: Count" in Record.read(tmp_path / "out/numbers.json").numbers
    for name in ("similarity_report/tables/methods.tex", "feedback_report/figures/tasks.pdf"):
        assert (tmp_path / "out/results" / name).exists()
    site_files = [path for path in (tmp_path / "out/html").rglob("*") if path.is_file()]
    for secret in (str(tmp_path), "secret-album", "secret-user", "secret-print"):
        assert [path.name for path in site_files if secret.encode() in path.read_bytes()] == [], secret
    assert (tmp_path / "out/distance.json").exists()
    exported = pd.read_csv(tmp_path / "out/results/learner_comparison/folds.csv", dtype=str, na_filter=False)
    assert set(exported.anchor) <= {*ITEMS, "'=1+1"} - {"=1+1"}


def test_chapters_without_data_are_skipped_with_reason(tmp_path):
    write_examples(tmp_path)
    features = pd.read_csv(tmp_path / "features.csv").filter(regex="id|timbre")
    features.to_csv(tmp_path / "features.csv", index=False)
    reasons = get_skipped_chapters(own_edition(tmp_path / "votes.csv", tmp_path / "features.csv"))
    assert CHAPTERS.keys() - reasons.keys() == {
        "similarity_report",
        "dataset_analysis",
        "learner_comparison",
        "sampling",
        "weighting",
        "beyond_similarity",
    }
    assert "one group" in reasons["features_and_pca"]

    (tmp_path / "votes.csv").write_text("a,b,c,odd\nclip-00,clip-01,clip-02,clip-02\n")
    reasons = get_skipped_chapters(own_edition(tmp_path / "votes.csv", tmp_path / "features.csv"))
    assert [name for name, spec in CHAPTERS.items() if spec.input and name not in reasons] == [
        "dataset_analysis"
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("user,song,liked\n" + "".join(f"u{n % 3},s{n},1\n" for n in range(30)), "dislike"),
        ("a,b,c,odd\n" + "".join(f"clip-00,clip-01,clip-02,clip-0{n}\n" for n in range(3)), "cancel"),
    ],
    ids=["all likes", "all tied"],
)
def test_unusable_data_raises_input_error_with_cause(tmp_path, table, cause):
    write_examples(tmp_path)
    (path := tmp_path / "mine.csv").write_text(table)
    edition = own_edition(ratings=path) if "user" in table else own_edition(path, tmp_path / "features.csv")
    with pytest.raises(InputError, match=cause) as caught:
        get_skipped_chapters(edition)
    assert "edition has no" not in str(caught.value)


def test_column_mapping_applies_to_each_file(tmp_path):
    write_examples(tmp_path)
    files = {name: tmp_path / f"{name}.csv" for name in ("votes", "features", "ratings")}
    expected = own_edition(**files)
    study = expected.study()
    ratings = expected.ratings()
    for name, column in (("votes", "odd"), ("features", "id"), ("ratings", "liked")):
        files[name].write_text(files[name].read_text().replace(column, f"my {column}", 1))
    edition = own_edition(**files, columns={column: f"my {column}" for column in ("odd", "id", "liked")})
    assert np.array_equal(edition.study().X, study.X)
    assert edition.ratings().equals(ratings)


@pytest.mark.parametrize("change", [{"quick": True}, {"split": "time"}, {"method": "mine.py"}])
def test_varied_edition_has_no_role_and_another_name(change):
    edition = get_edition({"name": "paper"} | change)
    assert (edition.role, edition.name in EDITIONS) == (None, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\nimport nowhere", r"mine.py, line 2: ModuleNotFoundError"),
        ("x = 1\n\ndef (", r"mine.py, line 3: SyntaxError"),
        ("learners = {}", "must define LEARNERS or RECOMMENDERS"),
        ("from musicrepro.similarity import MLR\nLEARNERS = {'Mine': MLR}", "'Mine' must be an object"),
        ("from musicrepro.similarity import MLR\nRECOMMENDERS = {'A': MLR()}", "cannot be in RECOMMENDERS"),
        ("from musicrepro.feedback import WRMF\nLEARNERS = {'A': WRMF()}", "cannot be in LEARNERS"),
    ],
)
def test_invalid_method_file_fails_before_build(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(InputError, match=message):
        get_skipped_chapters(get_edition({"name": "demo", "method": tmp_path / "mine.py"}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--edition", "papre"], "no edition 'papre'"),
        (["--chapter", "intro"], "no chapter 'intro'"),
        (["--votes", "v.csv"], "go together"),
        (["--ratings", "absent.csv"], "absent.csv"),
        (["--ratings", "r.csv", "--edition", "demo"], "either"),
        (["--like-threshold", 4], "'like_threshold' is not an option"),
        (["--votes", "v.csv", "--features", "f.csv", "--like-threshold", 4], "goes with ratings"),
        (["--edition", "listening", "--split", "time"], "goes with ratings"),
        (["--split", "latest"], "'random' or 'time'"),
        (["--ratings", "r.csv", "--column", "song"], "NAME=HEADER"),
        (["--ratings", "r.csv", "--column", "anchor=head"], "no column is known as 'anchor'"),
        (["--votes", "v.csv", "--answer-code", "0"], "CODE=MEANING"),
        (["--votes", "v.csv", "--answer-code", "0=left", "--answer-code", "0=right"], "'0' twice"),
        (["--method", "absent.py"], "absent.py is not a file"),
    ],
)
def test_invalid_options_fail_and_write_nothing(tmp_path, arguments, message):
    result = invoke_build(*arguments, "--out", tmp_path / "out")
    assert (result.exit_code, message in result.output) == (1, True), result.output
    assert not (tmp_path / "out").exists()
