import pytest


@pytest.fixture
def require_files(downloaded):
    """`require_files(*files)` returns the data directory, provided that it holds those genuine files."""

    def get_data_directory(*files):
        paths = [downloaded(file.path) for file in files]
        return paths[-1].parents[files[-1].path.count("/")]

    return get_data_directory
