import errno
import itertools
import json
import shutil
from pathlib import Path

import pytest

from musicrepro.errors import InputError
from musicrepro.publish.output import MANIFEST_NAME, replace_output_atomically


def write_build(output_directory, text, page="index.html"):
    with replace_output_atomically(output_directory) as work_directory:
        (work_directory / "html").mkdir()
        (work_directory / "html" / page).write_text(text)
        (work_directory / "numbers.json").write_text(text)


def read_files(output_directory):
    files = (
        path
        for path in output_directory.rglob("*")
        if path.is_file() and not path.name.startswith(".musicrepro")
    )
    return {path.relative_to(output_directory).as_posix(): path.read_text() for path in files}


def test_rebuild_replaces_built_files_and_keeps_user_files(tmp_path):
    write_build(tmp_path, "old", "stale.html")
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "html" / "CNAME").write_text("mine")
    write_build(tmp_path, "new")
    expected = {"html/index.html": "new", "numbers.json": "new", "notes.txt": "mine", "html/CNAME": "mine"}
    assert read_files(tmp_path) == expected


@pytest.mark.parametrize(
    ("earlier_page", "message"),
    [(None, "not made by a build"), ("index.html", "changed after"), ("other.html", "would overwrite")],
)
def test_user_file_is_never_overwritten(tmp_path, earlier_page, message):
    if earlier_page:
        write_build(tmp_path, "old", earlier_page)
    (tmp_path / "html").mkdir(exist_ok=True)
    (tmp_path / "html" / "index.html").write_text("mine")
    before = read_files(tmp_path)
    with pytest.raises(InputError, match=message):
        write_build(tmp_path, "new")
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("failing_rename", range(4))
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_error_during_swap_restores_previous_build(tmp_path, monkeypatch, failing_rename, error):
    write_build(tmp_path, "old")
    before = read_files(tmp_path)
    rename = Path.rename
    calls = itertools.count()

    def rename_or_fail(source, target):
        if next(calls) == failing_rename:
            raise error
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_or_fail)
    with pytest.raises(type(error)):
        write_build(tmp_path, "new")
    assert read_files(tmp_path) == before
    write_build(tmp_path, "newer")


def snapshot_swap_steps(output_directory, monkeypatch):
    """Return copies of the directory as a kill would leave it, before and after each step of a swap."""
    snapshots = []

    def add_snapshots(step):
        def move(source, target):
            snapshots.append(
                shutil.copytree(output_directory, output_directory.with_name(f"before-{len(snapshots)}"))
            )
            step(source, target)
            snapshots.append(
                shutil.copytree(output_directory, output_directory.with_name(f"after-{len(snapshots)}"))
            )

        return move

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", add_snapshots(Path.rename))
        patch.setattr(Path, "replace", add_snapshots(Path.replace))
        write_build(output_directory, "new")
    return snapshots


def test_kill_during_swap_is_rolled_back(tmp_path, monkeypatch):
    write_build(tmp_path / "out", "old")
    (tmp_path / "out/html/CNAME").write_text("mine")
    snapshots = snapshot_swap_steps(tmp_path / "out", monkeypatch)
    assert len(snapshots) == 10
    for output_directory in snapshots:
        (output_directory / "html").mkdir(exist_ok=True)
        (output_directory / "html/later.txt").write_text("mine too")
        user_files = {"html/CNAME": "mine", "html/later.txt": "mine too"}
        with pytest.raises(ZeroDivisionError), replace_output_atomically(output_directory):
            raise ZeroDivisionError
        expected_text = "new" if output_directory == snapshots[-1] else "old"
        assert read_files(output_directory) == user_files | {
            "html/index.html": expected_text,
            "numbers.json": expected_text,
        }
        write_build(output_directory, "newer")
        assert read_files(output_directory) == user_files | {
            "html/index.html": "newer",
            "numbers.json": "newer",
        }


def test_kill_during_first_build_is_rolled_back(tmp_path, monkeypatch):
    for output_directory in snapshot_swap_steps(tmp_path / "out", monkeypatch):
        write_build(output_directory, "newer")
        assert read_files(output_directory) == {"html/index.html": "newer", "numbers.json": "newer"}


@pytest.mark.parametrize("corrupt_content", [b"", b'{"format": 1, "fi', b"\xff\0", b"[]", b'{"files": null}'])
def test_corrupt_manifest_triggers_backup(tmp_path, capsys, corrupt_content):
    write_build(tmp_path, "old")
    for name in ("CNAME", "index.html", "rare.html"):
        (tmp_path / "html" / name).write_text("mine")
    (tmp_path / MANIFEST_NAME).write_bytes(corrupt_content)
    write_build(tmp_path, "new")
    write_build(tmp_path, "newer", "rare.html")
    (backup_directory,) = tmp_path.glob("last-build-*")
    assert str(backup_directory) in capsys.readouterr().out
    assert [read_files(backup_directory)[f"html/{name}"] for name in ("index.html", "rare.html")] == [
        "mine",
        "mine",
    ]
    assert read_files(tmp_path / "html") == {"CNAME": "mine", "rare.html": "newer"}


def test_locked_work_directory_does_not_fail_build(tmp_path, monkeypatch):
    def raise_in_use(*_, **__):
        raise PermissionError("in use by another process")

    with monkeypatch.context() as patch:
        patch.setattr("os.rmdir", raise_in_use)
        write_build(tmp_path, "new")
    assert (tmp_path / "numbers.json").read_text() == "new"
    write_build(tmp_path, "newer")
    assert list(tmp_path.glob(".musicrepro-work-*")) == []


def test_manifest_format_1_is_read(tmp_path):
    (tmp_path / "html").mkdir()
    for name in ("stale.html", "index.html", "CNAME"):
        (tmp_path / "html" / name).write_text("abc")
    checksum = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    manifest = {"format": 1, "files": {"html/stale.html": checksum}, "copied": {"html/index.html": checksum}}
    (tmp_path / ".musicrepro-manifest.json").write_text(json.dumps(manifest))
    write_build(tmp_path, "new")
    assert read_files(tmp_path) == {"html/index.html": "new", "html/CNAME": "abc", "numbers.json": "new"}


def test_concurrent_build_is_rejected(tmp_path):
    with replace_output_atomically(tmp_path), pytest.raises(InputError, match="Another build"):
        write_build(tmp_path, "second")
