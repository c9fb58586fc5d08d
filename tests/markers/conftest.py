import numpy as np
import pytest

from distmarker import IngestSettings, TrainSettings, ingest, train
from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.simulate import simulate
from tests.markers.cohorts import GROUPS, quick


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markers") / "study"
    simulate(folder, SimulateSettings(subjects=150, voxels=3000, modalities=3, sites=3))
    return folder


@pytest.fixture(scope="session")
def cohort(study):
    settings = IngestSettings(image=["t1", "fdg", "av45"], mask=study / "mask.nii.gz")
    return ingest(study / "subjects.csv", study.parent / "cohort.zarr", settings)


@pytest.fixture(scope="session", params=["rda", "mkl"])
def model(request, study, cohort):
    """A marker on fdg, whose raw counts carry no signal."""
    settings = TrainSettings(**GROUPS, **quick(request.param), method=request.param, modality=["fdg"])
    return train(cohort, study.parent / request.param, settings)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
