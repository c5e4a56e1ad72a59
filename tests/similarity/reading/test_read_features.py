import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.errors import InputError
from musicrepro.similarity.reading import read_features

EMBEDDING = pd.DataFrame([[0.5, -1.25], [2.0, 1e-30]], index=["007", "Björk"])


def make_npz(**arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def test_features_are_unscaled_floats_by_text_id(write_file):
    features = read_features(write_file("Group;timbre.1;ID;live;x\n01;-1,5;007;True;0\n02;2e3;NA;False;1\n"))
    assert features.to_dict("index") == {
        "007": {"timbre.1": -1.5, "live": 1, "x": 0, "group": "01"},
        "NA": {"timbre.1": 2000, "live": 0, "x": 1, "group": "02"},
    }


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "Unnamed: 0.1", "X.1", "index", "#", "X", "...1"])
def test_row_numbers_and_titles_are_not_features(write_file, name):
    rows = "".join(f"{n + 1},item{n},{n % 3},{'Title' if n else 1979}\n" for n in range(12))
    features = read_features(write_file(f"{name},id,tempo,title\n{rows}"))
    assert list(features) == ["tempo"]
    assert features.attrs["ignored_columns"] == ([name, "title"] if name else ["title"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\na,1\nb,\n", "row 3: 'x' is empty, but a number is needed"),
        ("id,x\na,1\nb,fast\n", "row 3: 'x' is 'fast', but a number is needed"),
        ("id,x\na,NA\nb,N/A\nc,1\n", "row 2: 'x' is 'NA', but a number is needed. The same goes for 1 more"),
        ("id,x,y\na,inf,1\nb,inf,2\n", "row 2: 'x' is 'inf'"),
        ("id,x,y\na,120 bpm,1\nb,90 bpm,2\n", "row 2: 'x' is '120 bpm'"),
        ("id,x\na,1\n\na,2\n", "row 4: 'id' is 'a', which an earlier row already has"),
        ("id,x,,y\na,1,2,3\n", "row 2: column 3 is '2', but the column has no name"),
        ("id,x,x\na,1,2\n", "more than one column is named 'x'"),
        (",x\na,1\n", "unnamed first column, leave HEADER empty"),
        (make_npz(ids=np.array(["a"], dtype=object), x=[[1]]), "pickled objects.*dtype=str"),
        (make_npz(ids=["a"], x=[[1]], y=[[2]]), r"n ids and one matrix.*x \(1, 1\), y"),
        (make_npz(ids=["a", "b"], x=[[1]]), "n ids and one matrix"),
        (make_npz(ids=["a", "b"], x=[[1], [np.nan]]), "row 2: '0' is empty"),
        (pd.DataFrame({"id": ["a", "b"], "x": [[1], [2, 3]]}).to_parquet(), "row 2: 'x' does not hold 1"),
        ("id,title\na,One\n", "no numeric column"),
        ("id,x,group\na,1,\n", "row 2: 'group' is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "binary",
)
def test_invalid_features_are_rejected(write_file, text, message):
    with pytest.raises(InputError, match=rf"my\.csv.*{message}"):
        read_features(write_file(text))


def test_wide_embedding_is_read(write_file):
    names = [
        f"a_long_name_for_an_embedding_from_a_large_model_of_music_and_its_layer.{n}" for n in range(2048)
    ]
    features = read_features(write_file(f"id;{';'.join(names)}\na;{';'.join(map(str, range(2048)))}\n"))
    assert features.loc["a"].to_dict() == dict(zip(names, range(2048), strict=True))


def test_column_mapping_selects_id(write_file):
    expected = {"a.wav": {"tempo": 90}}
    path = write_file("id,title,tempo\n71,a.wav,90\n")
    assert read_features(path, columns={"id": "title"}).to_dict("index") == expected
    assert read_features(write_file(",tempo\na.wav,90\n"), columns={"id": ""}).to_dict("index") == expected


def test_consecutive_integers_are_reported_unless_grouped(write_file):
    rows = "".join(f"item{step},{step},{step}\n" for step in range(1, 13))
    with pytest.warns(UserWarning, match="'semitone' counts up like row numbers.*'other.semitone'"):
        features = read_features(write_file(f"id,semitone,pitch.step\n{rows}"))
    assert list(features) == ["pitch.step"]


def test_dates_empty_columns_and_text_are_ignored(write_file):
    text = "id,released,blank,track.name,length,x\na,2019-06-21,,One,3:45,1\nb,6/21/19,NA,Two,12:01,2\n"
    features = read_features(write_file(text))
    assert features.to_dict("list") == {"x": [1, 2]}
    assert features.attrs["ignored_columns"] == ["released", "blank", "track.name", "length"]


@pytest.mark.parametrize("method", ["to_csv", "to_parquet"])
def test_multi_level_axes_are_flattened(write_file, method):
    starts = pd.to_timedelta([0, 0], unit="s")
    index = pd.MultiIndex.from_arrays([["a.wav", "b.wav"], starts], names=["file", "start"])
    opensmile = pd.DataFrame({"F0From27.5Hz": [0.5, 1.5]}, index)
    features = read_features(write_file(getattr(opensmile, method)()))
    assert features.to_dict() == {"F0From27.5Hz": {"a.wav": 0.5, "b.wav": 1.5}}

    columns = pd.MultiIndex.from_product(
        [["mfcc"], ["mean"], ["01", "02"]], names=["feature", "statistics", "number"]
    )
    fma = pd.DataFrame([[0.5, 1.5]], pd.Index([2], name="track_id"), columns)
    features = read_features(write_file(getattr(fma, method)()))
    assert features.to_dict("index") == {"2": {"mfcc.mean.01": 0.5, "mfcc.mean.02": 1.5}}


@pytest.mark.parametrize(
    "content",
    [
        make_npz(matrix=EMBEDDING.to_numpy(), names=list(EMBEDDING.index)),
        make_npz(ids=[item.encode() for item in EMBEDDING.index], x=EMBEDDING.to_numpy()),
        EMBEDDING.to_parquet(),
        pd.DataFrame(
            {"id": EMBEDDING.index, "clap": list(EMBEDDING.to_numpy()), "empty": np.nan}
        ).to_parquet(),
    ],
    ids=["npz", "npz with bytes", "parquet", "parquet with lists"],
)
def test_binary_formats_are_read(write_file, content):
    features = read_features(write_file(content))
    assert features.index.tolist() == EMBEDDING.index.tolist()
    assert features.to_numpy().tolist() == EMBEDDING.to_numpy().tolist()


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["{}", "00{}", '"a,{}"', '"a" {}', '"a{}', " {} ", "\n{}"]),
            st.sampled_from(["1", "1.234", "0.5", "-1e-3", '"2"', "0,5", "True", "yes", "", "x", " 3"]),
            st.floats(allow_nan=False, allow_infinity=False).map(repr),
        ),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(",;\t"),
)
def test_numeric_parser_matches_general_parser(write_file, rows, separator):
    lines = [separator.join([item.format(index), x, y]) for index, (item, x, y) in enumerate(rows)]
    path = write_file("\n".join([separator.join(["id", "x", "y"]), *lines]))
    results = []
    for encoding in (None, "utf-8"):  # an explicit encoding selects the general parser
        try:
            results.append(read_features(path, encoding).to_dict())
        except InputError:
            results.append(None)
    assert results[0] == results[1]


def test_large_csv_is_not_held_as_text(write_file):
    matrix = np.random.default_rng(0).random((1_000, 100))
    path = write_file(pd.DataFrame(matrix).to_csv(index_label="id"))
    tracemalloc.start()
    features = read_features(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (features.to_numpy() == matrix).all()
    assert peak < 4 * matrix.nbytes
    assert np.shares_memory(features.to_numpy(), features.to_numpy())  # one block, not one for each column


def test_metadata_row_is_not_taken_for_header(write_file):
    features = read_features(write_file("File,export.csv\nid,x,y\na,1,2\n"))
    assert features.to_dict("index") == {"a": {"x": 1, "y": 2}}
