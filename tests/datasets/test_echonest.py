import re
import zipfile

import pytest

from musicrepro.audio.features import NO_RHYTHM, compute_slaney_features
from musicrepro.datasets import echonest
from musicrepro.errors import InputError

METER = """<meter><bar><beat><tatum conf="0.2">0.5</tatum><tatum conf="0.4">0.75</tatum></beat>
<beat><tatum conf="0.9">1.0</tatum></beat></bar></meter>"""
PITCHES = "".join(f'<pitch class="{n}">{n / 16}</pitch>' for n in range(12))
TIMBRE = "".join(f"<coeff>{-n}</coeff>" for n in range(12))
SEGMENT = f"""<segment start="0" duration="0.25"><loudness><dB time="0">-60</dB>
<dB time="0.125" type="max">-10</dB><dB time="0.25">-30</dB></loudness>
<pitches>{PITCHES}</pitches><timbre>{TIMBRE}</timbre></segment>"""
XML = f"""<Analysis><track duration="29" loudness="-12.5" tempo="120" tempoConfidence="0.5" timeSignature="3"
timeSignatureConfidence="0.75" key="1" mode="0">{METER}<segments>{SEGMENT}</segments></track></Analysis>"""


@pytest.fixture
def write_archive(tmp_path):
    def write(**members):
        with zipfile.ZipFile(tmp_path / "xml.zip", "w") as archive:
            for name, xml in members.items():
                archive.writestr(f"any/directory/f/{name}.mp3.xml", xml)
        return tmp_path / "xml.zip"

    return write


def read_clips(path, *clips):
    return echonest.read_analyses(path, {clip: f"f/{clip}.mp3" for clip in clips})[0]


@pytest.mark.parametrize("spelling", ["conf", "confidence"])
def test_parse_analysis_maps_elements_to_fields(spelling):
    clip, default_counts = echonest.parse_analysis(XML.replace(" conf=", f" {spelling}=").encode())
    assert not any(default_counts.values())
    assert clip.summary == {
        "loudness": -12.5,
        "tempo": 120,
        "tempo_confidence": 0.5,
        "time_signature": 3,
        "time_signature_confidence": 0.75,
        "tatum_confidence": pytest.approx(0.5),
    }
    assert (clip.beats.tolist(), clip.tatums.tolist()) == ([0.5, 1.0], [0.5, 0.75, 1.0])
    assert [*clip.durations, *clip.start_loudness, *clip.peak_loudness] == [0.25, -60, -10]
    assert clip.peak_times.tolist() == [0.125]
    assert clip.chroma.tolist() == [[n / 16 for n in range(12)]]
    assert clip.timbre.tolist() == [[-n for n in range(12)]]


def test_read_analyses_reads_only_requested_members(write_archive):
    assert list(read_clips(write_archive(one=XML, other="not XML"), "one", "ne", "absent")) == ["one"]
    with pytest.raises(InputError, match="no analysis of any of the 1 clips"):
        read_clips(write_archive(one=XML), "absent")


def test_missing_rhythm_values_get_defaults_and_are_counted(write_archive):
    members = {
        "whole": XML,
        "beatless": re.sub(r'(tempo|timeSignature)\w*="[^"]*"', "", XML.replace(METER, "")),
        "empty_beat": XML.replace("<bar>", "<bar><beat/>"),
        "only_empty_beats": XML.replace(METER, "<meter><beat/><beat/></meter>"),
        "unsure": XML.replace(" conf=", " other="),
    }
    clips, default_counts = echonest.read_analyses(
        write_archive(**members), {name: f"f/{name}.mp3" for name in members}
    )
    assert list(default_counts.values()) == [2, 2, 2]
    features = {name: compute_slaney_features(clip) for name, clip in clips.items()}
    assert features["empty_beat"] == features["whole"]
    assert features["unsure"] == features["whole"] | {"tatum_confidence": 0}
    defaults = {"beat_variance": 0, "tatum_length": 0, "tatum_confidence": 0, "tatums_per_beat": 2}
    assert features["only_empty_beats"] == features["whole"] | defaults
    assert features["beatless"] == features["whole"] | defaults | NO_RHYTHM


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("track", "song", "expected 1 <track>, found 0"),
        (' tempo="120"', "", "tempo is missing"),
        (SEGMENT, "", "at least one <segment>"),
        ("<coeff>-3</coeff>", "", "expected 12 <coeff> in a <segment>, found 11"),
        ("<coeff>-3<", "<coeff>low<", "<coeff> in a <segment> is not a number"),
        (">0.0625<", "><", "<pitch> in a <segment> is missing"),
        (' type="max"', "", "expected 1 <dB> with a type"),
        (">1.0</tatum>", "></tatum>", "<tatum> is missing"),
        (' conf="0.4"', "", "confidence is missing"),
        ("</Analysis>", "", "not well-formed"),
    ],
    ids=range(10),
)
def test_parse_error_names_member_and_element(write_archive, old, new, cause):
    with pytest.raises(InputError, match=rf"(?s)xml\.zip .*{cause}[^\n]*'any/directory/f/a\.mp3\.xml'"):
        read_clips(write_archive(a=XML.replace(old, new)), "a")


def test_all_kinds_of_error_are_reported_together(write_archive):
    two_errors = XML.replace("<coeff>-3</coeff>", "").replace(' loudness="-12.5"', "")
    truncated_members = {f"cut{n}": XML[: 50 + n] for n in range(7)}
    path = write_archive(
        sound=XML, twice=two_errors, altered=XML.replace('key="1"', 'key="7"'), **truncated_members
    )
    path.write_bytes(path.read_bytes().replace(b'key="7"', b'key="8"'))
    with pytest.raises(InputError) as error:
        read_clips(path, "sound", "twice", "altered", *truncated_members)
    damaged, coefficients, loudness, cut = str(error.value).splitlines()[1:]
    assert re.search("damaged.*altered", damaged)
    assert re.search("<coeff>.*twice", coefficients)
    assert re.search("loudness.*twice", loudness)
    assert re.search("well-formed.*cut0.* and 2 more", cut)


def test_read_analyses_rejects_damaged_archive(write_archive):
    path = write_archive(a=XML)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="is damaged"):
        read_clips(path, "a")
