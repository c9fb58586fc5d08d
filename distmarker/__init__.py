"""From brain scans to a defensible trial size.

Each name loads on first use, so that importing distmarker is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from distmarker.errors import UserError as UserError
    from distmarker.estimators.markers import MKLClassifier as MKLClassifier
    from distmarker.estimators.markers import RDAClassifier as RDAClassifier
    from distmarker.estimators.markers import RidgeClassifier as RidgeClassifier
    from distmarker.estimators.onset import KernelSearchRegressor as KernelSearchRegressor
    from distmarker.estimators.regressors import MKLRegressor as MKLRegressor
    from distmarker.estimators.regressors import RDARegressor as RDARegressor
    from distmarker.estimators.regressors import RidgeRegressor as RidgeRegressor
    from distmarker.settings.compute import Compute as Compute
    from distmarker.settings.ingest import IngestSettings as IngestSettings
    from distmarker.settings.markers import TrainSettings as TrainSettings
    from distmarker.settings.markers import ValidateSettings as ValidateSettings
    from distmarker.settings.onset import OnsetSettings as OnsetSettings
    from distmarker.settings.trials import Enrich as Enrich
    from distmarker.settings.trials import SampleSize as SampleSize
    from distmarker.settings.trials import Sizing as Sizing
    from distmarker.store.cohort import Cohort as Cohort
    from distmarker.store.cohort_dataset import open_dataset as open_dataset
    from distmarker.workflows.enrich import enrich as enrich
    from distmarker.workflows.enrich import measure_effects as measure_effects
    from distmarker.workflows.enrich import read_effects as read_effects
    from distmarker.workflows.enrich import size_tables as size_tables
    from distmarker.workflows.ingest import ingest as ingest
    from distmarker.workflows.lock import lock as lock
    from distmarker.workflows.maps import maps as maps
    from distmarker.workflows.onset import fit_onset as fit_onset
    from distmarker.workflows.onset import predict_onset as predict_onset
    from distmarker.workflows.sample_size import sample_size as sample_size
    from distmarker.workflows.score import score as score
    from distmarker.workflows.screen import screen as screen
    from distmarker.workflows.study import run_study as run_study
    from distmarker.workflows.train import train as train
    from distmarker.workflows.validate import validate as validate

_HOMES = {
    "UserError": "errors",
    "MKLClassifier": "estimators.markers",
    "RDAClassifier": "estimators.markers",
    "RidgeClassifier": "estimators.markers",
    "MKLRegressor": "estimators.regressors",
    "RDARegressor": "estimators.regressors",
    "RidgeRegressor": "estimators.regressors",
    "KernelSearchRegressor": "estimators.onset",
    "Compute": "settings.compute",
    "IngestSettings": "settings.ingest",
    "TrainSettings": "settings.markers",
    "ValidateSettings": "settings.markers",
    "OnsetSettings": "settings.onset",
    "Enrich": "settings.trials",
    "SampleSize": "settings.trials",
    "Sizing": "settings.trials",
    **dict.fromkeys(("measure_effects", "read_effects", "size_tables"), "workflows.enrich"),
    "Cohort": "store.cohort",
    "open_dataset": "store.cohort_dataset",
    "run_study": "workflows.study",
    "fit_onset": "workflows.onset",
    "predict_onset": "workflows.onset",
    **{
        job: f"workflows.{job}"
        for job in ("ingest", "train", "score", "validate", "maps", "enrich", "sample_size", "lock", "screen")
    },
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'distmarker' has no attribute {name!r}")
    return getattr(import_module(f"distmarker.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
