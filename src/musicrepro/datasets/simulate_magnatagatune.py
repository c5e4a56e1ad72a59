"""Simulated clips and odd-one-out votes in MagnaTagATune's formats, from a planted metric.

Sizes and long tails imitate the original. No setting is fitted to a published number, but the
metric weighs the feature groups in the order that the paper reports.
"""

import csv
import tempfile
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from musicrepro.arrays import Floats, Indices
from musicrepro.audio.features import PITCH_CLASSES, TIMBRE_COEFFICIENTS
from musicrepro.compute.cache import cached
from musicrepro.datasets import magnatagatune
from musicrepro.datasets.long_tail import allocate_counts
from musicrepro.datasets.similarity_data import SimilarityData
from musicrepro.similarity.feature_tables import join_groups, scale_columns

CLIP_SECONDS = 29.0
INVERSE_TEMPERATURE = 3.0  # log-odds of a vote per mean squared distance
BEATLESS_CLIP_STRIDE = 25
UNTAGGED_PROBABILITY = 0.25
GROUP_SCALES = {"chroma": 0.0, "timbre": 2.0, "slaney": 4.0, "genre": 0.5}

_SEGMENT_TEMPLATE = (
    '<segment start="%.3f" duration="%.3f"><loudness>'
    '<dB time="0">%.2f</dB><dB time="%.3f" type="max">%.2f</dB></loudness>'
    f"<pitches>{'<pitch>%.3f</pitch>' * 12}</pitches><timbre>{'<coeff>%.2f</coeff>' * 12}</timbre>"
    "</segment>\n"
)


@dataclass(frozen=True)
class PlantedMetric:
    """The odd one is most often the clip opposite the pair with the least ``(x - y)' metric (x - y)``.

    Attributes:
        true_features: Each clip's x in [0, 1], by id. The reader's features of the same names are
            noisy measurements of these.
        metric: The positive semidefinite matrix, with the feature names on both axes.
        ids_without_beats: Clips whose analysis has no beats.
        ids_without_analysis: Clips that have no member in the archive.
    """

    true_features: pd.DataFrame
    metric: pd.DataFrame
    ids_without_beats: tuple[str, ...]
    ids_without_analysis: tuple[str, ...]


@cached
def load() -> SimilarityData:
    """Simulate the data set at the original's size, and read it with `magnatagatune.read`."""
    with tempfile.TemporaryDirectory() as data_directory:
        write(Path(data_directory))
        data = magnatagatune.read(Path(data_directory))
    return replace(data, notes=("Votes, analyses and tags are all simulated.",))


def write(
    data_directory: Path,
    seed: int = 0,
    *,
    triads: int = 346,
    clips: int = 1_019,
    rows: int = 533,
    votes: int = 7_650,
) -> PlantedMetric:
    """Write the three tables and the archive of analyses where `magnatagatune.read` expects them.

    Args:
        data_directory: The root of the output, laid out like the download cache.
        seed: The same seed gives the same bytes.
        triads: The number of distinct sets of three clips. No two share a pair.
        clips: From 2.5 to 3 times ``triads``; below 3 times, some clips are in two triads.
        rows: At least ``triads``; each further row repeats a triad in a shuffled order.
        votes: At least ``rows``.
    """
    min_clips = 3 * triads - triads // 2
    if not min_clips <= clips <= 3 * triads:
        raise ValueError(
            f"With triads={triads}, clips must be from {min_clips} to {3 * triads}, not {clips}."
        )
    rng = np.random.default_rng(seed)
    ids = pd.Index(np.arange(1, clips + 1).astype(str))
    mp3_paths = np.array([f"{int(clip_id) % 16:x}/simulated_clip-{clip_id}.mp3" for clip_id in ids])
    feature_groups = _draw_feature_groups(rng, ids)
    true_features = scale_columns(join_groups(feature_groups))
    planted = PlantedMetric(
        true_features,
        _draw_metric(rng, true_features.columns),
        ids_without_beats=tuple(ids[::BEATLESS_CLIP_STRIDE]),
        ids_without_analysis=(ids[-1],),
    )

    row_triads = _draw_triads(rng, triads, clips, rows)
    fields = {
        "id": ids.to_numpy()[row_triads],
        "numvotes": _draw_votes(rng, planted, row_triads, votes),
        "mp3_path": mp3_paths[row_triads],
    }
    comparisons = {
        f"clip{column + 1}_{field}": values[:, column]
        for field, values in fields.items()
        for column in range(3)
    }
    tables = {
        magnatagatune.COMPARISONS: pd.DataFrame(comparisons),
        magnatagatune.CLIP_INFO: _make_clip_info(ids).assign(mp3_path=mp3_paths),
        magnatagatune.ANNOTATIONS: _draw_annotations(rng, feature_groups["genre"]).assign(mp3_path=mp3_paths),
    }
    Path(data_directory, magnatagatune.COMPARISONS.path).parent.mkdir(parents=True, exist_ok=True)
    for file, table in tables.items():
        path = Path(data_directory, file.path)
        table.to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n")

    chroma = feature_groups["chroma"].to_numpy()
    timbre = feature_groups["timbre"].to_numpy()
    slaney = feature_groups["slaney"].to_numpy()
    with zipfile.ZipFile(Path(data_directory, magnatagatune.ANALYSES.path), "w") as archive:
        for index, clip_id in enumerate(ids):
            if clip_id in planted.ids_without_analysis:
                continue
            tempo, loudness = slaney[index]
            has_beats = clip_id not in planted.ids_without_beats
            xml = _draw_analysis(rng, chroma[index], timbre[index], tempo, loudness, has_beats)
            # An explicit ZipInfo has a fixed date, which keeps the bytes reproducible.
            member = zipfile.ZipInfo(f"mp3_echonest_xml/{mp3_paths[index]}.xml")
            archive.writestr(member, xml, zipfile.ZIP_DEFLATED, compresslevel=1)
    return planted


def _draw_feature_groups(rng: np.random.Generator, ids: pd.Index) -> dict[str, pd.DataFrame]:
    """Draw each clip's unscaled true features. Timbre, tempo and loudness depend on the main genre."""
    genre_names = list(magnatagatune.GENRE_TAGS)
    clip_count = len(ids)
    frequencies = rng.permutation(1 / np.arange(1, len(genre_names) + 1))
    main_genres, second_genres = rng.choice(
        len(genre_names), (2, clip_count), p=frequencies / frequencies.sum()
    )
    genres = np.zeros((clip_count, len(genre_names)), dtype=int)
    genres[np.arange(clip_count), main_genres] = 1
    genres[np.arange(clip_count), second_genres] = 1
    genre_means = rng.normal(size=(len(genre_names), 14))
    latent = (genre_means[main_genres] + rng.normal(size=(clip_count, 14))) / np.sqrt(2)
    chroma = rng.beta(2, 3, (clip_count, 12))
    return {
        "chroma": pd.DataFrame(chroma / chroma.max(axis=1, keepdims=True), ids, PITCH_CLASSES),
        "timbre": pd.DataFrame(latent[:, :12] * np.linspace(40, 15, 12), ids, TIMBRE_COEFFICIENTS),
        "slaney": pd.DataFrame(
            {"tempo": 115 * 1.2 ** latent[:, 12], "loudness": 4 * latent[:, 13] - 18}, ids
        ),
        "genre": pd.DataFrame(genres, ids, genre_names),
    }


def _draw_metric(rng: np.random.Generator, columns: pd.Index) -> pd.DataFrame:
    """Draw a diagonal plus rank-2 matrix, with each feature scaled by its entry in `GROUP_SCALES`."""
    scales = columns.str.split(".").str[0].map(GROUP_SCALES).to_numpy()
    diagonal = np.diag(rng.exponential(size=len(columns)))
    projection = np.vstack([diagonal, rng.normal(size=(2, len(columns)))]) * scales
    return pd.DataFrame(projection.T @ projection, columns, columns)


def _draw_triads(rng: np.random.Generator, triad_count: int, clip_count: int, row_count: int) -> Indices:
    """Draw ``row_count`` rows of three clip indices, of which ``triad_count`` are distinct as sets."""
    # Each of the first triads reuses one clip from a different one of the last triads.
    reuse_indices = np.arange(3 * triad_count - clip_count)
    indices = np.insert(np.arange(clip_count), 2 * reuse_indices, clip_count - 1 - 3 * reuse_indices)
    triads = rng.permutation(clip_count)[indices].reshape(triad_count, 3)
    rows_per_triad = allocate_counts(rng, row_count, np.ones(triad_count))
    return rng.permuted(np.repeat(triads, rows_per_triad, axis=0), axis=1)


def _draw_votes(
    rng: np.random.Generator, planted: PlantedMetric, triads: Indices, vote_count: int
) -> Indices:
    """Draw each row's votes from a softmax over the squared distance between the other two clips."""
    points = planted.true_features.to_numpy()[triads]
    differences = np.roll(points, 1, axis=1) - np.roll(points, 2, axis=1)
    distances = np.einsum("rpi,ij,rpj->rp", differences, planted.metric.to_numpy(), differences)
    votes_per_row = allocate_counts(rng, vote_count, rng.lognormal(size=len(triads)))
    return rng.multinomial(
        votes_per_row, softmax(-INVERSE_TEMPERATURE * distances / distances.mean(), axis=1)
    )


def _make_clip_info(ids: pd.Index) -> pd.DataFrame:
    album_ids = (ids.astype(int) // 5 + 1).astype(str)
    return pd.DataFrame(
        {
            "clip_id": ids,
            "track_number": 1,
            "title": "Simulated clip " + ids,
            "artist": "Simulated artist " + album_ids,
            "album": "Simulated album " + album_ids,
            "url": "albums/simulated-" + album_ids + "/",
            "segmentStart": 0,
            "segmentEnd": int(CLIP_SECONDS),
            "original_url": "",
        }
    )


def _draw_annotations(rng: np.random.Generator, genres: pd.DataFrame) -> pd.DataFrame:
    """Leave some clips untagged, and tag the others with a random spelling of each of their genres."""
    is_tagged = rng.random(len(genres)) >= UNTAGGED_PROBABILITY
    tags = {}
    for genre, synonyms in magnatagatune.GENRE_TAGS.items():
        spellings = rng.choice([genre, *synonyms], len(genres))
        for tag in (genre, *synonyms):
            tags[tag] = genres[genre].where(is_tagged & (spellings == tag), 0)
    return pd.DataFrame(tags).reset_index(names="clip_id")


def _draw_analysis(
    rng: np.random.Generator, chroma: Floats, timbre: Floats, tempo: float, loudness: float, has_beats: bool
) -> str:
    """Draw Echo Nest XML whose segments form four clusters around the clip's true features."""
    segment_count = rng.integers(30, 90)
    durations = CLIP_SECONDS * rng.dirichlet(np.full(segment_count, 4.0))
    cluster_labels = rng.integers(4, size=segment_count)
    offsets = rng.normal(size=(4, 24))[cluster_labels] + rng.normal(0, 0.5, (segment_count, 24))
    peak_loudness = loudness + rng.normal(3, 2, segment_count)
    segments = np.column_stack(
        [
            durations.cumsum() - durations,
            durations,
            peak_loudness - rng.gamma(4, 2, segment_count),
            durations * rng.beta(2, 8, segment_count),
            peak_loudness,
            np.clip(chroma + 0.1 * offsets[:, :12], 0, 1),
            timbre + 10 * offsets[:, 12:],
        ]
    )
    segments_xml = _SEGMENT_TEMPLATE * segment_count % tuple(segments.ravel().tolist())

    tatums_per_beat = rng.integers(2, 5)
    beat_count = int(CLIP_SECONDS * tempo / 60) if has_beats else 0
    tatum_times = (rng.normal(1, 0.02, beat_count * tatums_per_beat) * 60 / tempo / tatums_per_beat).cumsum()
    beat_template = (
        "<beat>" + f'<tatum conf="{rng.random():.3f}">%.3f</tatum>' * tatums_per_beat + "</beat>\n"
    )
    beats_xml = beat_template * beat_count % tuple(tatum_times.tolist())
    tempo_confidence = rng.uniform(0, 1 if has_beats else 0)
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<Analysis><track duration="{CLIP_SECONDS}" '
        f'loudness="{loudness:.3f}" tempo="{tempo:.3f}" tempoConfidence="{tempo_confidence:.3f}" '
        f'timeSignature="{rng.choice([3, 4, 4, 4, 5])}" timeSignatureConfidence="{rng.random():.3f}" '
        f'key="{chroma.argmax()}" mode="{rng.integers(2)}">\n'
        f"<meter>{beats_xml}</meter><segments>{segments_xml}</segments></track></Analysis>\n"
    )
