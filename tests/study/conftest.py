import shutil
import tomllib

import pytest

from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.simulate import simulate
from distmarker.workflows.study import run_study
from distmarker.workflows.study.text import study_text

QUICK = {
    "marker": {"blocks": 10, "pretraining_epochs": 2, "tuning_epochs": 3, "svm_c": 1.0},
    "validate": {"folds": 2, "repeats": 1},
    "train": {"maps": False},
    "enrich": {"resamples": 200},
    "onset": {"kernel": "LIN", "folds": 2, "restarts": 0},
}


class Study:
    """A study file that tests can edit, and its results."""

    def __init__(self, folder):
        self.path, self.out = folder / "study.toml", folder / "study-results"

    def change(self, **sections):
        """Update sections; `top` is the keys above them, and None removes a section or a key."""
        given = tomllib.loads(self.path.read_text("utf-8")) if self.path.exists() else {}
        now = {name: values for name, values in given.items() if isinstance(values, dict)}
        now[""] = {key: value for key, value in given.items() if key not in now}
        for name, values in sections.items():
            name = name.removeprefix("top")
            now[name] = None if values is None else now.get(name, {}) | values
        self.path.write_bytes(study_text({name: each for name, each in now.items() if each is not None}))
        return self

    def without_rda(self):
        """Remove the quick settings of rDA, which a study of other methods refuses."""
        return self.change(marker=dict.fromkeys(["blocks", "pretraining_epochs", "tuning_epochs"]))

    def run(self, **options):
        return run_study(self.path, **options)

    def rerun(self, **sections):
        """The stages that these changes make the study run again."""
        stages = self.change(**sections).run().stages
        return {stage: state for stage, state in stages.items() if state != "reused"}


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "data"
    simulate(folder, SimulateSettings(subjects=270, voxels=400, seed=3))
    return folder


@pytest.fixture(scope="session")
def finished(data, tmp_path_factory):
    """The study that `simulate` wrote, with quick settings, run once."""
    study = Study(tmp_path_factory.mktemp("finished"))
    shutil.copy(data / "study.toml", study.path)
    study.change(**QUICK).change(
        ingest={"table": str(data / "subjects.csv"), "mask": str(data / "mask.nii.gz")},
        enrich={"visits": str(data / "visits.csv")},
        onset={"table": str(data / "regions.csv")},
    )
    study.result = study.run()
    return study


@pytest.fixture
def study(finished, tmp_path):
    """A copy of it, to change."""
    shutil.copytree(finished.path.parent, tmp_path / "copy")
    return Study(tmp_path / "copy")


@pytest.fixture
def fresh(finished, tmp_path):
    """Its file alone."""
    shutil.copy(finished.path, tmp_path)
    return Study(tmp_path)


@pytest.fixture
def blank(tmp_path):
    return Study(tmp_path)
