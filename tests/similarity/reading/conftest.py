import pytest


@pytest.fixture(scope="session")
def write_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "my.csv"

    def write_file(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file
