import shutil

import pytest

from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.simulate import simulate
from distmarker.workflows.study import run_study

STUDY = """
[ingest]
table = "{data}/subjects.csv"
image = "t1"
mask = "{data}/mask.nii.gz"
[marker]
label = "diagnosis"
control = "CN"
case = "AD"
blocks = 6
pretraining_epochs = 1
tuning_epochs = 2
svm_c = 1.0
[validate]
folds = 2
repeats = 1
[train]
method = ["rda", "mkl"]
[enrich]
visits = "{data}/visits.csv"
outcome = "mmse"
time = "months"
time_unit = "months"
horizon = 24
where = "diagnosis=MCI"
resamples = 200
[onset]
table = "{data}/regions.csv"
target = "years_to_onset"
id = "subject"
kernel = "LIN"
folds = 2
restarts = 0
"""


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """A folder with every kind of result: a simulation in `data`, and a whole study in `study-results`."""
    folder = tmp_path_factory.mktemp("stored")
    simulate(folder / "data", SimulateSettings(subjects=180, voxels=60, seed=8))
    (folder / "study.toml").write_text(STUDY.format(data=(folder / "data").as_posix()))
    run_study(folder / "study.toml")
    return folder


@pytest.fixture
def results(stored, tmp_path):
    """A copy of the study's results, beside its file, that a test may damage."""
    shutil.copy(stored / "study.toml", tmp_path)
    return shutil.copytree(stored / "study-results", tmp_path / "study-results")


@pytest.fixture
def data(tmp_path):
    """A small simulation of the test's own."""
    simulate(tmp_path / "data", SimulateSettings(subjects=45, voxels=60, seed=9))
    return tmp_path / "data"
