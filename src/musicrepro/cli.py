"""The ``musicrepro`` command. Each command imports what it needs, so that ``--help`` is quick."""

import atexit
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Option

from musicrepro.errors import BuildError, InputError

app = typer.Typer(
    help="Rerun two studies of listeners' feedback as a book, on their data or on yours.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_REAL_EDITIONS = "songs, timbre, listening, replication or paper"
EditionOption = Annotated[str | None, Option(help=f"demo (the default), {_REAL_EDITIONS}.")]
OutputOption = Annotated[
    Path | None, Option("--out", help="The output directory.  [default: _build/<edition>]")
]


@app.command()
def build(
    edition: EditionOption = None,
    chapter: Annotated[list[str] | None, Option(help="Run only this chapter; may be repeated.")] = None,
    output_directory: OutputOption = None,
    jobs: Annotated[int | None, Option(min=1, help="Worker processes.  [default: every core]")] = None,
    votes: Annotated[Path | None, Option(help="Your similarity votes; needs --features or --audio.")] = None,
    pair_ratings: Annotated[
        Path | None, Option(help="Your ratings of pairs of items, in place of --votes; needs --scale.")
    ] = None,
    scale: Annotated[
        str | None, Option(metavar="similarity|distance", help="What a high pair rating means.")
    ] = None,
    features: Annotated[
        list[Path] | None, Option(help="The features of the items voted on; may be repeated.")
    ] = None,
    audio: Annotated[Path | None, Option(help="A directory of the clips voted on, named by id.")] = None,
    ratings: Annotated[Path | None, Option(help="Your likes and dislikes.")] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=HEADER", help="What your files call a column; may be repeated."),
    ] = None,
    answer_code: Annotated[
        list[str] | None,
        Option(metavar="CODE=MEANING", help="What an answer in your votes means; may be repeated."),
    ] = None,
    encoding: Annotated[str | None, Option(help="Of your files, if not UTF-8 or UTF-16.")] = None,
    like_threshold: Annotated[float | None, Option(help="The lowest star rating that is a like.")] = None,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of your ratings that groups the songs.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="random|time", help="time tests each user on their latest ratings.")
    ] = None,
    method: Annotated[Path | None, Option(help="A Python file with your LEARNERS or RECOMMENDERS.")] = None,
    title: Annotated[str | None, Option(help="The title of a book of your own data.")] = None,
    quick: Annotated[bool, Option("--quick", help="A first look: a small protocol, no verdicts.")] = False,
) -> None:
    """Run the notebooks and build the website."""
    with _report_errors():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
        if jobs:
            os.environ["MUSICREPRO_JOBS"] = str(jobs)  # reading audio is parallel too
        has_own_data = votes or pair_ratings or features or audio or ratings
        # These are written into each notebook's parameters cell, so they must be literals.
        options = {
            "name": edition if has_own_data else edition or "demo",
            "votes": _format_path(votes),
            "pair_ratings": _format_path(pair_ratings),
            "scale": scale,
            "features": _format_paths(features),
            "audio": _format_path(audio),
            "ratings": _format_path(ratings),
            "method": _format_path(method),
            "columns": _parse_assignments(column, "--column", "NAME=HEADER, as in song=movieId"),
            "answer_codes": _parse_assignments(answer_code, "--answer-code", "CODE=MEANING, as in 0=left"),
            "encoding": encoding,
            "like_threshold": like_threshold,
            "group_by": group_by,
            "split": split,
            "title": title,
            "quick": quick or None,
        }
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}

        # Where JupyterLab has installed this optional package, jsonschema spends over a second importing it.
        sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
        atexit.register(gc.freeze)  # the collections at exit take another second
        from musicrepro.publish.build import build_book

        build_book(
            given["name"] if given.keys() == {"name"} else given, output_directory, chapter or (), jobs
        )


@app.command()
def check(
    edition: EditionOption = None,
    output_directory: OutputOption = None,
    accept: Annotated[bool, Option("--accept", help="Record this build's numbers.")] = False,
    recorded: Annotated[Path | None, Option(help="The record to use, for a build of your own data.")] = None,
) -> None:
    """Compare a build's numbers with the recorded ones."""
    with _report_errors():
        from musicrepro.publish.check import check_build

        if not check_build(edition, output_directory, recorded, accept):
            raise typer.Exit(1)


@app.command()
def fetch(edition: Annotated[str, Option(help=f"{_REAL_EDITIONS}.")]) -> None:
    """Download an edition's data and verify it."""
    with _report_errors():
        from musicrepro.datasets.download import get_data_directory
        from musicrepro.datasets.editions import get_edition

        if file_count := len(get_edition(edition).fetch_inputs()):
            typer.echo(f"{file_count} files are ready in {get_data_directory()}")
        else:
            typer.echo("This edition needs no downloads.")


@contextlib.contextmanager
def _report_errors() -> Iterator[None]:
    """Print an expected error without a traceback, and exit."""
    try:
        yield
    except (InputError, BuildError, OSError) as error:
        _exit_with_message(f"Error: {error}", 1)
    except MemoryError:
        _exit_with_message("Error: There is not enough memory.", 1)
    except KeyboardInterrupt:
        _exit_with_message("Interrupted.", 128 + signal.SIGINT)


def _exit_with_message(message: str, status: int) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(status) from None


def _format_path(path: Path | None) -> str | None:
    return str(path.absolute()) if path else None


def _format_paths(paths: list[Path] | None) -> list[str] | str | None:
    if not paths:
        return None
    return _format_path(paths[0]) if len(paths) == 1 else [str(path.absolute()) for path in paths]


def _parse_assignments(assignments: list[str] | None, option: str, usage: str) -> dict[str, str] | None:
    """Parse a repeated ``KEY=VALUE`` option. The value may be empty, as the name of an unnamed column is."""
    mapping: dict[str, str] = {}
    for assignment in assignments or ():
        key, separator, value = assignment.partition("=")
        if not (key and separator):
            raise InputError(f"{option} takes {usage}, not {assignment!r}.")
        if mapping.setdefault(key, value) != value:
            raise InputError(f"{option} gives {key!r} twice.")
    return mapping or None
