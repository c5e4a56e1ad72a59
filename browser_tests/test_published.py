"""The sites as `.github/sites` publishes them: side by side, below the repository's name.

They must have been built with this run's MUSICREPRO_SITES and MUSICREPRO_REPOSITORY, as in `.ci/run`.
"""

import functools
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def editions(pytestconfig):
    return {site.parent.name: site.resolve() for site in pytestconfig.getoption("site")}


@pytest.fixture(scope="module")
def published_directory(editions, tmp_path_factory):
    """Store and gather the sites in a repository that is its own origin."""
    checkout = tmp_path_factory.mktemp("checkout")
    directory = tmp_path_factory.mktemp("host") / "project"
    for name, site in editions.items():
        (checkout / "_build" / name).mkdir(parents=True)
        (checkout / "_build" / name / "html").symlink_to(site)
    for command in (
        ["git", "init"],
        ["git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "start"],
        ["git", "remote", "add", "origin", checkout],
        [ROOT / ".github" / "sites", "store", "_build"],
        [ROOT / ".github" / "sites", "gather", directory],
    ):
        subprocess.run(command, cwd=checkout, check=True)
    return directory


@functools.cache
def read_ids(path):
    return set(re.findall(r'\bid="([^"]*)"', path.read_text("utf-8")))


def list_local_links(path):
    """Return the file and the fragment of each relative or root-relative link."""
    urls = map(urlsplit, set(re.findall(r'<a [^>]*href="([^"]*)"', path.read_text("utf-8"))))
    return [
        ((path.parent / unquote(url.path or path.name)).resolve(), unquote(url.fragment))
        for url in urls
        if not url.scheme
    ]


def test_links_resolve_within_and_between_editions(published_directory, editions):
    # An edition that another workflow stored is linked, but not built here.
    stored_editions = set(os.environ["MUSICREPRO_SITES"].split()) - editions.keys()
    for name in editions:
        linked_editions = set()
        for path in (published_directory / name).glob("[bn]*/**/*.html"):
            for target, fragment in list_local_links(path):
                target_edition = target.relative_to(published_directory).parts[0]
                linked_editions.add(target_edition)
                if target_edition not in stored_editions:
                    assert target.is_file(), path
                    assert not fragment or fragment in read_ids(target), (path, target, fragment)
        assert linked_editions >= editions.keys()


def test_root_redirects_to_first_edition_whose_evidence_links_to_another(
    open_page, published_directory, editions
):
    first, *others = (name for name in (ROOT / ".ci" / "editions").read_text().split() if name in editions)
    page, errors = open_page(published_directory.parent, "project/")
    page.wait_for_url(f"**/project/{first}/book/index.html")
    page.locator("a.quotation[href*='evidence-similarity']").first.click()
    page.locator(f"article a[href*='/{others[0]}/notebooks/']").first.click()
    expect(page.locator(".edition-banner").first).to_contain_text(f"Edition: {others[0]}.")
    assert errors == []


def test_citation_has_repository_address(open_page, published_directory, site):
    page, _ = open_page(published_directory.parent, f"project/{site.parent.name}/book/cite.html")
    address = os.environ["MUSICREPRO_REPOSITORY"]
    expect(page.locator("article blockquote").get_by_role("link", name=address)).to_have_attribute(
        "href", address
    )
