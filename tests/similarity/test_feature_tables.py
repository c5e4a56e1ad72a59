import unicodedata

import pandas as pd
import pytest

from musicrepro.errors import InputError
from musicrepro.similarity.feature_tables import match_item_ids, select_item_rows, validate_features

COMPOSED = "flûte"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


@pytest.mark.parametrize(
    ("row_ids", "voted_ids", "expected"),
    [
        ("a b.WAV c.1", "a.flac b c", "a.flac b c.1"),
        ("a b.wav b.mp3", "a.wav a.mp3 b", "a b.wav b.mp3"),
        ("a.mp3 b", "a.wav b b.wav", "a.mp3 b"),
        ("a b", "a.opus b.m4a", "a.opus b.m4a"),
        (DECOMPOSED, COMPOSED, COMPOSED),
        (COMPOSED, f"{DECOMPOSED}.wav", f"{DECOMPOSED}.wav"),
        ("a b C#4", r"audio/a.wav C:\clips\b.mp3 x/C#4.wav", r"audio/a.wav C:\clips\b.mp3 x/C#4.wav"),
        (DECOMPOSED, "https://example.org/fl%C3%BBte.mp3?v=2", "https://example.org/fl%C3%BBte.mp3?v=2"),
        ("clips/a.wav clips/a.mp3", "a.mp3", "clips/a.wav a.mp3"),
        ("piano/a violin/a", "piano/a.wav violin/a.wav", "piano/a.wav violin/a.wav"),
        ("a", "piano/a.wav violin/a.wav", "a"),
        ("DC", "AC/DC", "DC"),
    ],
)
def test_match_item_ids_renames_only_unambiguous_rows(row_ids, voted_ids, expected):
    matched = match_item_ids(pd.DataFrame(index=row_ids.split()), voted_ids.split())
    assert matched.index.tolist() == expected.split()


def test_ambiguous_base_name_is_reported_as_missing():
    with pytest.raises(InputError, match=r"no features: 'piano/a.wav', 'violin/a.wav'"):
        select_item_rows(["piano/a.wav", "violin/a.wav"], pd.DataFrame({"x": [1]}, ["a"]), "features")


def test_validate_features_flattens_multi_indexes():
    index = pd.MultiIndex.from_tuples([("a.wav", 0, 3), ("b.wav", 0, 4)], names=["file", "start", "end"])
    columns = pd.MultiIndex.from_tuples([("mfcc", "mean", 1), ("mfcc", "std", 1)])
    table = validate_features(pd.DataFrame([[1, 2], [3, 4]], index, columns), items=["b"])
    assert table.to_dict("index") == {"b": {"mfcc.mean.1": 3, "mfcc.std.1": 4}}
