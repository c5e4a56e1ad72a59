import re

from musicrepro.report.sources import get_book_root


def test_the_page_and_the_bibtex_file_hold_the_same_entries():
    page, bibtex = (
        (get_book_root() / "book" / name).read_text("utf-8") for name in ("bibliography.md", "references.bib")
    )
    assert page.count("\n## ") == bibtex.count("\n@") + 1
    for value in re.findall(r"\b(?:title|doi|eprint|pages|year) = \{(.*)\}", bibtex):
        assert re.sub("[{}]", "", value).replace("--", "–") in " ".join(page.split())
