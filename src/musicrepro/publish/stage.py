"""Copy the book's sources into a new directory, for the chapters that will run."""

import html
import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from musicrepro.publish import front_page
from musicrepro.report.sources import get_book_root

_FINDINGS_PAGES = ("scorecard", "evidence-similarity", "evidence-feedback", "conclusions")
_FINDINGS_REASON = "It sums up the results on public data sets, which are no part of this report."
_LINK_TO_SOURCE = re.compile(r"\]\((?P<page>[\w./-]+)\.py(?P<anchor>#[\w-]*)?\)")


def stage_sources(directory: Path, skip_reasons: Mapping[str, str], is_report: bool = False) -> list[Path]:
    """Fill ``directory``, and return the jupytext files to execute, in reading order.

    With ``is_report``, the book's front page and findings are left out, and the chapters are appendices.
    """
    root = get_book_root()
    ignore = shutil.ignore_patterns("*.ipynb", "ruff.toml", ".*", "__pycache__")
    for name in ("book", "notebooks"):
        shutil.copytree(root / name, directory / name, ignore=ignore, copy_function=shutil.copyfile)
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    if is_report:
        config |= {
            "author": "",
            "copyright": "",
        }  # the footer would credit a user's study to the book's authors
        config["sphinx"]["config"]["extensions"].append(front_page.__name__)
    (directory / "_config.yml").write_text(yaml.safe_dump(config), "utf-8")

    toc = yaml.safe_load((root / "_toc.yml").read_bytes())
    reasons_by_page = {f"notebooks/{name}": reason for name, reason in skip_reasons.items()}
    if is_report:
        reasons_by_page |= {f"book/{name}": _FINDINGS_REASON for name in _FINDINGS_PAGES}
        for path in directory.glob(f"{toc['root']}.*"):
            path.unlink()
    for part in toc["parts"]:
        part["chapters"] = [page for page in part["chapters"] if page["file"] not in reasons_by_page]
        if is_report and "caption" in part and any("notebooks/" in page["file"] for page in part["chapters"]):
            part["caption"] = f"Appendix: {part['caption']}"
    toc["parts"] = [part for part in toc["parts"] if part["chapters"]]
    (directory / "_toc.yml").write_text(yaml.safe_dump(toc), "utf-8")
    for page, reason in reasons_by_page.items():
        _replace_with_stub(directory / f"{page}.py", reason)

    names = [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]
    names += [f"notebooks/{name}" for name in front_page.REPORTS]
    sources = [path for name in names if (path := directory / f"{name}.py").exists()]
    for path in (*sources, *directory.rglob("*.md")):
        _rewrite_links(path, {Path(page).name for page in reasons_by_page})
    return sources


def _replace_with_stub(source: Path, reason: str) -> None:
    """Write a page outside the table of contents, so that links to the page lead to the ``reason``."""
    source.unlink(missing_ok=True)
    paragraph = f'<p id="claims">{html.escape(" ".join(reason.split()))}</p>'
    stub = f"---\norphan: true\nnosearch: true\n---\n# `{source.stem}` (left out)\n\n{paragraph}\n"
    source.with_suffix(".md").write_text(stub, "utf-8")


def _rewrite_links(path: Path, skipped_pages: Collection[str]) -> None:
    """Point links at the staged pages. The sources link to ``.py`` files, as JupyterLab and GitHub need."""

    def rewrite_link(link: re.Match[str]) -> str:
        if Path(link["page"]).name in skipped_pages:
            return f"]({link['page']}.md)"
        return f"]({link['page']}.ipynb{link['anchor'] or ''})"

    path.write_text(_LINK_TO_SOURCE.sub(rewrite_link, path.read_text("utf-8")), "utf-8")
