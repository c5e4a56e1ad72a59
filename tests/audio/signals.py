"""Synthetic test signals."""

import numpy as np

SAMPLE_RATE = 22_050


def synthesize_note(
    frequency=440.0, seconds=0.6, rate=SAMPLE_RATE, attack=0.02, decay=3.0, rolloff=1.0, vibrato=0.0
):
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * frequency * (time + vibrato * np.sin(2 * np.pi * 6 * time))
    wave = sum(np.sin(harmonic * phase) / harmonic**rolloff for harmonic in range(1, 9))
    envelope = np.minimum(time / attack, 1) * np.exp(-decay * time) * np.minimum((seconds - time) / 0.02, 1)
    return 0.2 * wave * envelope


def synthesize_melody(rate=SAMPLE_RATE):
    frequencies = (262, 330, 392, 523, 440, 349, 294)
    return np.concatenate([synthesize_note(frequency, 0.5, rate, decay=8) for frequency in frequencies])


def synthesize_song(rng, tempo, rolloff, drum_gain, decay, seconds=10, rate=16_000):
    """A random melody in a random key over noise drums, cut at a random time like an excerpt."""
    key = rng.integers(52, 64)
    beat_seconds = 60 / tempo
    scale = [
        synthesize_note(440 * 2 ** ((key + step - 69) / 12), beat_seconds, rate, decay=decay, rolloff=rolloff)
        for step in (0, 2, 4, 7, 9)
    ]
    time = np.arange(len(scale[0])) / rate
    drum = drum_gain * rng.normal(size=len(time)) * np.exp(-30 * time)
    beat_count = int(seconds / beat_seconds) + 2
    beats = [rng.uniform(0.4, 1) * scale[rng.integers(5)] + drum for _ in range(beat_count)]
    return np.concatenate(beats)[rng.integers(len(time)) :][: seconds * rate]
