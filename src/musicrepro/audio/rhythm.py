"""Tempo, beats, tatums and time signature from onset strength (chapter: features_and_pca)."""

from dataclasses import dataclass

import numpy as np
import scipy.signal
from scipy.ndimage import gaussian_filter1d

from musicrepro.arrays import Floats, Indices
from musicrepro.audio.features import NO_RHYTHM
from musicrepro.audio.frames import FRAME_SECONDS

# Beat periods in frames, for 240, 120 and 40 beats a minute.
MIN_BEAT_LAG = round(60 / 240 / FRAME_SECONDS)
PRIOR_BEAT_LAG = round(60 / 120 / FRAME_SECONDS)
MAX_BEAT_LAG = round(60 / 40 / FRAME_SECONDS)
MIN_DOUBLED_BEAT_LAG = round(60 / 210 / FRAME_SECONDS)  # Faster uniform pulses count as eighth notes.
UNIFORM_PULSE_RATIO = 0.97
TIME_SIGNATURES = (4, 3, 5, 7)  # In order of preference, where their correlations are within the tolerance.
TIME_SIGNATURE_TOLERANCE = 0.002
FIRST_ONSET_FRAMES = 12  # Trimming the leading silence cuts into the first onset, so it is left out.
MIN_BEAT_COUNT = 4
MIN_BEAT_CORRELATION = 0.2


@dataclass(frozen=True)
class Rhythm:
    """The fields of `Analysis` that describe rhythm. A confidence is the autocorrelation at that period."""

    summary: dict[str, float]
    beats: Floats
    tatums: Floats


def estimate_rhythm(onset_strength: Floats, onset_count: int) -> Rhythm:
    """Estimate the rhythm, or return the paper's defaults if the onsets are not periodic."""
    no_rhythm = Rhythm(NO_RHYTHM, np.empty(0), np.empty(0))
    lags = np.arange(MIN_BEAT_LAG, min(MAX_BEAT_LAG, len(onset_strength) // MIN_BEAT_COUNT) + 1)
    if onset_count < MIN_BEAT_COUNT - 1 or not lags.size:
        return no_rhythm
    centered = gaussian_filter1d(onset_strength - onset_strength.mean(), 2)
    correlation = _compute_autocorrelation(centered[FIRST_ONSET_FRAMES:])
    beat_lag = _select_beat_lag(correlation, lags)
    if correlation[beat_lag] < MIN_BEAT_CORRELATION:
        return no_rhythm

    peak_lags = np.arange(beat_lag - 4, beat_lag + 5)
    beat_period = float(np.average(peak_lags, weights=correlation[peak_lags]))
    beats = _track_beats(centered, beat_lag)
    tatums_per_beat = max(
        count for count in (1, 2, 3, 4) if correlation[round(beat_lag / count)] >= correlation[beat_lag] / 3
    )
    tatums = np.linspace(beats[:-1], beats[1:], tatums_per_beat, endpoint=False).T.ravel()
    bar_correlations = {count: _get_peak(correlation, count * beat_period) for count in TIME_SIGNATURES}
    threshold = max(bar_correlations.values()) - TIME_SIGNATURE_TOLERANCE
    time_signature = next(count for count in TIME_SIGNATURES if bar_correlations[count] >= threshold)
    summary = {
        "tempo": 60 / beat_period / FRAME_SECONDS,
        "tempo_confidence": correlation[beat_lag],
        "time_signature": time_signature,
        "time_signature_confidence": bar_correlations[time_signature],
        "tatum_confidence": correlation[round(beat_lag / tatums_per_beat)],
    }
    return Rhythm(summary, beats, tatums)


def _compute_autocorrelation(signal: Floats) -> Floats:
    """Return the non-negative autocorrelation, normalized at each lag by the energy of the overlap.

    It is 0 at lags above two thirds of the length, where the overlap is too short for an estimate.
    """
    max_lag = (max(TIME_SIGNATURES) + 1) * MAX_BEAT_LAG
    lags = np.arange(min(max_lag, 2 * len(signal) // 3) + 1)
    products = scipy.signal.correlate(np.pad(signal, (0, lags[-1])), signal, "valid", "fft")
    head_energy = np.cumsum(signal**2)[-1 - lags]
    tail_energy = np.cumsum(signal[::-1] ** 2)[-1 - lags]
    correlation = np.clip(products / np.sqrt(head_energy * tail_energy), 0, 1)
    return np.pad(correlation, (0, max_lag - lags[-1]))


def _select_beat_lag(correlation: Floats, lags: Indices) -> int:
    """Maximize the correlation under a log-normal tempo prior, then double the tempo if all pulses are alike."""
    prior = np.exp(-0.5 * np.log2(lags / PRIOR_BEAT_LAG) ** 2)
    lag = int(lags[(correlation[lags] * prior).argmax()])
    half_lag = round(lag / 2)
    is_uniform = _get_peak(correlation, half_lag) >= UNIFORM_PULSE_RATIO * _get_peak(correlation, lag)
    return half_lag if is_uniform and half_lag >= MIN_DOUBLED_BEAT_LAG else lag


def _get_peak(correlation: Floats, lag: float) -> float:
    """Return the maximum within two frames of ``lag``, interpolated between frames by a parabola."""
    start = round(lag) - 2
    index = start + int(correlation[start : start + 5].argmax())
    left, center, right = correlation[index - 1 : index + 2]
    if center <= max(left, right):
        return float(center)
    return float(min(1, center + (left - right) ** 2 / (8 * (2 * center - left - right))))


def _track_beats(onset_strength: Floats, beat_lag: int) -> Floats:
    """Return the times in seconds at which six cycles of a windowed cosine best match the onsets."""
    offsets = np.arange(-3 * beat_lag, 3 * beat_lag + 1)
    kernel = np.cos(2 * np.pi * offsets / beat_lag) * np.hanning(len(offsets))
    response = scipy.signal.oaconvolve(onset_strength, kernel, "same")
    return scipy.signal.find_peaks(response, distance=beat_lag / 2)[0] * FRAME_SECONDS
