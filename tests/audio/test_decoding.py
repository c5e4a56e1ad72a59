import io
import struct
import time
import tracemalloc

import av
import numpy as np
import pytest
import soundfile

from musicrepro.audio import decoding, frames
from musicrepro.errors import InputError
from musicrepro.similarity import read_audio
from tests.audio.signals import SAMPLE_RATE, synthesize_melody, synthesize_note

MELODY_SECONDS = 3.5
ID3_TAG = b"ID3\4\0\0\0\1\0\0" + np.random.default_rng(0).bytes(2**14)


class Pipe:
    """An output that cannot seek, so that an encoder cannot fill in the sizes."""

    def __init__(self):
        self.buffer = io.BytesIO()
        self.write = self.buffer.write


def encode_with_ffmpeg(output, container_format, codec):
    frame = av.AudioFrame.from_ndarray(synthesize_melody(48_000).astype("float32")[None], "fltp", "mono")
    frame.sample_rate = 48_000
    with av.open(output, "w", format=container_format) as container:
        stream = container.add_stream(codec, rate=48_000, layout="mono")
        container.mux(stream.encode(frame) + stream.encode(None))


def encode_with_libsndfile(file_format, rate=SAMPLE_RATE):
    buffer = io.BytesIO()
    soundfile.write(buffer, synthesize_melody(rate), rate, format=file_format)
    return buffer.getvalue()


@pytest.fixture
def measure_seconds(tmp_path):
    def write_and_decode(name, content):
        (tmp_path / name).write_bytes(content)
        return sum(map(len, decoding.decode_audio(tmp_path / name))) / frames.SAMPLE_RATE

    return write_and_decode


def test_opus_and_m4a_give_the_features_of_wav(tmp_path):
    encode_with_ffmpeg(tmp_path / "aac.m4a", "ipod", "aac")
    encode_with_ffmpeg(tmp_path / "opus.opus", "opus", "libopus")
    encode_with_ffmpeg(tmp_path / "pcm.wav", "wav", "pcm_s16le")
    table = read_audio(tmp_path).filter(regex=r"^(chroma|envelope)\.")
    np.testing.assert_allclose(table.loc[["aac", "opus"]], table.loc[["pcm", "pcm"]], atol=0.05)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("aiff", "pcm_s16be"), ("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame")],
)
def test_file_written_to_pipe_is_decoded_whole(measure_seconds, suffix, codec):
    pipe = Pipe()
    encode_with_ffmpeg(pipe, suffix, codec)
    assert measure_seconds(f"a.{suffix}", pipe.buffer.getvalue()) == pytest.approx(MELODY_SECONDS, abs=0.06)


def test_aiff_with_placeholder_sizes_is_decoded_whole(measure_seconds):
    content = bytearray(encode_with_libsndfile("AIFF"))
    # What SoX writes to a pipe.
    struct.pack_into(">I", content, 4, 0x7F00002E)
    struct.pack_into(">I", content, content.index(b"COMM") + 10, 0x7F000000 // 2)
    struct.pack_into(">I", content, content.index(b"SSND") + 4, 0x7F000008)
    assert measure_seconds("a.aiff", content) == pytest.approx(MELODY_SECONDS, abs=0.01)


def test_variable_rate_mp3_without_xing_frame_is_decoded_whole(measure_seconds):
    content = encode_with_libsndfile("MP3", 44_100)
    second_frame = content.index(b"\xff\xfb", 4)
    assert b"Xing" in content[:second_frame]
    assert measure_seconds("a.mp3", content[second_frame:]) == pytest.approx(MELODY_SECONDS, abs=0.1)


@pytest.mark.parametrize(
    ("file_format", "separator", "second_rate"),
    [
        ("MP3", b"", SAMPLE_RATE),
        ("MP3", ID3_TAG, SAMPLE_RATE),
        ("MP3", b"", 44_100),
        ("OGG", b"", SAMPLE_RATE),
    ],
    ids=["mp3", "mp3 with tag", "mp3 with two rates", "ogg"],
)
def test_concatenated_files_are_decoded_whole(measure_seconds, file_format, separator, second_rate):
    content = (
        encode_with_libsndfile(file_format) + separator + encode_with_libsndfile(file_format, second_rate)
    )
    assert measure_seconds(f"a.{file_format}", content) == pytest.approx(2 * MELODY_SECONDS, abs=0.2)


def test_truncation_is_detected_after_long_metadata(measure_seconds):
    wav = encode_with_libsndfile("WAV")
    comment = b"LIST" + struct.pack("<I", 2012) + b"INFOICMT" + struct.pack("<I", 2000) + b"\xe9" * 2000
    contents = {"a.wav": wav[:36] + comment + wav[36:], "a.mp3": ID3_TAG + encode_with_libsndfile("MP3")}
    for name, content in contents.items():
        assert measure_seconds(name, content) == pytest.approx(MELODY_SECONDS, abs=0.01)
        with pytest.raises(InputError, match=r"truncated|incomplete"):
            measure_seconds(name, content[: len(content) * 3 // 4])


def test_playlist_is_not_followed(tmp_path, measure_seconds, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("other.wav", synthesize_note(), SAMPLE_RATE)
    with pytest.raises(InputError, match="decoding failed"):
        measure_seconds("playlist.wav", b"ffconcat version 1.0\nfile other.wav\n")


def test_overlong_file_is_rejected_without_decoding(tmp_path):
    with soundfile.SoundFile(tmp_path / "long.flac", "w", 1000, 1) as file:
        for _ in range(decoding.MAX_DURATION_HOURS + 1):
            file.write(np.zeros(3600 * 1000, dtype=np.int16))
    start_time = time.process_time()
    with pytest.raises(InputError, match=r"long\.flac: the duration exceeds the limit of 6 hours"):
        read_audio(tmp_path)
    assert time.process_time() - start_time < 10  # The analysis would take a minute.


def test_inverted_channel_does_not_cancel(analyze_clips):
    melody = synthesize_melody()
    table = analyze_clips(
        mono=melody,
        inverted=np.column_stack([melody, -melody]),
        unbalanced=np.column_stack([1.1 * melody, -0.9 * melody]),
    )
    np.testing.assert_allclose(table, table.loc[["mono"] * 3], rtol=1e-3, atol=1e-3)


def test_one_error_names_every_damaged_file(tmp_path):
    soundfile.write(tmp_path / "sound.wav", synthesize_note(), SAMPLE_RATE)
    soundfile.write(tmp_path / "no samples.wav", [], SAMPLE_RATE)
    soundfile.write(tmp_path / "nan.wav", [0.1, np.nan, 0.2], SAMPLE_RATE, "FLOAT")
    soundfile.write(tmp_path / "huge.wav", [0.1, 1e30, 0.2], SAMPLE_RATE, "FLOAT")
    soundfile.write(tmp_path / "one hertz.wav", synthesize_note(), 1)
    soundfile.write(tmp_path / "silent.wav", np.zeros(SAMPLE_RATE), SAMPLE_RATE)
    soundfile.write(tmp_path / "constant.wav", np.full(SAMPLE_RATE, 0.5), SAMPLE_RATE)
    (tmp_path / "text.mp3").write_text("not audio")
    (tmp_path / "empty.flac").touch()
    for suffix in ("wav", "aiff", "flac", "mp3", "ogg"):
        soundfile.write(
            path := tmp_path / f"half {suffix}.{suffix}", np.tile(synthesize_melody(), 3), SAMPLE_RATE
        )
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cannot be analyzed") as error:
        read_audio(tmp_path)
    named = {line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]}
    assert named == {path.name for path in tmp_path.iterdir()} - {"sound.wav"}


def test_files_without_declared_length_are_accepted(tmp_path):
    soundfile.write(path := tmp_path / "piped.wav", synthesize_note(), SAMPLE_RATE)
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    soundfile.write(path := tmp_path / "with cover.mp3", synthesize_note(), SAMPLE_RATE)
    cover = b"ID3\4\0\0\0\4\0\0" + bytes(2**16)
    path.write_bytes(cover + path.read_bytes().replace(b"Xing", bytes(4)))
    assert read_audio(tmp_path)["chroma.A"].tolist() == [1, 1]


def test_dc_offset_is_removed(analyze_clips):
    sound = np.pad(synthesize_note(), SAMPLE_RATE // 2)
    table = analyze_clips(plain=sound, offset=sound + 0.05).filter(
        regex="^(attack|envelope|contour|chroma)\\."
    )
    np.testing.assert_allclose(table.loc["offset"], table.loc["plain"], atol=0.05)


def test_asymmetric_waveform_is_not_treated_as_dc_offset(analyze_clips):
    time = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    pulses = sum(np.cos(2 * np.pi * 262 * n * time) for n in range(1, 9)) * np.minimum(time / 0.05, 1) / 10
    table = analyze_clips(soon=np.pad(pulses, 2_000), late=np.pad(pulses, 3 * SAMPLE_RATE)).filter(
        regex="attack|contour"
    )
    np.testing.assert_allclose(table.loc["soon"], table.loc["late"], atol=0.1)


def test_peak_memory_is_below_decoded_size(tmp_path, analyze_clips):
    analyze_clips(first=synthesize_note())  # so that imports are not counted
    second = np.tile(synthesize_note(seconds=1, rate=48_000)[:, None], 2)
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 48_000, 2) as file:
        for _ in range(120):
            file.write(second)
    tracemalloc.start()
    actual = read_audio(tmp_path).loc["long"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert actual["slaney.tempo"] == pytest.approx(60, rel=0.01)
    assert peak < 120 * second.astype(np.float32).nbytes / 3
