import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from musicrepro.audio.reading import analyze_audio_files
from musicrepro.errors import InputError
from musicrepro.similarity import load_distance

# Written by musicrepro 0.2.0: a distance with every kind of term, and its `pairwise` on six items.
FORMAT_1_PATH = Path(__file__).parent / "data" / "distance-format-1.json"
FORMAT_1_ITEMS = pd.read_csv(FORMAT_1_PATH.with_suffix(".csv"), index_col="id")
# Likewise, learned from the Cyberlioz sounds, with its distances between twelve of them.
FORMAT_1_AUDIO_PATH = FORMAT_1_PATH.with_stem("distance-format-1-audio")


def test_format_1_file_gives_recorded_distances():
    actual = load_distance(FORMAT_1_PATH).pairwise(FORMAT_1_ITEMS)
    np.testing.assert_allclose(actual, FORMAT_1_ITEMS.filter(regex="^to "), rtol=1e-9)


def test_load_and_save_keep_every_field(tmp_path):
    load_distance(FORMAT_1_PATH).save(tmp_path / "copy.json")
    added_keys = {"version": 2, "method": "", "audio_features_version": None}
    expected = json.loads(FORMAT_1_PATH.read_text()) | added_keys
    assert json.loads((tmp_path / "copy.json").read_text()) == expected


def test_format_1_audio_distance_stays_close_on_current_features(downloaded):
    expected = pd.read_csv(FORMAT_1_AUDIO_PATH.with_suffix(".csv"), index_col="id")
    features = analyze_audio_files([downloaded(f"cyberlioz/{name}.mp3") for name in expected.index])
    actual = load_distance(FORMAT_1_AUDIO_PATH).pairwise(features)
    np.testing.assert_allclose(actual, expected, rtol=0.06)
    assert np.nanmedian((actual / expected - 1).abs()) < 0.01


def test_load_rejects_incompatible_audio_features_version(tmp_path):
    distance = load_distance(FORMAT_1_AUDIO_PATH)
    assert distance.audio_features_version == 1
    replace(distance, audio_features_version=99).save(tmp_path / "distance.json")
    with pytest.raises(InputError, match="expects version 99 of the audio features"):
        load_distance(tmp_path / "distance.json")


def test_omitted_term_keys_get_defaults(tmp_path):
    content = {
        "format": "musicrepro distance",
        "version": 1,
        "columns": ["a", "b"],
        "origin": [0, 0],
        "scale": [1, 10],
        "parts": [{"columns": [1, 0], "scale": [2.0], "squared": False, "weight": 4.0}],
        "shares": [0.5, 0.5],
    }
    (tmp_path / "distance.json").write_text(json.dumps(content))
    table = load_distance(tmp_path / "distance.json").pairwise(pd.DataFrame({"b": [0, 40], "a": [0, 3]}))
    assert table.loc["0", "1"] == pytest.approx(np.sqrt(4 * 5 / 2))


@pytest.mark.parametrize(
    ("in_term", "key", "value"),
    [
        (True, "weight", -1e-6),
        (True, "weight", float("nan")),
        (True, "weight", 10**400),
        (True, "columns", [1e30]),
        (True, "columns", [10**30]),
        (True, "columns", [-1]),
        (True, "columns", [7]),
        (True, "tags", [7]),
        (True, "tag_power", 1e3),
        (True, "scale", [[1.0]] * 7),
        (True, "scale", [0.0]),
        (True, "axes", [[1.0, 2.0]]),
        (True, "axes", 1.0),
        (True, "squared", "false"),
        (False, "scale", [[1.0]] * 7),
        (False, "origin", [0.0]),
        (False, "shares", [-1.0] * 7),
        (False, "columns", ["a"] * 7),
        (False, "columns", "abcdefg"),
        (False, "parts", []),
        (False, "parts", [[]]),
        (False, "format", "other"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_load_rejects_invalid_field(tmp_path, in_term, key, value):
    content = json.loads(FORMAT_1_PATH.read_text())
    target = content["parts"][0] if in_term else content
    target[key] = value
    (tmp_path / "distance.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="is damaged"):
        load_distance(tmp_path / "distance.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORMAT_1_PATH.read_text()[:1000], "is damaged"),
        ("[1]", "is not a saved distance"),
        ('{"format": "musicrepro distance", "version": 99}', "has version 99"),
    ],
    ids=["truncated", "other JSON", "later version"],
)
def test_load_rejects_invalid_file(tmp_path, text, message):
    (tmp_path / "distance.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_distance(tmp_path / "distance.json")


def test_io_errors_name_the_path(tmp_path):
    for function in (load_distance(FORMAT_1_PATH).save, load_distance):
        with pytest.raises(InputError, match="absent"):
            function(tmp_path / "absent" / "distance.json")
