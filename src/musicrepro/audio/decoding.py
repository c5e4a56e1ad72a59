"""Decode an audio file to mono blocks at `SAMPLE_RATE`, without holding the whole signal in memory."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import scipy.signal
from av.container import InputContainer

from musicrepro.arrays import Floats
from musicrepro.audio.frames import SAMPLE_RATE
from musicrepro.audio.headers import is_truncated, read_xing_frame_count, repair_piped_aiff
from musicrepro.errors import InputError

MAX_DURATION_HOURS = 6
#: FFmpeg detects a format by content. Other demuxers, such as those of playlists, open further files or URLs.
DEMUXERS = "wav,w64,aiff,flac,mp3,ogg,mov,aac,matroska,au,caf"
VALID_SAMPLE_RATES = range(1_000, 1_000_000)
MAX_SAMPLE_MAGNITUDE = 2.0**32  # Some programs store 32-bit integer samples as floats, unscaled.
MIN_DECODED_FRACTION = 0.95
MAX_PADDING_SAMPLES = 4 * 1152  # What a lossy encoder may add, and its decoder removes.
BLOCK_LENGTH = 2 * SAMPLE_RATE
RESAMPLER_OPTIONS = {"filter_size": "128"}  # The default of 32 attenuates the highest mel band.
HIGH_PASS_HERTZ = 10
MAX_DOWNMIX_POWER_LOSS = 10


def decode_audio(path: Path) -> Iterator[Floats]:
    """Yield consecutive mono blocks. Raise `InputError` if the file is damaged or too long."""
    try:
        with path.open("rb") as opened_file:
            if not opened_file.read(1):
                raise InputError("the file is empty")
            if is_truncated(opened_file):
                raise InputError("the file is truncated")
            file = repair_piped_aiff(opened_file)
            min_sample_count = _measure_min_duration(file) * SAMPLE_RATE
            sample_count = 0
            with _open_container(file) as container:
                for block in _remove_dc_offset(map(_downmix, _resample(_decode_frames(container)))):
                    sample_count += len(block)
                    yield block
    except av.error.PatchWelcomeError as error:
        raise InputError(
            "the encoding is unsupported, as in chained Ogg streams of different rates"
        ) from error
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"decoding failed ({error.strerror})") from error
    if not sample_count:
        raise InputError("the file has no samples")
    if sample_count < min_sample_count:
        raise InputError(f"the file is incomplete: only {sample_count / SAMPLE_RATE:.1f} s can be decoded")


def _open_container(file: BinaryIO) -> InputContainer:
    file.seek(0)
    container = av.open(file, "r", container_options={"format_whitelist": DEMUXERS})
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        container.close()
        raise InputError("the file has no audio stream in a supported codec")
    return container


def _measure_min_duration(file: BinaryIO) -> float:
    """Return the seconds that a complete file must decode to, and enforce the limits without decoding."""
    with _open_container(file) as container:
        stream = container.streams.audio[0]
        codec = stream.codec_context
        if codec.sample_rate not in VALID_SAMPLE_RATES:
            raise InputError(f"the sample rate of {codec.sample_rate:,} Hz is outside 1 kHz to 1 MHz")
        tick_seconds = float(stream.time_base or 0)
        seconds = 0.0
        for packet in container.demux(stream):
            seconds += (packet.duration or 0) * tick_seconds
            if seconds > MAX_DURATION_HOURS * 3600:
                raise InputError(f"the duration exceeds the limit of {MAX_DURATION_HOURS} hours")
        if container.format.name == "mp3":  # Here stream.duration may be an estimate from the bit rate.
            seconds = max(seconds, read_xing_frame_count(file) * codec.frame_size / codec.sample_rate)
        elif container.format.name not in ("aiff", "aac"):  # Likewise, or a placeholder.
            seconds = max(seconds, (stream.duration or 0) * tick_seconds)
        return MIN_DECODED_FRACTION * seconds - MAX_PADDING_SAMPLES / codec.sample_rate


def _decode_frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    for packet in container.demux(container.streams.audio[0]):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            # Tags between concatenated MP3 files reach the decoder as invalid packets.
            if container.format.name != "mp3":
                raise


def _resample(frames: Iterable[av.AudioFrame]) -> Iterator[Floats]:
    """Yield (channels, samples) blocks. In concatenated files, the rate and layout may change."""
    for _, run in itertools.groupby(frames, lambda frame: (frame.rate, frame.layout.name, frame.format.name)):
        resampler = av.AudioResampler("flt", None, SAMPLE_RATE, BLOCK_LENGTH, RESAMPLER_OPTIONS)
        for frame in itertools.chain(run, [None]):
            for block in resampler.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1).T.astype(float)


def _downmix(channels: Floats) -> Floats:
    """Average the channels. If they would cancel, first invert those of opposite polarity to the first."""
    if not (np.abs(channels) <= MAX_SAMPLE_MAGNITUDE).all():
        raise InputError(f"a sample is NaN or above {MAX_SAMPLE_MAGNITUDE:.0e}")
    mean = channels.mean(axis=0)
    covariances = channels @ (channels[0] - channels[0].mean())
    aligned_mean = np.where(covariances < 0, -1, 1) @ channels / len(channels)
    return aligned_mean if aligned_mean.var() > MAX_DOWNMIX_POWER_LOSS * mean.var() else mean


def _remove_dc_offset(blocks: Iterable[Floats]) -> Iterator[Floats]:
    pole = np.exp(-2 * np.pi * HIGH_PASS_HERTZ / SAMPLE_RATE)
    state = None
    for block in blocks:
        if state is None:  # Start in the steady state, so that an offset causes no transient.
            state = [-min(block[0], block.mean(), key=abs)]
        filtered, state = scipy.signal.lfilter([1, -1], [1, -pole], block, zi=state)
        yield filtered
