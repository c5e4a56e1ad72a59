import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from musicrepro.datasets.editions import EDITIONS

ROOT = Path(__file__).parents[1]
SCRIPT = ROOT / ".github" / "sites"

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the script runs on the workflows' Linux machines")


def run_command(directory, *command):
    return subprocess.check_output(command, cwd=directory, text=True).strip()


def publish_editions(checkout, *editions):
    """Simulate one workflow run in a new checkout, and return the assembled site."""
    run_command(checkout.parent, "git", "clone", "origin", checkout.name)
    for edition in editions:
        html = checkout / "_build" / edition / "html"
        html.mkdir(parents=True)
        (html / f"{checkout.name}.html").write_text(edition)
    run_command(checkout, SCRIPT, "store", "_build")
    run_command(checkout, SCRIPT, "gather", "_site")
    return checkout / "_site"


@pytest.fixture
def origin(tmp_path):
    run_command(tmp_path, "git", "init", "origin")
    identity = ["-c", "user.name=a", "-c", "user.email=a@b"]
    run_command(tmp_path / "origin", "git", *identity, "commit", "--allow-empty", "-m", "start")
    return tmp_path / "origin"


def test_paper_site_persists_across_runs_and_root_redirects_to_it(tmp_path, origin):
    site = publish_editions(tmp_path / "first", "replication", "listening")
    assert "url=replication/" in (site / "index.html").read_text()
    publish_editions(tmp_path / "weekly", "paper")
    site = publish_editions(tmp_path / "later", "replication", "listening")
    pages = {path.relative_to(site).as_posix() for path in site.glob("*/*")}
    assert pages == {"paper/weekly.html", "replication/later.html", "listening/later.html"}
    assert "url=paper/" in (site / "index.html").read_text()
    assert run_command(tmp_path / "first", SCRIPT, "list") == "listening paper replication"


def test_each_run_on_one_commit_gets_new_pushed_deployment_id(tmp_path, origin):
    first_id = (publish_editions(tmp_path / "first", "paper") / "deployment.txt").read_text().strip()
    rerun_id = (publish_editions(tmp_path / "rerun") / "deployment.txt").read_text().strip()
    assert first_id != rerun_id
    assert run_command(origin, "git", "rev-parse", "pages-deployment") == rerun_id


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="requires curl and jq")
@pytest.mark.parametrize(("served_id", "expected_status"), [(b"new\n", 0), (b"old\n", 1)])
def test_deploy_fails_unless_new_site_is_served(tmp_path, loopback, served_id, expected_status):
    (tmp_path / "deployment.txt").write_text("new\n")
    loopback.files = {
        "token": b'{"value": "identity"}',
        "api/repos/a/b/pages/deployments": json.dumps({"page_url": loopback.get_url("site/")}).encode(),
        "site/deployment.txt": served_id,
    }
    environment = {
        "PATH": os.environ["PATH"],
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "test",
        "ACTIONS_ID_TOKEN_REQUEST_URL": loopback.get_url("token"),
        "DEPLOY_TIMEOUT_SECONDS": "0",
        "GITHUB_API_URL": loopback.get_url("api"),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_REPOSITORY": "a/b",
        "GITHUB_TOKEN": "test",
    }
    assert subprocess.run([SCRIPT, "deploy", tmp_path, "7"], env=environment).returncode == expected_status
    (body,) = loopback.posted_bodies
    assert json.loads(body) == {"artifact_id": 7, "pages_build_version": "new", "oidc_token": "identity"}
    assert (tmp_path / "output").read_text() == f"page_url={loopback.get_url('site/')}\n"


def test_ci_builds_every_replication_edition():
    expected = {name for name, edition in EDITIONS.items() if edition.role == "replication"}
    assert set((ROOT / ".ci" / "editions").read_text().split()) == expected
