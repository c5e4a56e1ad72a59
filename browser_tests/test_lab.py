"""A chapter in JupyterLab, started as `make lab` starts it, in a copy of the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[1]
CHAPTER = "notebooks/dataset_analysis.py"
SLOW_LOOP = """
import time
from musicrepro.compute.progress import track_progress
for _ in track_progress(range(8), "Wait" + "ing"): time.sleep(0.5)
"""
expect.set_options(timeout=120_000)


def run_git(directory, *arguments):
    return subprocess.run(
        ["git", *arguments], cwd=directory, capture_output=True, text=True, check=True
    ).stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    directory = tmp_path_factory.mktemp("checkout")
    for name in ("notebooks", "book", ".jupyter"):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("*.ipynb"))
    for name in ("pyproject.toml", ".gitignore"):
        shutil.copy(ROOT / name, directory)
    run_git(directory, "init")
    run_git(directory, "add", ".")
    return directory


@pytest.fixture(scope="module")
def lab(checkout, tmp_path_factory):
    """The address and token of a running server."""
    home = tmp_path_factory.mktemp("jupyter")
    variables = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(variables, str(home))
    environment |= {"JUPYTER_CONFIG_PATH": str(checkout / ".jupyter"), "MUSICREPRO_JOBS": "1"}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=checkout, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while not list(home.glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            yield json.loads(next(home.glob("jpserver-*.json")).read_text())
        finally:
            server.terminate()


@pytest.fixture
def page(browser, lab):
    context = browser.new_context(viewport={"width": 1200, "height": 900})
    context.route(lambda url: not url.startswith(lab["url"]), lambda route: route.abort())
    page = context.new_page()
    page.goto(f"{lab['url']}lab/tree/{CHAPTER}?reset&token={lab['token']}")
    # The toolbar's indicator is idle even before there is a kernel, when running a cell does nothing.
    expect(page.get_by_role("button", name="(ipykernel) | Idle")).to_be_visible()
    yield page
    context.close()


def click_menu_command(page, menu, command):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(f".lm-Menu [data-command='{command}']").click()


def test_chapter_runs_saves_outputs_and_leaves_git_clean(page, checkout):
    click_menu_command(page, "Run", "runmenu:run-all")
    expect(page.locator(".jp-OutputArea .claims").last).to_be_attached()
    click_menu_command(page, "File", "docmanager:save")
    outputs = (checkout / CHAPTER).with_suffix(".outputs.ipynb")
    deadline = time.monotonic() + 60
    while not (outputs.exists() and "<figure" in outputs.read_text("utf-8")):
        assert time.monotonic() < deadline
        page.wait_for_timeout(100)
    page.reload()
    expect(page.locator(".jp-OutputArea .edition-banner")).to_be_attached()
    figure = page.locator(".jp-OutputArea figure").first
    expect(figure.locator("figcaption")).to_contain_text("Figure 1")
    expect(figure.locator("img[src^='data:image/png']")).to_be_attached()
    assert run_git(checkout, "diff") + run_git(checkout, "ls-files", "--others", "--exclude-standard") == ""


def test_link_opens_rendered_glossary_at_its_entry(page):
    link = page.locator(".jp-MarkdownCell a[href*='glossary.md'][href*='#']").first
    term = link.get_attribute("href").rpartition("#")[2].replace("-", ".")
    link.click()
    glossary = page.locator(".jp-MarkdownViewer")
    expect(glossary.get_by_role("heading", name=re.compile(f"^{term}¶?$", re.IGNORECASE))).to_be_in_viewport()
    expect(glossary.locator("h1")).not_to_be_in_viewport()


def test_slow_step_shows_and_clears_progress(page):
    page.locator(".jp-MarkdownCell").first.click(position={"x": 30, "y": 10})
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    page.keyboard.insert_text(SLOW_LOOP)
    page.keyboard.press("Control+Enter")
    output = page.locator(".jp-CodeCell .jp-OutputArea").first
    expect(output).to_contain_text("Waiting: ")
    expect(output).not_to_contain_text("Waiting: ")
