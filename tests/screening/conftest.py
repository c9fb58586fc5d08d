from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import distmarker as dm
from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.simulate import simulate

GROUPS = {"label": "diagnosis", "control": "CN", "case": "AD"}
TRIAL = {"outcome": ["cdrsb"], "time": "months", "time_unit": "months", "horizon": 24, "resamples": 200}


@dataclass
class Site:
    """A simulated study, ingested with scans and features."""

    root: Path

    @property
    def subjects(self):
        return pd.read_csv(self.root / "data/subjects.csv")

    def candidates(self):
        """The subject table, with paths that hold anywhere."""
        table = self.subjects
        return table.assign(**{name: str(self.root / "data") + "/" + table[name] for name in ("t1", "fdg")})

    def trained(self, folder, cohort=None, **settings):
        """Train `folder/model`, and return its scores beside the subjects' columns."""
        cohort, groups = cohort or self.root / "cohort", {} if "target" in settings else GROUPS
        dm.train(cohort, folder / "model", dm.TrainSettings(**groups, **settings))
        scores = dm.score(folder / "model", cohort).assign(in_training=False)
        return scores.merge(self.subjects.drop(columns=["t1", "fdg"]))

    def enriched(self, folder, scores, **settings):
        dm.enrich(scores, self.root / "data/visits.csv", folder / "result", dm.Enrich(**TRIAL | settings))
        return folder / "result"


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("maker")
    simulate(root / "data", SimulateSettings(subjects=120, voxels=600, modalities=2))
    settings = dm.IngestSettings(image=("t1", "fdg"), features=("clinic=age,sex",), smooth=6)
    dm.ingest(root / "data/subjects.csv", root / "cohort", settings)
    return Site(root)


@pytest.fixture(scope="session")
def ridge(site):
    """A folder with a `model`, a `result` and its locked `rule`; candidates; and the cut-off."""
    folder = site.root / "ridge"
    scores = site.trained(folder, method="ridge", modality=("t1",), adjust=("age", "sex"))
    cutoff = scores[scores.diagnosis == "MCI"].score.sort_values().iloc[25]
    where = ["diagnosis=MCI", "diagnosis=AD", "mmse>=20", "subject!=sub-00005", "in_training=False"]
    result = site.enriched(folder, scores, rule=[f"score<={cutoff}"], where=where)
    dm.lock(result, folder / "rule", {"score": folder / "model"})
    visits = pd.read_csv(site.root / "data/visits.csv")
    table = site.candidates().merge(visits.groupby("subject").mmse.first().reset_index())
    return folder, table.assign(expected=scores.score), cutoff
