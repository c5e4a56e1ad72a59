import shutil

import pytest

from musicrepro.report.sources import get_book_root


@pytest.fixture(scope="session")
def write_book():
    """`write_book(directory, pages)` writes a book with the real configuration and only those pages."""
    root = get_book_root()

    def write_files(directory, pages):
        pages = {"book/index.md": "# Front\n"} | pages
        shutil.copytree(root / "book/static", directory / "book/static", dirs_exist_ok=True)
        for name in ("_config.yml", "book/references.bib", "CITATION.cff", "LICENSE"):
            shutil.copyfile(root / name, directory / name)
        (directory / "notebooks").mkdir(exist_ok=True)
        for name, text in pages.items():
            (directory / name).write_text(text.lstrip(), "utf-8")
        toc_entries = [{"file": name.split(".")[0]} for name in [*list(pages)[1:], "book/this-build"]]
        (directory / "_toc.yml").write_text(
            f"format: jb-book\nroot: book/index\nparts: [{{chapters: {toc_entries}}}]"
        )

    return write_files
