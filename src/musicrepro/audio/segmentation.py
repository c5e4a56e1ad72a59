"""Segments from frames: an open substitute for the Echo Nest's analysis (chapter: features_and_pca)."""

import itertools
import math

import numpy as np
import scipy.signal
from scipy.ndimage import gaussian_filter1d

from musicrepro.arrays import Floats, Indices
from musicrepro.audio.features import Analysis, normalize_chroma
from musicrepro.audio.frames import (
    FRAME_SECONDS,
    Frames,
    compute_mfccs,
    compute_power_floor,
    convert_to_decibels,
)
from musicrepro.audio.rhythm import estimate_rhythm

MIN_SEGMENT_FRAMES = round(0.08 / FRAME_SECONDS)
MAX_SEGMENT_FRAMES = round(1 / FRAME_SECONDS)
ONSET_LAG_FRAMES = 3
MIN_ONSET_DECIBELS = 2.0  # Averaged over the mel bands.
PEAK_TOLERANCE_DECIBELS = 0.5  # Without it, rounding would decide where a steady tone peaks.


def analyze_frames(frames: Frames) -> Analysis:
    """Segment a clip at its onsets, and describe each segment and the rhythm."""
    onset_strength = _compute_onset_strength(frames.bands)
    peaks, _ = scipy.signal.find_peaks(
        onset_strength, prominence=MIN_ONSET_DECIBELS, distance=MIN_SEGMENT_FRAMES, wlen=MAX_SEGMENT_FRAMES
    )
    onsets = peaks[peaks >= MIN_SEGMENT_FRAMES]
    starts = _split_long_segments([0, *onsets, len(onset_strength)])
    lengths = np.diff(starts, append=len(onset_strength))

    peak_power = frames.bands.max()
    timbre = np.array(
        [compute_mfccs(bands, peak_power, 12).mean(axis=0) for bands in np.split(frames.bands, starts[1:])]
    )
    timbre[:, 0] /= np.sqrt(frames.bands.shape[1])  # To dB, so that the level does not dominate the others.
    chroma = np.add.reduceat(frames.chroma, starts).astype(float) / lengths[:, None]
    levels = np.split(convert_to_decibels(frames.power.astype(float), frames.power.max()), starts[1:])
    peak_frames = [(level > level.max() - PEAK_TOLERANCE_DECIBELS).argmax() for level in levels]
    rhythm = estimate_rhythm(onset_strength, len(onsets))
    return Analysis(
        summary={"loudness": float(10 * np.log10(frames.power.mean())), **rhythm.summary},
        durations=lengths * FRAME_SECONDS,
        chroma=normalize_chroma(chroma + compute_power_floor(chroma.max())),
        timbre=timbre,
        start_loudness=np.array([level[0] for level in levels]),
        peak_loudness=np.array([level.max() for level in levels]),
        peak_times=np.array(peak_frames, dtype=float) * FRAME_SECONDS,
        beats=rhythm.beats,
        tatums=rhythm.tatums,
    )


def _compute_onset_strength(bands: Floats) -> Floats:
    """Return the mean rise of the bands over the next `ONSET_LAG_FRAMES`, in dB."""
    strength = np.zeros(len(bands))
    peak_power = 100 * bands.max()  # Raises the floor by 20 dB, to ignore background noise.
    for band in bands.T:
        level = gaussian_filter1d(convert_to_decibels(band, peak_power), 1)
        strength[:-ONSET_LAG_FRAMES] += np.maximum(level[ONSET_LAG_FRAMES:] - level[:-ONSET_LAG_FRAMES], 0)
    return strength / bands.shape[1]


def _split_long_segments(boundaries: list[int]) -> Indices:
    """Return the segments' first frames, after dividing any over `MAX_SEGMENT_FRAMES` into equal parts."""
    return np.concatenate(
        [
            np.linspace(start, end, math.ceil((end - start) / MAX_SEGMENT_FRAMES), False, dtype=np.intp)
            for start, end in itertools.pairwise(boundaries)
        ]
    )
