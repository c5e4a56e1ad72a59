"""Each number that a summary page links is in the row that the link targets."""

import functools
import re

import pytest
from bs4 import BeautifulSoup

ESTIMATE = re.compile(r"[+−]?\d[\d,]*(?:\.\d+)?%?(?: \[[^]]*\])?")


@functools.cache
def parse_page(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def find_target_row(path, link):
    page, _, anchor = link["href"].partition("#")
    return parse_page((path.parent / page).resolve()).find("tr", id=anchor)


def get_text(element):
    return " ".join(element.get_text(" ").split())


def list_quotable_texts(row):
    """Return the row's estimates, with and without their intervals. A limit alone is not one."""
    estimates = [text for cell in row.select(".number") for text in ESTIMATE.findall(get_text(cell))]
    texts = {*estimates, *(estimate.partition(" [")[0] for estimate in estimates)}
    return texts | {text.replace("+", "") for text in texts}


def find_misquotations(path):
    for link in parse_page(path).select("a.quotation"):
        row = find_target_row(path, link)
        if row is None or get_text(link) not in list_quotable_texts(row):
            yield f"{path.name}: {get_text(link)} is not at {link['href']}"


def get_findings(row):
    """Return the verdict and the estimates in each column of a claim's row that has any."""
    findings = {
        cell["data-title"]: [get_text(element) for element in cell.select(".verdict, .number")]
        for cell in row.select("td")
    }
    return {title: texts for title, texts in findings.items() if texts}


@pytest.mark.parametrize("name", ["index", "conclusions"])
def test_quoted_numbers_are_at_link_targets(site, name):
    path = site.resolve() / "book" / f"{name}.html"
    assert parse_page(path).select("a.quotation")
    assert list(find_misquotations(path)) == []


def test_scorecard_rows_equal_link_targets(site):
    path = site.resolve() / "book" / "scorecard.html"
    rows = parse_page(path).select(".claims tbody tr")
    assert any(map(get_findings, rows))
    for row in rows:
        target_row = find_target_row(path, row.a)
        assert target_row, row.a["href"]
        assert get_findings(row) == get_findings(target_row), row.a["href"]


@pytest.mark.parametrize(
    ("text", "anchor", "error_count"),
    [
        ("+8.3 [+1.0,&nbsp;+9.9]", "row", 0),
        ("8.3", "row", 0),
        ("−8.3", "row", 1),
        ("+9.9", "row", 1),
        ("+8.3 [+1.1, +9.9]", "row", 1),
        ("+8.3", "absent", 1),
    ],
)
def test_misquotation_is_detected(tmp_path, text, anchor, error_count):
    path = tmp_path / "page.html"
    row = '<tr id="row"><td class="number">+8.3 [+1.0, +9.9]</td></tr>'
    path.write_text(f'<a class="quotation" href="page.html#{anchor}">{text}</a><table>{row}</table>', "utf-8")
    assert len(list(find_misquotations(path))) == error_count
