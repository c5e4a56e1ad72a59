from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from musicrepro.cli import app
from musicrepro.datasets.editions import EDITIONS, get_edition


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "--pair-ratings /p.csv --scale similarity --audio /clips",
            {"pair_ratings": "/p.csv", "scale": "similarity", "audio": "/clips"},
        ),
        (
            "--votes /v.csv --features /a.npz --features /b.parquet --title Mine",
            {"votes": "/v.csv", "features": ["/a.npz", "/b.parquet"], "title": "Mine"},
        ),
        (
            "--votes /v.csv --features /f.csv --answer-code 0=left --answer-code 1=right --column id=",
            {
                "votes": "/v.csv",
                "features": "/f.csv",
                "answer_codes": {"0": "left", "1": "right"},
                "columns": {"id": ""},
            },
        ),
        ("--ratings /r.csv --group-by genre", {"ratings": "/r.csv", "group_by": "genre"}),
    ],
)
def test_build_passes_options_to_own_edition(monkeypatch, arguments, expected):
    build_book = Mock()
    monkeypatch.setattr("musicrepro.publish.build.build_book", build_book)
    assert CliRunner().invoke(app, f"build {arguments}").exit_code == 0
    assert build_book.call_args.args[0] == expected
    assert get_edition(expected).name == "own"


def test_help_names_every_edition():
    help_text = CliRunner().invoke(app, "check --help").output
    assert [name for name in EDITIONS if name not in help_text] == []
