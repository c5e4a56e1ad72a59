"""The Echo Nest analyses that come with MagnaTagATune: a zip archive with one XML file for each clip.

Elements are found by tag at any depth below ``track``. Missing rhythm values get defaults. Any other
missing or malformed value is an error that names the file and the element.
"""

import contextlib
import hashlib
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from musicrepro.arrays import Floats
from musicrepro.audio.features import NO_RHYTHM, Analysis
from musicrepro.errors import InputError, format_names

#: The attribute of ``track`` for each feature name.
RHYTHM_ATTRIBUTES = {
    "tempo": "tempo",
    "tempo_confidence": "tempoConfidence",
    "time_signature": "timeSignature",
    "time_signature_confidence": "timeSignatureConfidence",
}
VECTOR_LENGTH = 12

type _Parsers = dict[str, Callable[[], Floats]]


def read_analyses(path: Path, mp3_paths: Mapping[str, str]) -> tuple[dict[str, Analysis], dict[str, int]]:
    """Read the analyses of some clips without extracting the archive.

    Args:
        path: The zip archive.
        mp3_paths: By clip id. A clip's member is the one whose name ends in ``<mp3 path>.xml``.

    Returns:
        The analyses by clip id, omitting clips that have no member, and the number of clips that
        needed each kind of default.

    Raises:
        InputError: Listing every kind of error in any of the members.
    """
    analyses = {}
    default_counts = Counter[str]()
    members_by_error = defaultdict(list)
    with _open_archive(path) as archive:
        for clip_id, member in _find_members(archive, mp3_paths).items():
            try:
                analyses[clip_id], defaults = parse_analysis(archive.read(member))
                default_counts.update(defaults)
            except* InputError as errors:
                for message in set(map(str, errors.exceptions)):
                    members_by_error[message].append(member)
            except* zipfile.BadZipFile, zlib.error:
                members_by_error["damaged"].append(member)
    if members_by_error:
        lines = [
            f"{message}: {format_names(members)}" for message, members in sorted(members_by_error.items())
        ]
        raise InputError("\n  ".join([f"{path} holds analyses that cannot be read:", *lines]))
    if not analyses:
        raise InputError(f"{path} has no analysis of any of the {len(mp3_paths)} clips.")
    return analyses, dict(default_counts)


def hash_archive(path: Path) -> str:
    """Hash the names, sizes and CRCs in the archive's central directory, without reading the members."""
    with _open_archive(path) as archive:
        entries = [(member.filename, member.file_size, member.CRC) for member in archive.infolist()]
    return hashlib.sha256(repr(entries).encode()).hexdigest()


def parse_analysis(xml: bytes) -> tuple[Analysis, dict[str, int]]:
    """Return one clip's analysis, and for each kind of default 1 if it was applied and 0 if not.

    Raises:
        InputError: If the XML is malformed or has no single ``track``.
        ExceptionGroup: With an `InputError` for each field that cannot be parsed.
    """
    try:
        (track,) = _require_count(1, list(ElementTree.fromstring(xml).iter("track")), "<track>")
    except ElementTree.ParseError as error:
        raise InputError("not well-formed XML") from error
    tatums = list(track.iter("tatum"))
    beats = list(track.iter("beat"))
    beat_tatums = [tatum for beat in beats if (tatum := beat.find(".//tatum")) is not None]

    rhythm_parsers: _Parsers = {
        name: partial(_parse_numbers, [track.get(attribute)], attribute)
        for name, attribute in RHYTHM_ATTRIBUTES.items()
        if attribute in track.attrib or (beat_tatums and name == "tempo")
    }
    confidences = [tatum.get("confidence", tatum.get("conf")) for tatum in tatums]
    if any(confidences):
        rhythm_parsers["tatum_confidence"] = partial(_parse_numbers, confidences, "a tatum's confidence")
    summary_parsers: _Parsers = {
        "loudness": partial(_parse_numbers, [track.get("loudness")], "loudness"),
        **rhythm_parsers,
    }
    time_parsers: _Parsers = {
        "beats": partial(_parse_numbers, [tatum.text for tatum in beat_tatums], "<tatum>"),
        "tatums": partial(_parse_numbers, [tatum.text for tatum in tatums], "<tatum>"),
    }
    fields = _run_parsers(summary_parsers | _make_segment_parsers(list(track.iter("segment"))) | time_parsers)
    summary = {name: float(fields.pop(name).mean()) for name in summary_parsers}

    expected_rhythm_names = {*RHYTHM_ATTRIBUTES, "tatum_confidence"} if tatums else set(RHYTHM_ATTRIBUTES)
    defaults = {
        "clips with no beats, given the paper's defaults": not beat_tatums,
        "clips with a beat that has no tatum": len(beat_tatums) < len(beats),
        "clips with a confidence or time signature missing, set to 0": set(rhythm_parsers)
        < expected_rhythm_names,
    }
    return Analysis(NO_RHYTHM | summary, **fields), {kind: int(applied) for kind, applied in defaults.items()}


@contextlib.contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _find_members(archive: zipfile.ZipFile, mp3_paths: Mapping[str, str]) -> dict[str, str]:
    """Return the member name by clip id, matching whole path components from the end."""
    depths = {mp3_path.count("/") + 1 for mp3_path in mp3_paths.values()}
    members_by_suffix = {
        "/".join(PurePosixPath(member).parts[-depth:]): member
        for member in archive.namelist()
        for depth in depths
    }
    return {
        clip_id: member
        for clip_id, mp3_path in mp3_paths.items()
        if (member := members_by_suffix.get(f"{mp3_path}.xml"))
    }


def _make_segment_parsers(segments: list[Element]) -> _Parsers:
    """Return a parser for each field of `Analysis` that has one value or row for each segment."""
    return {
        "durations": lambda: _parse_durations(segments),
        "chroma": lambda: _parse_vectors(segments, "pitch"),
        "timbre": lambda: _parse_vectors(segments, "coeff"),
        "start_loudness": lambda: _parse_numbers(
            [level.text for level in map(_find_start, segments)], "<dB>"
        ),
        "peak_loudness": lambda: _parse_numbers([level.text for level in map(_find_peak, segments)], "<dB>"),
        "peak_times": lambda: _parse_numbers(
            [level.get("time") for level in map(_find_peak, segments)], "time of <dB>"
        ),
    }


def _run_parsers(parsers: _Parsers) -> dict[str, Floats]:
    """Run every parser and raise their errors together, so that one does not hide another."""
    fields = {}
    errors = []
    for name, parse in parsers.items():
        try:
            fields[name] = parse()
        except InputError as error:
            errors.append(error)
    if errors:
        raise ExceptionGroup("The analysis cannot be read.", errors)
    return fields


def _parse_durations(segments: list[Element]) -> Floats:
    durations = _parse_numbers([segment.get("duration") for segment in segments], "duration of <segment>")
    if not durations.any() or durations.min() < 0:
        raise InputError("expected at least one <segment>, and durations that are positive")
    return durations


def _find_start(segment: Element) -> Element:
    """Return the first loudness element without a ``type``. A second one may mark the segment's end."""
    levels = [level for level in segment.iter("dB") if "type" not in level.attrib]
    return _require_count(1, levels[:1], "<dB> without a type in a <segment>")[0]


def _find_peak(segment: Element) -> Element:
    levels = [level for level in segment.iter("dB") if "type" in level.attrib]
    return _require_count(1, levels, "<dB> with a type in a <segment>")[0]


def _parse_vectors(segments: list[Element], tag: str) -> Floats:
    description = f"<{tag}> in a <segment>"
    texts = [
        element.text
        for segment in segments
        for element in _require_count(VECTOR_LENGTH, list(segment.iter(tag)), description)
    ]
    return _parse_numbers(texts, description).reshape(-1, VECTOR_LENGTH)


def _require_count(expected_count: int, elements: list[Element], description: str) -> list[Element]:
    if len(elements) != expected_count:
        raise InputError(f"expected {expected_count} {description}, found {len(elements)}")
    return elements


def _parse_numbers(texts: Sequence[str | None], description: str) -> Floats:
    try:
        numbers = np.array(texts, dtype=float)  # None becomes NaN
    except ValueError as error:
        raise InputError(f"{description} is not a number") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"{description} is missing or not finite")
    return numbers
