import zipfile

import pandas as pd
import pytest

from musicrepro.chapters import CHAPTERS
from musicrepro.datasets.editions import EDITIONS, get_edition
from musicrepro.io import write_csv
from musicrepro.publish.downloads import ARCHIVE_NAME, write_downloads
from musicrepro.report.sources import load_record

TABLE = pd.DataFrame({"method": ["007", 'a, "b"\nc'], "gain": [0.1 + 0.2, -1.5]})


@pytest.fixture
def write_archive(tmp_path):
    """`write_archive(edition, *chapters)` returns the tables in the download, by path."""

    def write_and_read(edition, *chapters):
        for chapter in chapters:
            (tmp_path / chapter / "tables").mkdir(parents=True)
            write_csv(TABLE, tmp_path / chapter / "tables" / "gains.csv")
        write_downloads(tmp_path, tmp_path, get_edition(edition))
        with zipfile.ZipFile(tmp_path / ARCHIVE_NAME) as archive:
            return {name: pd.read_csv(archive.open(name)) for name in archive.namelist()}

    return write_and_read


@pytest.mark.parametrize(
    ("edition", "chapter", "directory", "label"),
    [
        ("demo", "sampling", "simulated-votes-and-clips", "simulated votes and clips"),
        ("demo", "stakeholders", "simulated-ratings", "simulated ratings"),
        ("songs", "sampling", "bliss-survey", "Bliss survey"),
        ("songs", "intervals", "simulated-studies", "simulated studies"),
    ],
)
def test_path_and_column_name_the_data(write_archive, edition, chapter, directory, label):
    table = write_archive(edition, chapter)[f"{directory}/{chapter}/gains.csv"]
    pd.testing.assert_frame_equal(table, TABLE.assign(data=f"{edition} edition: {label}"), check_exact=True)


def test_own_archive_has_no_scorecard_and_no_formula(write_archive, tmp_path):
    tables = write_archive({"ratings": "=1+1.csv"}, "stakeholders")
    assert list(tables) == ["1-1-csv/stakeholders/gains.csv"]
    assert set(tables["1-1-csv/stakeholders/gains.csv"]["data"]) == {"own edition: =1+1.csv"}
    assert not (tmp_path / "scorecard.csv").exists()


def test_scorecard_equals_accepted_record_in_simulated_edition(write_archive):
    scorecard = write_archive("demo")["scorecard.csv"].fillna({"part": ""})
    assert "simulated" not in set(scorecard["data"])
    record = load_record("replication")
    datasets = [source.short_name for source in EDITIONS["replication"].get_sources()]
    rows = scorecard[scorecard["data"].isin(datasets)]
    published = {claim.key: claim.published for spec in CHAPTERS.values() for claim in spec.claims}
    assert set(rows["claim id"]) == record.verdicts.keys() & published.keys()
    for row in rows.to_dict("records"):
        key = row["claim id"]
        assert (row["published"], row["verdict"]) == (published[key], record.verdicts[key].word)
        if key in record.numbers:
            parts = [row[name] for name in ("estimate", "low", "high") if pd.notna(row[name])]
            assert parts == [part for part in record[key, row["part"]].parts if pd.notna(part)]
