"""Features from a directory of audio files (chapter: features_and_pca)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from musicrepro.audio.features import compute_clip_features, flatten_groups
from musicrepro.compute.cache import cached
from musicrepro.compute.parallel import parallel_map
from musicrepro.errors import InputError, format_names
from musicrepro.io.files import hash_file

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aif", ".aiff", ".aifc")
#: The feature groups that are not the paper's.
EXTRA_GROUPS = ("attack", "envelope", "contour", "brightness", "spectrum", "evolution", "flux")
#: Saved with a distance. Increase it when a change to the analysis moves the features.
AUDIO_FEATURES_VERSION = 2
#: The versions whose features are close enough to the current ones for a saved distance to stay valid.
COMPATIBLE_AUDIO_FEATURES_VERSIONS = (1, 2)


def read_audio(folder: str | Path) -> pd.DataFrame:
    """Analyze the WAV, FLAC, MP3, Ogg, Opus, M4A and AIFF files in a directory (chapter: features_and_pca).

    A warning names the other files and the subdirectories, which are skipped. Hidden files are ignored.
    Results are cached by file content.

    Returns:
        A row for each clip, indexed by file name without the suffix, in raw units that do not depend on
        the other clips. Columns are named ``group.name``: first the paper's groups, then ours.

    Raises:
        InputError: If there is no audio file, two files have the same id, or a file is damaged,
            silent or longer than six hours.
    """
    paths, skipped_names = find_audio_files(folder)
    if skipped_names:
        warnings.warn(
            f"Skipped, since they are not audio files: {format_names(skipped_names)}.", stacklevel=2
        )
    return analyze_audio_files(paths)


def find_audio_files(directory: str | Path) -> tuple[list[Path], list[str]]:
    """Return a directory's audio files, and the names of its other entries that are not hidden.

    Raises:
        InputError: If there is no audio file, or two have the same stem.
    """
    if not Path(directory).is_dir():
        raise InputError(f"{directory} is not a directory.")
    entries = [path for path in sorted(Path(directory).absolute().iterdir()) if not path.name.startswith(".")]
    paths = [path for path in entries if path.suffix.lower() in AUDIO_SUFFIXES and not path.is_dir()]
    skipped_names = sorted(path.name for path in set(entries).difference(paths))
    if not paths:
        raise InputError(
            f"{directory} has no WAV, FLAC, MP3, Ogg, Opus, M4A or AIFF file. Subdirectories are not searched. "
            f"Skipped: {format_names(skipped_names) or 'nothing'}."
        )
    names = pd.Series([path.name for path in paths], index=[path.stem for path in paths])
    if names.index.has_duplicates:
        duplicates = format_names(names[names.index.duplicated(keep=False)])
        raise InputError(
            f"{directory}: a clip's id is its name without the suffix, so these clash: {duplicates}."
        )
    return paths, skipped_names


def analyze_audio_files(paths: Sequence[Path]) -> pd.DataFrame:
    """Return a row of features for each path, indexed by stem. One `InputError` names every unusable file."""
    decoder_version = version("av")
    tasks = [(_Clip(path, f"{_hash_clip(path)} {decoder_version}"),) for path in paths]
    rows = parallel_map(_analyze_clip, tasks, label="Analyzing audio")
    errors = [f"{path.name}: {row}" for path, row in zip(paths, rows, strict=True) if isinstance(row, str)]
    if errors:
        raise InputError("\n  ".join(["These audio files cannot be analyzed:", *errors]))
    return pd.DataFrame(rows, index=[path.stem for path in paths])


@dataclass
class _Clip:
    path: Path
    cache_key: str  # From the content, so that a renamed or moved file is not analyzed again.


def _hash_clip(path: Path) -> str:
    try:
        return hash_file(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


@cached
def _analyze_clip(clip: _Clip) -> dict[str, float] | str:
    """Return a clip's features, or an error message."""
    # Imported here, so that a process that reads no audio does not load the decoder.
    from musicrepro.audio.decoding import decode_audio
    from musicrepro.audio.descriptors import compute_descriptors
    from musicrepro.audio.frames import compute_frames
    from musicrepro.audio.segmentation import analyze_frames

    try:
        frames = compute_frames(decode_audio(clip.path))
    except InputError as error:
        return str(error)
    return compute_clip_features(analyze_frames(frames)) | flatten_groups(compute_descriptors(frames))
