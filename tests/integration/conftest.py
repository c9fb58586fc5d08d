import pytest

from tests.integration import job


@pytest.fixture(scope="session")
def on_disk(tmp_path_factory):
    """Each method's score file, from the job run on this machine's disk."""
    folder = tmp_path_factory.mktemp("on-disk")
    job.run_here(job.steps(folder))
    return {method: (folder / f"{method}.csv").read_bytes() for method in job.METHODS}
