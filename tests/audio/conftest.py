import pytest
import soundfile

from musicrepro.similarity import read_audio
from tests.audio.signals import SAMPLE_RATE


@pytest.fixture
def analyze_clips(tmp_path):
    def write_and_read(**clips):
        for name, samples in clips.items():
            soundfile.write(tmp_path / f"{name}.wav", samples, SAMPLE_RATE, "FLOAT")
        return read_audio(tmp_path)

    return write_and_read
