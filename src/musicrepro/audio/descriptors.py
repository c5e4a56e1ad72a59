"""Timbre descriptors of a single sound, beyond the paper's features (chapter: beyond_similarity).

The columns of a group share one unit, so a distance within a group needs no scaling.
No descriptor depends on the clip's gain, or on leading and trailing silence.
"""

import itertools
import math

import numpy as np

from musicrepro.arrays import Floats
from musicrepro.audio.frames import (
    ABSOLUTE_POWER_FLOOR,
    FRAME_SECONDS,
    MEL_BAND_EDGES,
    Frames,
    compute_mfccs,
    compute_power_floor,
)

WINDOW_EDGE_FRAMES = np.array([0, 4, 8, 16, 32, 64, 128, 256])  # From the onset: 32 ms to 2 s.
WINDOW_MFCC_COUNT = 8
ONSET_POWER_RATIO = 1e-3  # 30 dB below the peak, which is above the noise floor of most recordings.
LOUDNESS_EXPONENT = 0.3  # Stevens' power law.
SPECTRUM_EXPONENT = 0.15  # Stronger compression, so that weak high partials contribute.
FLUX_LAG_FRAMES = (2, 8)
FLUX_FLOOR = 0.01


def compute_descriptors(frames: Frames) -> dict[str, dict[str, float]]:
    """Return one clip's descriptors by group and name."""
    active = np.flatnonzero(frames.power >= ONSET_POWER_RATIO * frames.power.max())
    power = frames.power[active[0] : active[-1] + 1]
    bands = frames.bands[active[0] : active[-1] + 1]
    amplitude = np.sqrt(power / power.max())
    frame_weights = amplitude / amplitude.sum()
    spectra = _compute_loudness_fractions(bands, LOUDNESS_EXPONENT)
    mean_spectrum = _compute_loudness_fractions(bands.mean(axis=0), SPECTRUM_EXPONENT)

    # Frames past the end of the sound count as silence.
    window_bands = np.array(
        [
            bands[start:end].sum(axis=0) / (end - start)
            for start, end in itertools.pairwise(WINDOW_EDGE_FRAMES)
        ]
    )
    window_names = [_format_milliseconds(edge) for edge in WINDOW_EDGE_FRAMES[1:]]
    window_power = window_bands.sum(axis=1)
    window_loudness = (window_power / max(window_power.max(), ABSOLUTE_POWER_FLOOR)) ** LOUDNESS_EXPONENT
    window_mfccs = compute_mfccs(window_bands, window_bands.max(), WINDOW_MFCC_COUNT)
    return {
        "attack": _compute_attack(amplitude),
        "envelope": _compute_envelope(amplitude, frame_weights),
        "contour": dict(zip(window_names, window_loudness, strict=True)),
        "brightness": _compute_brightness(spectra, frame_weights),
        "spectrum": {f"band{band + 1}": fraction for band, fraction in enumerate(mean_spectrum)},
        "evolution": {
            f"{window_names[window]}_{coefficient + 1}": value
            for (window, coefficient), value in np.ndenumerate(window_mfccs)
        },
        "flux": {
            _format_milliseconds(lag): _compute_flux(spectra, frame_weights, lag) for lag in FLUX_LAG_FRAMES
        },
    }


def compute_b_weighting(frequencies: Floats) -> Floats:
    """Return the B-weighting of IEC 60651 at ``frequencies`` in Hz, as a factor on power."""
    squares = frequencies**2
    low, middle, high = (squares / (squares + corner**2) for corner in (20.598997, 158.48932, 12_194.217))
    return 10**0.017 * low**2 * middle * (1 - high) ** 2


def _compute_loudness_fractions(bands: Floats, exponent: float) -> Floats:
    """Raise B-weighted power to ``exponent``, and normalize each spectrum to sum to 1."""
    loudness = bands * compute_b_weighting(MEL_BAND_EDGES[1:-1]).astype(bands.dtype)
    loudness += compute_power_floor(loudness.max())
    loudness **= exponent
    loudness /= loudness.sum(axis=-1, keepdims=True)
    return loudness


def _format_milliseconds(frame_count: int) -> str:
    return f"{frame_count * FRAME_SECONDS * 1000:.0f}ms"


def _convert_to_log_seconds(frame_count: float) -> float:
    """Return log2 of a duration. The offset of two frames is the time resolution."""
    return float(np.log2((frame_count + 2) * FRAME_SECONDS))


def _compute_attack(amplitude: Floats) -> dict[str, float]:
    """Average the rise times to several thresholds, which is more stable than the time to one."""
    thresholds = np.linspace(0.1, 0.9, 9)
    envelope = np.r_[0, amplitude]
    crossings = np.searchsorted(np.maximum.accumulate(envelope), thresholds)
    slopes = envelope[crossings] - envelope[crossings - 1]
    crossing_times = crossings - (envelope[crossings] - thresholds) / slopes
    return {
        "early": _convert_to_log_seconds(crossing_times[1:5].mean() - crossing_times[0]),
        "late": _convert_to_log_seconds(crossing_times[5:].mean() - crossing_times[0]),
    }


def _compute_envelope(amplitude: Floats, frame_weights: Floats) -> dict[str, float]:
    return {
        "centroid": _convert_to_log_seconds(float(frame_weights @ np.arange(len(frame_weights)))),
        "effective_duration": _convert_to_log_seconds((amplitude**2).sum()),
        "duration": _convert_to_log_seconds(len(amplitude)),
    }


def _compute_brightness(spectra: Floats, frame_weights: Floats) -> dict[str, float]:
    """Return the spectral centroid, the spread and the centroid's standard deviation, in mel bands."""
    band_indices = np.arange(spectra.shape[1], dtype=spectra.dtype)
    mean_spectrum = frame_weights @ spectra
    centroid = float(mean_spectrum @ band_indices)
    return {
        "centroid": centroid,
        "spread": math.sqrt(mean_spectrum @ (band_indices - centroid) ** 2),
        "movement": math.sqrt(frame_weights @ (spectra @ band_indices - centroid) ** 2),
    }


def _compute_flux(spectra: Floats, frame_weights: Floats, lag: int) -> float:
    """Return log2 of the mean total variation distance between spectra ``lag`` frames apart."""
    distances = sum(np.abs(band[lag:] - band[:-lag]) for band in spectra.T) / 2
    pair_weights = np.minimum(frame_weights[lag:], frame_weights[:-lag])
    return float(np.log2(pair_weights @ distances / (pair_weights.sum() or 1) + FLUX_FLOOR))
