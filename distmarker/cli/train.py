"""`distmarker train`."""

from typing import Annotated

from distmarker.cli.common import FLAT, ComputeFlags, DryRun, Json, Overwrite, print_json, print_plan
from distmarker.settings.markers import TrainSettings


def command(
    cohort: str,
    model: str,
    /,
    *,
    settings: Annotated[TrainSettings | None, FLAT] = None,
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Train a marker to tell a cohort's cases from its controls, or to predict a number.

    Args:
        cohort: A cohort written by ingest.
        model: The folder to write the model to.
    """
    from distmarker.markers.models import summary
    from distmarker.workflows.train import plan_training, train

    settings = settings or TrainSettings()  # With no flag at all, this says which are needed.
    if dry_run:
        print_plan(plan_training(cohort, settings, compute=compute).to_json(), as_json)
        return
    trained = train(cohort, model, settings, compute=compute, overwrite=overwrite)
    if as_json:
        print_json({"model": trained.folder.url, **summary(trained)})
    else:
        print(f"Wrote the {settings.method} model to {model}")
