"""Short-time power, mel bands and chroma of a mono signal, computed block by block."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from musicrepro.arrays import Floats
from musicrepro.errors import InputError

SAMPLE_RATE = 16_000  # Low enough that common sample rates and MP3 bandwidths cover the analyzed range.
HOP_LENGTH = 128
FRAME_SECONDS = HOP_LENGTH / SAMPLE_RATE
POWER_WINDOW_LENGTH = 256
MEL_WINDOW_LENGTH = 512
CHROMA_WINDOW_LENGTH = 2048
#: In Hz: the centers of 40 bands and the two ends, evenly spaced on the mel scale, log(700 + Hz).
MEL_BAND_EDGES = np.geomspace(700 + 30, 700 + 7_400, 42) - 700
BASS_PITCHES = np.arange(36, 48)  # MIDI note numbers.
FFT_PITCHES = np.arange(48, 109)
RELATIVE_POWER_FLOOR = 1e-6  # 60 dB below a clip's peak.
ABSOLUTE_POWER_FLOOR = 1e-15
MIN_PEAK_DECIBELS = -90  # Relative to full scale, and just above the dither of 16-bit silence.


@dataclass(frozen=True)
class Frames:
    """A clip's power every `FRAME_SECONDS`, with leading and trailing silence trimmed.

    Attributes:
        power: (n,) the mean square of the samples.
        bands: (n, 40) the power in each mel band.
        chroma: (n, 12) the power in each pitch class.
    """

    power: Floats
    bands: Floats
    chroma: Floats


def compute_frames(blocks: Iterable[Floats]) -> Frames:
    """Analyze consecutive blocks of one channel at `SAMPLE_RATE`. Raise `InputError` if they are silent."""
    block_frames = [
        (
            (_apply_hann_window(windows, POWER_WINDOW_LENGTH) ** 2).sum(axis=1),
            _compute_power_spectrum(windows, MEL_WINDOW_LENGTH) @ _build_mel_filters(),
            _compute_chroma(windows),
        )
        for windows in _generate_windows(blocks)
    ]
    power, bands, chroma = map(np.concatenate, zip(*block_frames, strict=True))
    if power.max() < 10 ** (MIN_PEAK_DECIBELS / 10):
        raise InputError(f"the clip is silent (below {MIN_PEAK_DECIBELS} dBFS)")
    audible = np.flatnonzero(power > compute_power_floor(power.max()))
    # One silent frame is kept, or the initial level would depend on the alignment of the frames.
    kept = slice(audible[0] - 1, audible[-1] + 1)
    return Frames(np.maximum(power[kept], ABSOLUTE_POWER_FLOOR), bands[kept], chroma[kept])


def compute_power_floor(peak_power: float) -> float:
    """Return the power that counts as silence in a clip with this peak."""
    return max(RELATIVE_POWER_FLOOR * peak_power, ABSOLUTE_POWER_FLOOR)


def convert_to_decibels(power: Floats, peak_power: float) -> Floats:
    """Convert power to dB, with a floor 60 dB below ``peak_power``."""
    return 10 * np.log10(power + compute_power_floor(peak_power))


def compute_mfccs(bands: Floats, peak_power: float, count: int) -> Floats:
    """Return ``count`` MFCCs for each row of mel bands. Coefficient 0 is the level above the floor."""
    floor_decibels = convert_to_decibels(np.zeros(1, bands.dtype), peak_power)
    levels = convert_to_decibels(bands, peak_power) - floor_decibels
    return scipy.fft.dct(levels, norm="ortho")[:, :count].astype(float)


@functools.cache
def _build_mel_filters() -> Floats:
    """Build triangular filters. librosa has the same, but takes ten seconds to compile."""
    frequencies = np.fft.rfftfreq(MEL_WINDOW_LENGTH, 1 / SAMPLE_RATE)
    filters = [np.interp(frequencies, edges, [0, 1, 0]) for edges in sliding_window_view(MEL_BAND_EDGES, 3)]
    return np.array(filters, dtype="float32").T


@functools.cache
def _build_chroma_filters() -> Floats:
    """Build triangular filters for the pitches from C3 to C8, summed by pitch class."""
    frequencies = np.fft.rfftfreq(CHROMA_WINDOW_LENGTH, 1 / SAMPLE_RATE).clip(1)
    bin_pitches = 69 + 12 * np.log2(frequencies[:, None] / 440)
    filters = np.maximum(1 - np.abs(bin_pitches - FFT_PITCHES), 0)
    return (filters @ np.eye(12)[FFT_PITCHES % 12]).astype(np.float32)


@functools.cache
def _build_bass_kernels() -> Floats:
    """Build the cosine and sine DFT kernels of C2 to B2, where a semitone is narrower than an FFT bin.

    Each is scaled to measure the power in one semitone, as the filters of the higher pitches do.
    """
    cycles_per_sample = 440 * 2 ** ((BASS_PITCHES - 69) / 12) / SAMPLE_RATE
    phases = 2 * np.pi * np.outer(cycles_per_sample, np.arange(CHROMA_WINDOW_LENGTH))
    gains = np.sqrt(2 * cycles_per_sample * np.log(2) / 12)[:, None]
    kernels = np.vstack([gains * np.cos(phases), gains * np.sin(phases)])
    return _apply_hann_window(kernels, CHROMA_WINDOW_LENGTH).T.astype(np.float32)


def _compute_chroma(windows: Floats) -> Floats:
    cosine_parts, sine_parts = np.hsplit(np.ascontiguousarray(windows) @ _build_bass_kernels(), 2)
    bass_power = cosine_parts**2 + sine_parts**2
    return bass_power + _compute_power_spectrum(windows, CHROMA_WINDOW_LENGTH) @ _build_chroma_filters()


def _generate_windows(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Yield arrays of overlapping windows, one a row, over the signal padded with zeros at both ends."""
    padding = np.zeros(CHROMA_WINDOW_LENGTH)
    buffer: Floats = padding
    for block in itertools.chain(blocks, [padding]):
        buffer = np.concatenate([buffer, block], dtype="float32")
        if len(buffer) >= CHROMA_WINDOW_LENGTH:
            windows = sliding_window_view(buffer, CHROMA_WINDOW_LENGTH)[::HOP_LENGTH]
            yield windows
            buffer = buffer[HOP_LENGTH * len(windows) :]


def _apply_hann_window(windows: Floats, length: int) -> Floats:
    """Multiply the central ``length`` samples of each row by a Hann window of unit energy."""
    hann = np.hanning(length).astype(np.float32)
    start = (CHROMA_WINDOW_LENGTH - length) // 2
    return windows[:, start : start + length] * (hann / np.linalg.norm(hann))


def _compute_power_spectrum(windows: Floats, length: int) -> Floats:
    return np.abs(scipy.fft.rfft(_apply_hann_window(windows, length))) ** 2 * (2 / length)
