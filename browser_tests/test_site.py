import functools
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

INSPECTION_SCRIPT = r"""() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const prose = (document.querySelector("article") ?? document.body).cloneNode(true);
  prose.querySelectorAll("pre, code, script, mjx-container, .computed, .results").forEach(node => node.remove());
  const report = (what, nodes) => nodes.map(node => `${what}: ${node.outerHTML.slice(0, 120)}`);
  const scrolls = node =>
    node && (/auto|scroll/.test(getComputedStyle(node).overflowX) || scrolls(node.parentElement));
  const numberOf = image => image.closest("figure")?.querySelector("figcaption .caption-number");
  const isCutOff = node => node.getBoundingClientRect().right > innerWidth + 1 && !scrolls(node);
  return [
    ...report("broken image", all("img").filter(image => !image.naturalWidth)),
    ...report("no alt text", all("article img").filter(image => !image.alt || image.alt.includes(".png"))),
    ...report("no number", all("article img").filter(image => !numberOf(image))),
    ...report("repeated anchor", all("article [id]").filter(node => document.getElementById(node.id) !== node)),
    ...report("cut off", all("article table, article img").filter(isCutOff)),
    ...report("bad TeX", all("mjx-merror, mjx-mtext[style*='red']")),
    ...report("raw TeX", all("article .math").filter(node => !node.querySelector("mjx-container"))),
    ...report("unresolved", all(".problematic, .xref").filter(node => !node.closest("a"))),
    ...(prose.textContent.match(/\\[a-z(\[]+|\$\$|\{[a-z:]+\}/g) ?? []).map(text => `raw markup: ${text}`),
    ...(document.documentElement.scrollWidth > innerWidth ? ["wider than a phone"] : []),
  ];
}"""

CONTRAST_SCRIPT = Path(__file__).with_name("contrast.js").read_text("utf-8")
DESKTOP_VIEWPORT = {"width": 1280, "height": 800}
OTHER_EDITION = re.compile(r"/(?!book/|_)\w+/(book|notebooks)/")  # test_published.py follows these links


@functools.cache
def read_html(path):
    return path.read_text("utf-8")


def find_broken_links(page, site):
    for link in set(page.evaluate("[...document.querySelectorAll('a[href]')].map(a => a.href)")):
        parts = urlsplit(link)
        if parts.netloc == urlsplit(page.url).netloc and not OTHER_EDITION.match(parts.path):
            target = site / unquote(parts.path).lstrip("/")
            anchor = f'id="{unquote(parts.fragment)}"'
            if not target.is_file() or (parts.fragment and anchor not in read_html(target)):
                yield f"broken link: {link}"


def find_low_contrast(page):
    """Check both themes, switching as a device does."""
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        page.wait_for_function(
            "theme => (document.documentElement.dataset.theme ?? theme) === theme", arg=theme
        )
        yield from (f"low contrast, {theme}: {error}" for error in page.evaluate(CONTRAST_SCRIPT))


def find_page_errors(open_page, site, path):
    page, errors = open_page(site, path)
    if path == "index.html":  # it forwards to the front page
        page.wait_for_url("**/book/index.html")
        page.evaluate("window.MathJax?.startup?.promise")
    page.evaluate("document.querySelectorAll('article details').forEach(details => details.open = true)")
    return [
        *page.evaluate(INSPECTION_SCRIPT),
        *find_broken_links(page, site),
        *find_low_contrast(page),
        *errors,
    ]


def test_page_has_no_errors(open_page, site, path):
    assert find_page_errors(open_page, site, path) == []


def test_search_works_offline(open_page, site):
    page, errors = open_page(site, "search.html?q=transductive")
    page.wait_for_selector("#search-results a[href*='sampling']")
    assert errors == []


def test_search_ranks_explaining_chapter_first(open_page, site):
    page, _ = open_page(site, "search.html?q=MLR")
    assert "learner_comparison" in page.locator("#search-results li a").first.get_attribute("href")


def test_search_ranks_glossary_entry_above_top_of_glossary(open_page, site):
    page, _ = open_page(site, "search.html?q=WRMF")
    link = page.locator("#search-results li a[href*='glossary']").first
    assert link.get_attribute("href").endswith("glossary.html#wrmf")


def test_api_page_links_named_chapters(open_page, site):
    page, _ = open_page(site, "book/manual/api.html")
    assert page.locator("article dd a[href*='notebooks/']").count() > 20
    assert re.findall(r"\(chapters?: \w+", page.locator("article").inner_html()) == []


@pytest.mark.parametrize(
    ("html", "expected_error"),
    [
        ("<script>console.error('x')</script>", "console"),
        ("<img src='http://127.0.0.1:1/x.png'>", "Content Security Policy"),
        ("<img src='x.png'>", "broken image"),
        ("<a href='#nowhere'>x</a>", "broken link"),
        ("<span class='math'>x</span>", "raw TeX"),
        (r"\frac 1 2", "raw markup"),
        ("<img alt='A plot' src='x.png'>", "no number"),
        ("<p id='twice'></p><p id='twice'></p>", "repeated anchor"),
        ("<div style='overflow: hidden'><table width=900><td>x</table></div>", "cut off"),
        ("<span class='xref'>x</span>", "unresolved"),
        ("<p style='color: #888'>x</p>", "low contrast, light"),
        ("<p style='opacity: 0.3'>x</p>", "low contrast, light"),
        (
            "<div style='color-scheme: light dark; background: light-dark(#fff, #222)'><p>x",
            "low contrast, dark",
        ),
        ("<img src='x.png' style='background: #222'>", "background of an image"),
    ],
)
def test_inspection_detects_injected_error(open_page, tmp_path, html, expected_error):
    (tmp_path / "page.html").write_text(f"<article>{html}</article>")
    assert any(expected_error in error for error in find_page_errors(open_page, tmp_path, "page.html"))


def test_prose_table_fits_phone_and_keeps_headers(open_page, site):
    page, _ = open_page(site, "book/deviations.html")
    cell = page.locator("article table td:nth-child(3)").last
    assert cell.bounding_box()["width"] > 0.8 * page.viewport_size["width"]
    assert "Here" in cell.evaluate("cell => getComputedStyle(cell, '::before').content")


def test_tap_enlarges_figure(open_page, site):
    page, _ = open_page(site, "notebooks/learner_comparison.html")
    image = page.locator("figure.result img").first
    assert image.bounding_box()["width"] < page.viewport_size["width"]
    image.click()
    assert image.bounding_box()["width"] > 1.5 * page.viewport_size["width"]


@pytest.mark.parametrize("name", ["scorecard", "evidence-similarity"])
def test_findings_tables_need_no_scrolling_on_desktop(open_page, site, name):
    page, _ = open_page(site, f"book/{name}.html", DESKTOP_VIEWPORT)
    page.evaluate("document.querySelectorAll('article details').forEach(details => details.open = true)")
    overflows = page.locator(".results table").evaluate_all(
        "tables => tables.map(table => table.offsetWidth - table.parentElement.clientWidth)"
    )
    assert max(overflows) <= 1


def test_findings_link_shows_and_highlights_its_row(open_page, site):
    page, _ = open_page(site, "book/conclusions.html")
    page.locator("a.quotation").last.click()
    row = page.locator("tr:target")
    expect(row).to_be_in_viewport()
    expect(row).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
    assert row.bounding_box()["width"] <= page.viewport_size["width"]
    assert list(find_low_contrast(page)) == []
