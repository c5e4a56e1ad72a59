import math
import warnings
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from musicrepro.chapters import CHAPTERS
from musicrepro.chapters.rules import Above, Claim
from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.editions import EDITIONS
from musicrepro.publish.check import find_differences
from musicrepro.report import chapter, figures, markup
from musicrepro.report.extraction import extract_record
from musicrepro.report.record import Number, Record
from musicrepro.report.sentence import render_sentence
from musicrepro.report.table import Table
from musicrepro.statistics.estimate import Difference, Estimate, PValue

CLAIM = Claim(
    "wins", "5", "It wins", "yes", Above(), "gains", lambda table: table.gain["chroma"], chapter="sampling"
)
SPEC = ChapterSpec(
    name="sampling", input="features", cost=1, settings={"C": 3.0}, claims=(CLAIM,), tolerances={"t: n": 5}
)
GAINS = pd.DataFrame(
    {
        "gain": [Difference(2.3, 1.4, 3.2)],
        "n": [7],
        "p, corrected": pd.Series([PValue(0.01)], ["tonal"], dtype=object),
    },
    ["tonal"],
)


class ParsedHtml(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def accepted_record():
    return Record(numbers={"sampling.wins": Number.from_result(2.3, 0.3)})


@pytest.fixture
def run(monkeypatch, accepted_record):
    """`run(cells)` calls `cells(page)` in a chapter with one claim, and gives its record and its HTML."""
    monkeypatch.setitem(CHAPTERS, "sampling", SPEC)
    monkeypatch.setattr(chapter, "load_record", lambda _: accepted_record)

    def run(cells, edition=EDITIONS["replication"], C=3, settings=None):
        settings = settings or {"C": C}
        outputs = []

        def display(data, raw, metadata):
            outputs.append(nbformat.v4.new_output("display_data", data, metadata=metadata))

        monkeypatch.setattr(chapter, "display", display)
        cells(chapter.Chapter("sampling", edition, settings))
        record = extract_record(SimpleNamespace(cells=[{"outputs": outputs}]), "sampling")
        return record, "".join(output.data["text/html"] for output in outputs)

    return run


def show_gains_and_verdicts(page):
    page.show_table(GAINS, "gains", "Gains.")
    page.show_verdicts()


def render_and_parse(name):
    frame = pd.DataFrame({name: [name]}, index=pd.Index([name], name=name))
    sentence = render_sentence(t"Meet *{name}*.")
    return ParsedHtml(sentence + markup.render_table(frame, markup.render_caption("Table 1", name)))


@given(st.text("<>&*_`${}[]\\\"'ab", min_size=1))
@example("<script>alert(1)</script> {doc}`x` $a$ **b**")
def test_users_text_stays_text(name):
    assert render_and_parse(name).tags == render_and_parse("plain").tags
    assert render_and_parse(name).text.count(name) >= 6


@given(st.text("<>&*_`$|[]()\\~ab", min_size=1))
@example("[a](b) <b> a|b")
def test_users_text_stays_text_in_markdown(name):
    page = ParsedHtml(MarkdownIt().enable("table").render(Table({name: [name]}, [name]).to_markdown()))
    assert page.tags == ["table", "thead", "tr", "th", "th", "tbody", "tr", "td", "td"]
    assert page.text.split() == name.split() * 3


def test_users_text_stays_text_in_latex():
    latex = Table({"50% & $x_1$": [r"\input{a}"]}, pd.Index(["[b]"], name="#")).to_latex()
    for escaped in (r"50\% \& \$x\_1\$", r"{}[b] & \textbackslash{}input\{a\}", r"\# &"):
        assert escaped in latex


@pytest.mark.parametrize("write", [str, Table.to_latex, Table.to_markdown])
def test_tables_are_readable_in_every_form(write):
    assert "+2.3 [+1.4, +3.2]" in write(Table(GAINS)[["gain"]])


@pytest.mark.parametrize("score", [None, math.nan])
def test_a_sentence_refuses_a_missing_result(score):
    with pytest.raises(ValueError, match="'score', which a sentence needs"):
        render_sentence(t"It scores {score:.1f}.")


def test_estimates_show_their_interval_and_no_minus_zero():
    assert f"{Difference(-0.01, -1.26, 1.2)}" == "+0.0 [-1.3, +1.2]"
    assert f"{Estimate(math.nan):.1f}" == "none"


@pytest.mark.parametrize(
    ("cells", "before", "after"),
    [
        (lambda page, x: page.show_text(t"It keeps {x:.0%}."), 0.37, 0.63),
        (lambda page, x: page.show_text(t"It keeps {x:.0%}."), 0.37, 0.38),
        (lambda page, x: page.show_text(f"It keeps {x}%."), 37, 63),
        (
            lambda page, x: page.show_text(t"It is {x.comparison_phrase}."),
            Difference(1, 0.1, 2),
            Difference(1, -0.1, 2),
        ),
        (lambda page, x: [page.show_text(t"{n}") for n in (x, 0)], 1, 2),
        (lambda page, x: page.show_table(GAINS.assign(n=x), "t", "Gains."), 7, 8),
        (lambda page, x: page.show_table(GAINS.assign(best=x), "t", "Gains."), "MLR", "SVM"),
        (
            lambda page, x: page.show_table(
                GAINS.assign(**{"p, corrected": pd.Series([PValue(x)], GAINS.index, dtype=object)}),
                "t",
                "Gains.",
            ),
            0.01,
            0.06,
        ),
        (lambda page, x: page.show_table(GAINS, "t", f"On {x} votes."), 10, 11),
    ],
)
def test_whatever_a_page_prints_is_checked(run, cells, before, after):
    old, again, new = (run(lambda page, x=x: cells(page, x))[0] for x in (before, before, after))
    assert not find_differences(old, again)
    assert find_differences(old, new)


def test_plain_outputs_are_recorded():
    outputs = [
        nbformat.v4.new_output("stream", name="stdout", text="0.74\n"),
        nbformat.v4.new_output("execute_result", {"text/plain": "860"}),
    ]
    record = extract_record(SimpleNamespace(cells=[{"outputs": outputs}]), "one")
    assert record.texts == {"one.output": "0.74", "one.output (2)": "860"}


def test_a_claim_is_judged_from_the_table_that_shows_it(run):
    record, html = run(show_gains_and_verdicts)
    assert record["sampling.wins"].parts == [2.3, 1.4, 3.2]
    assert record.verdicts["sampling.wins"].word == "replicates"
    assert 'href="#result-gains"' in html
    assert 'id="result-gains"' in html


@pytest.mark.parametrize("options", [{"C": 1}, {"edition": replace(EDITIONS["replication"], role=None)}])
def test_other_settings_or_data_give_no_verdict(run, options):
    record, html = run(show_gains_and_verdicts, **options)
    assert not record.verdicts
    assert "no verdict" in html


def test_setting_changed_in_a_later_cell_ends_verdicts(run):
    settings = {"C": 3.0}

    def cells(page):
        settings["C"] /= 2
        show_gains_and_verdicts(page)

    record, html = run(cells, settings=settings)
    assert not record.verdicts
    assert "These settings were changed: C" in html


@pytest.mark.parametrize("is_build", [False, True])
def test_changed_data_ends_verdicts_in_a_live_notebook(run, monkeypatch, tmp_path, is_build):
    monkeypatch.setenv("MUSICREPRO_RESULTS", str(tmp_path) if is_build else "")

    def cells(page):
        page.show_table(GAINS.assign(gain=[Difference(9, 8, 10)]), "gains", "Gains.")
        page.show_verdicts()

    assert bool(run(cells)[0].verdicts) == is_build


@pytest.mark.parametrize(("edition", "is_marked"), [("demo", True), ("replication", False)])
def test_simulated_table_is_marked_in_its_caption(run, edition, is_marked):
    _, html = run(lambda page: page.show_table(GAINS, "gains", "Gains."), EDITIONS[edition])
    assert ("Simulated data." in html) == is_marked


def test_a_chapter_cannot_end_without_evidence_for_a_claim(run):
    with pytest.raises(LookupError, match="wins"):
        run(lambda page: page.show_verdicts())


def test_a_figure_leaves_its_picture_and_its_numbers(run, tmp_path, monkeypatch):
    monkeypatch.setenv("MUSICREPRO_RESULTS", str(tmp_path))

    def cells(page):
        figures.plot_intervals(GAINS.gain, "Gain")
        page.show_figure("gains", "Gains.", "Dots.", GAINS.gain)

    assert run(cells)[0]["sampling.gains: gain", "tonal"].value == 2.3
    assert (tmp_path / "sampling/figures/gains.pdf").read_bytes().startswith(b"%PDF")
    assert "+2.3 [+1.4, +3.2]" in (tmp_path / "sampling/tables/gains.tex").read_text()
    assert pd.read_csv(tmp_path / "sampling/tables/gains.csv").iloc[0].tolist() == ["tonal", 2.3, 1.4, 3.2]


def test_japanese_and_korean_names_are_drawn():
    figures.apply_style()
    if len(plt.rcParams["font.family"]) == 1:
        pytest.skip("This machine has no font for them.")
    figures.plot_intervals(pd.Series({"宇多田ヒカル": 1.0, "방탄소년단": 2.0}), "Gain")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = figures.finalize_figure("test")
        pictures = list(map(figures.make_renderer(figure), ("png", "pdf")))
    assert all(pictures)
    assert not [warning for warning in caught if "Glyph" in str(warning.message)]
