from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from musicrepro.audio.reading import analyze_audio_files
from musicrepro.datasets import cyberlioz
from musicrepro.io.files import hash_file


def test_derive_votes_matches_brute_force():
    cluster_labels = pd.DataFrame(np.random.default_rng(0).integers(3, size=(4, 7)), columns=list("abcdefg"))
    expected = Counter()
    for _, labels in cluster_labels.iterrows():
        for pair in combinations(labels.index, 2):
            if labels[pair[0]] == labels[pair[1]]:
                expected.update((pair, odd) for odd in labels.index[labels != labels[pair[0]]])
    votes = cyberlioz.derive_votes(cluster_labels)
    actual = Counter()
    for triad, counts in zip(votes.items[votes.triads].tolist(), votes.counts, strict=True):
        for odd, count in zip(triad, counts, strict=True):
            actual[tuple(item for item in triad if item != odd), odd] = count
    assert actual == expected


def test_urls_escape_reserved_characters():
    assert len(cyberlioz.FILES) == 80
    assert not any(set(file.url) & set("#+") for file in cyberlioz.FILES)
    assert (
        sum(file.url.endswith("/demo/sounds/mp3/BBTb-explo-slap-C%231-mf.mp3") for file in cyberlioz.FILES)
        == 1
    )


def test_read_matches_known_counts_and_maps_files_to_sounds(require_files):
    data_directory = require_files(*cyberlioz.FILES)
    assert all(hash_file(file.inside(data_directory)) == file.checksum for file in cyberlioz.FILES)
    data = cyberlioz.read(data_directory)
    assert (len(data.all_votes.triads), data.all_votes.counts.sum()) == (75_820, 911_795)
    assert list(data.features.index) == list(data.votes.items)
    assert data.features.stack().between(0, 1).all()
    audio = analyze_audio_files(sorted(data_directory.glob("cyberlioz/*.mp3")))
    for sound, stem in {"ASax-ord": "ASax-ord-C4-mf", "ASax-ord-hi-reg": "ASax-ord-hi-reg-C6-mf"}.items():
        assert data.raw.loc[sound, audio.columns].tolist() == pytest.approx(audio.loc[stem].tolist())
    assert list(data.genres.columns[data.genres.loc["TTbn+W-ord-open"] == 1]) == ["TTbn", "ord"]
    sustained_c4 = audio.filter(like="chroma.").filter(like="-ord-C4", axis=0)
    assert (sustained_c4.idxmax(axis=1) == "chroma.C").mean() > 0.8

    assert np.array_equal(cyberlioz.read(data_directory).votes.triads, data.votes.triads)
    first, other = (
        set(map(tuple, sample.votes.triads)) for sample in (data, cyberlioz.read(data_directory, seed=1))
    )
    assert len(first) == len(other) == cyberlioz.SAMPLED_TRIAD_COUNT
    assert len(first & other) < 0.05 * len(first)
