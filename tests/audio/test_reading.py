import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

from musicrepro.audio import descriptors, frames
from musicrepro.audio.features import PAPER_GROUPS, scale_audio_features
from musicrepro.audio.reading import EXTRA_GROUPS
from musicrepro.errors import InputError
from musicrepro.similarity import read_audio
from tests.audio.signals import SAMPLE_RATE, synthesize_melody, synthesize_note


def test_b_weighting_matches_iec_60651():
    expected = {31.62: -17.1, 100: -5.6, 316.2: -0.8, 1000: 0, 3981: -0.7, 7943: -2.9}  # IEC 60651, in dB
    actual = 10 * np.log10(descriptors.compute_b_weighting(np.array(list(expected))))
    assert actual == pytest.approx(list(expected.values()), abs=0.06)


@pytest.mark.parametrize("band", [3, 17, 39])
def test_pure_tone_power_is_in_its_mel_band(band):
    mel = np.linspace(*2595 * np.log10(1 + np.array([30, 7400]) / 700), 42)[1 + band]
    tone = np.sin(2 * np.pi * 700 * (10 ** (mel / 2595) - 1) * np.arange(8000) / frames.SAMPLE_RATE)
    bands = np.median(frames.compute_frames([tone]).bands, axis=0)
    assert (bands.argmax(), bands.sum()) == (band, pytest.approx(0.5, rel=0.06))


def test_read_audio_reads_each_format_and_skips_other_files(tmp_path):
    formats = ["aiff", "flac", "mp3", "ogg", "wav"]
    for suffix in formats:
        soundfile.write(
            tmp_path / f"é.{suffix}.{suffix.upper()}", np.tile(synthesize_melody(), 2), SAMPLE_RATE
        )
    for other in ("notes.txt", "._é.wav"):
        (tmp_path / other).write_text("not audio")
    (tmp_path / "old.wav").mkdir()
    with pytest.warns(UserWarning, match=r"not audio files: 'notes.txt', 'old.wav'\.$"):
        table = read_audio(tmp_path)
    assert list(table.index) == [f"é.{suffix}" for suffix in formats]
    assert tuple(table.columns.str.split(".").str[0].unique()) == PAPER_GROUPS + EXTRA_GROUPS
    for group, tolerance in {"chroma.": 0.03, "envelope.": 0.1, "brightness.": 0.2}.items():
        assert np.ptp(table.filter(like=group), axis=0).max() < tolerance
    assert set(table["slaney.segment_duration_mean"].round(1)) == {0.5}


def test_features_depend_on_neither_rate_nor_channels_nor_other_clips(tmp_path):
    soundfile.write(tmp_path / "mono.wav", synthesize_melody(16_000), 16_000, "FLOAT")
    expected = read_audio(tmp_path).loc["mono"]
    for rate, channels in ((22_050, 2), (44_100, 6), (96_000, 1)):
        soundfile.write(
            tmp_path / f"{rate}.wav", np.tile(synthesize_melody(rate)[:, None], channels), rate, "FLOAT"
        )
    table = read_audio(tmp_path)
    assert table.loc["mono"].equals(expected)
    np.testing.assert_allclose(table, np.tile(expected, (4, 1)), rtol=1e-3, atol=1e-2)


def test_descriptors_are_invariant_to_gain_and_padding(analyze_clips):
    padded = np.pad(synthesize_note(), (12_345, 40_000))
    table = analyze_clips(
        plain=synthesize_note(),
        quiet=synthesize_note() / 100,
        padded=padded,
        other=synthesize_note(attack=0.2, decay=0, rolloff=2),
    )
    assert table.loc["plain", "slaney.loudness"] - table.loc["quiet", "slaney.loudness"] == pytest.approx(
        40, abs=0.1
    )
    for group in EXTRA_GROUPS:
        distances = (table.filter(like=f"{group}.") - table.loc["plain"]).pow(2).sum(axis=1) ** 0.5
        assert max(distances["quiet"], distances["padded"]) < 0.15 * distances["other"], group


def test_descriptors_track_synthesis_parameters(analyze_clips):
    sustained = {"decay": 0, "seconds": 1.0}
    table = analyze_clips(
        plain=synthesize_note(**sustained),
        slow=synthesize_note(attack=0.4, **sustained),
        dull=synthesize_note(rolloff=3, **sustained),
        vibrato=synthesize_note(vibrato=0.001, **sustained),
        plucked=synthesize_note(decay=10, seconds=1.0),
    )
    assert table["attack.late"].idxmax() == "slow"
    assert 2 ** table.loc["slow", "attack.late"] == pytest.approx(0.65 * 0.4, abs=0.03)
    assert 2 ** table.loc["plain", "envelope.centroid"] == pytest.approx(0.5, abs=0.03)
    assert 2 ** table.loc["plucked", "envelope.centroid"] == pytest.approx(0.1, abs=0.03)
    assert table["contour.1024ms"].idxmin() == "plucked"
    assert table["brightness.centroid"].idxmin() == "dull"
    assert table["flux.64ms"].idxmax() == "vibrato"
    assert set(table.filter(like="chroma.").idxmax(axis=1)) == {"chroma.A"}


def test_sine_has_expected_loudness_and_chroma(analyze_clips):
    sine = 0.1 * np.sin(2 * np.pi * 523.25 * np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE)
    actual = analyze_clips(sine=sine).loc["sine"]
    assert actual["slaney.loudness"] == pytest.approx(10 * np.log10(0.1**2 / 2), abs=0.1)
    assert actual.filter(like="chroma.").nlargest(2).tolist() == pytest.approx([1, 0.1], abs=0.1)
    assert actual["chroma.C"] == 1


@pytest.mark.filterwarnings("error")
def test_clips_without_beats_get_finite_features_and_rhythm_defaults(analyze_clips):
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * SAMPLE_RATE)
    table = analyze_clips(
        click=np.pad([1.0], SAMPLE_RATE // 20),
        held=synthesize_note(seconds=5, decay=0),
        noise=noise,
        loud=noise * 32_768,
    )
    assert np.isfinite(table).all(axis=None)
    assert (table[["slaney.tempo", "slaney.tatum_length", "slaney.tatums_per_beat"]] == [0, 0, 2]).all(
        axis=None
    )
    assert scale_audio_features(table).stack().between(0, 1).all()


def test_frames_do_not_depend_on_block_boundaries():
    samples = synthesize_melody(frames.SAMPLE_RATE)
    expected, actual = (
        frames.compute_frames(np.split(samples, cuts)) for cuts in ([5], [5, 5, 3_000, 3_001, 40_000])
    )
    np.testing.assert_allclose(actual.bands, expected.bands, rtol=1e-4, atol=1e-12)


def test_read_audio_rejects_missing_directory_and_duplicate_ids(tmp_path):
    with pytest.raises(InputError, match="absent is not a directory"):
        read_audio(tmp_path / "absent")
    with pytest.raises(InputError, match="has no WAV"):
        read_audio(tmp_path)
    for name in ("a.wav", "a.flac", "b.wav"):
        soundfile.write(tmp_path / name, synthesize_note(), SAMPLE_RATE)
    with pytest.raises(InputError, match=r"clash: 'a.flac', 'a.wav'\.$"):
        read_audio(tmp_path)


def test_cache_is_keyed_by_content(tmp_path, analyze_clips, monkeypatch):
    first = analyze_clips(clip=synthesize_note(311)).loc["clip"]
    shutil.move(tmp_path / "clip.wav", tmp_path / "renamed.wav")
    with monkeypatch.context() as patch:
        patch.delattr(frames, "compute_frames")
        assert read_audio(tmp_path).loc["renamed"].equals(first)
    assert not analyze_clips(renamed=synthesize_note(370)).loc["renamed"].equals(first)


def test_workers_give_same_features_without_importing_decoder_in_parent(tmp_path, analyze_clips):
    expected = analyze_clips(a=synthesize_note(220), b=synthesize_melody())
    program = (
        "import os, sys; os.environ.update(MUSICREPRO_JOBS='2', MUSICREPRO_CACHE=sys.argv[1])\n"
        "from musicrepro.datasets.editions import get_edition\n"
        "from musicrepro.similarity import read_audio\n"
        "read_audio(sys.argv[1]).to_pickle(sys.argv[1] + '/features')\n"
        "sys.exit('av' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    pd.testing.assert_frame_equal(pd.read_pickle(tmp_path / "features"), expected, check_exact=True)


def test_every_pure_pitch_from_c2_to_b7_has_its_pitch_class():
    time = np.arange(frames.SAMPLE_RATE // 2) / frames.SAMPLE_RATE
    pitches = np.arange(36, 108)
    tones = np.sin(2 * np.pi * np.outer(440 * 2 ** ((pitches - 69) / 12), time))
    chroma = np.array([np.median(frames.compute_frames([tone]).chroma, axis=0) for tone in tones])
    assert chroma.argmax(axis=1).tolist() == (pitches % 12).tolist()
    # The bass kernels and the FFT filters measure power on one scale.
    np.testing.assert_allclose(chroma[4:].sum(axis=1), 0.5, rtol=0.1)
