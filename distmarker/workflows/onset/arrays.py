"""The final model from plain arrays, without the held-out assessment."""

from functools import partial

from distmarker.cluster import Runner
from distmarker.inputs.onset.columns import Levels
from distmarker.onset.data import Data
from distmarker.onset.learn import learn
from distmarker.onset.model import OnsetModel
from distmarker.onset.outcomes import Learned
from distmarker.onset.prediction import Predictor
from distmarker.settings.compute import Compute
from distmarker.settings.onset import KernelSearchSettings
from distmarker.store.folder import Location, fingerprint
from distmarker.store.onset import KIND, write_model
from distmarker.store.output import open_output
from distmarker.workflows.onset.tasks import plan, run_job

FEWEST_ROWS = 5


def learn_onset(
    data: Data, settings: KernelSearchSettings, *, compute: Compute | Runner | None = None
) -> Learned:
    """The model that `fit_onset` would save. Without workers or an active client, it runs on threads."""
    data.check("y", FEWEST_ROWS)
    return run_job(partial(learn, data, settings), data, plan(data, settings, 1), compute)


def save_onset(
    model: OnsetModel, out: Location, details: dict, confounders: Levels, *, overwrite: bool = False
) -> None:
    """Write a model that was learned from arrays, in the format that `predict_onset` reads."""
    digest = fingerprint(details, model.data.x, model.data.y, model.expression.to_json())
    with open_output(out, KIND, digest, overwrite=overwrite, inputs=()) as output:
        write_model(output.stage, Predictor(model), model.data)
        output.publish({"id": None, "confounders": dict(confounders), "kernel": model.kernel, **details})
