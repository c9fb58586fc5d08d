"""The final model from plain arrays, without the held-out assessment."""

from functools import partial

from distmarker.cluster import Runner, open_runner
from distmarker.onset.data import Data
from distmarker.onset.learn import Learned, learn
from distmarker.onset.model import OnsetModel
from distmarker.onset.tasks import drive
from distmarker.settings.compute import Compute
from distmarker.settings.onset import KernelSearchSettings
from distmarker.store.folder import Location, fingerprint
from distmarker.store.onset import KIND, write_model
from distmarker.store.output import open_output
from distmarker.workflows.onset.columns import Levels
from distmarker.workflows.onset.tasks import plan, useful_threads

FEWEST_ROWS = 5


def learn_onset(
    data: Data, settings: KernelSearchSettings, *, compute: Compute | Runner | None = None
) -> Learned:
    """The model that `fit_onset` would save. Without workers or an active client, it runs on threads."""
    data.check("y", FEWEST_ROWS)
    with open_runner(compute, small=True, threads=useful_threads(data)) as runner:
        plan(data, settings, 1).check(runner)
        return drive(learn(data, settings), partial(runner.map_brief, label="Fitting kernels"))


def save_onset(
    model: OnsetModel, out: Location, details: dict, confounders: Levels, *, overwrite: bool = False
) -> None:
    """Write a model that was learned from arrays, in the format that `predict_onset` reads."""
    digest = fingerprint(details, model.data.x, model.data.y, model.expression.to_json())
    with open_output(out, KIND, digest, overwrite=overwrite, inputs=()) as output:
        write_model(output.stage, model)
        output.publish({"id": None, "confounders": dict(confounders), "kernel": model.kernel, **details})
