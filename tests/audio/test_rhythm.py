import numpy as np
import pytest

from musicrepro.audio import frames
from musicrepro.audio.segmentation import analyze_frames
from tests.audio.signals import synthesize_note


def analyze_click_track(tempo, gains, seconds=8):
    time = np.arange(800) / frames.SAMPLE_RATE
    click = 0.3 * np.sin(2 * np.pi * 1000 * time) * np.exp(-120 * time)
    signal = np.zeros(seconds * frames.SAMPLE_RATE + len(click))
    for index, onset in enumerate(np.arange(0, seconds, 60 / tempo)):
        start = int(onset * frames.SAMPLE_RATE)
        signal[start : start + len(click)] += gains[index % len(gains)] * click
    return analyze_frames(frames.compute_frames([signal])).summary


@pytest.mark.parametrize("tempo", [60, 75, 92, 108, 120, 137, 155, 174, 195])
def test_click_track_has_its_tempo_and_time_signature(tempo):
    for gains, time_signature in (([1, 0.5, 0.5, 0.5], 4), ([1, 0.5, 0.5], 3), ([1], 4)):
        summary = analyze_click_track(tempo, gains)
        assert summary["tempo"] == pytest.approx(tempo, rel=0.01)
        assert summary["time_signature"] == time_signature


def test_soft_eighth_notes_do_not_double_the_tempo():
    assert analyze_click_track(2 * 87, [1, 0.15, 0.5, 0.15])["tempo"] == pytest.approx(87, rel=0.01)


@pytest.mark.parametrize(("tempo", "meter", "tatum_count"), [(100, 3, 1), (120, 4, 2), (84, 4, 3)])
def test_rhythm_matches_synthesized_pattern(analyze_clips, tempo, meter, tatum_count):
    tatum = 60 / tempo / tatum_count
    bar = [1.0 if n == 0 else 0.12 if n % tatum_count else 0.3 for n in range(meter * tatum_count)]
    drums = np.concatenate(
        [gain * synthesize_note(seconds=tatum, attack=0.002, decay=40) for gain in bar * 6]
    )
    actual = analyze_clips(drums=drums).loc["drums"].filter(like="slaney.").rename(lambda name: name[7:])
    assert actual["tempo"] == pytest.approx(tempo, rel=0.02)
    assert (actual["time_signature"], round(actual["tatums_per_beat"])) == (meter, tatum_count)
    assert actual["segment_duration_mean"] == pytest.approx(tatum, rel=0.05)
    assert actual["beat_variance"] < 1e-3
