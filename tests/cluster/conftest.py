import pytest

from benchmarks import kills


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    """A folder with a study, its cohort `ingest`, and undisturbed `rda` and `mkl` models."""
    folder = tmp_path_factory.mktemp("job")
    kills.prepare(folder, ["mkl"])
    return folder
