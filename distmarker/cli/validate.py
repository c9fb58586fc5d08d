"""`distmarker validate`."""

from typing import Annotated

from distmarker.cli.common import (
    FLAT,
    ComputeFlags,
    DryRun,
    Json,
    Overwrite,
    print_json,
    print_plan,
    print_table,
)
from distmarker.settings.markers import ValidateSettings

_COLUMNS = {
    "within_site_auc": "Within sites",
    "within_site_r2": "Within sites",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
    "rmse": "RMSE",
    "calibration_slope": "Calibration slope",
    "p_value": "Permutation p",
}


def command(
    cohort: str,
    /,
    *,
    out: str,
    settings: Annotated[ValidateSettings | None, FLAT] = None,
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Compare markers with baselines on the same cross-validation folds.

    Args:
        cohort: A cohort written by ingest.
        out: The folder to write the tables to.
    """
    from distmarker.store.record import read_record
    from distmarker.workflows.validate import plan_validation, validate

    settings = settings or ValidateSettings()  # With no flag at all, this says which are needed.
    if dry_run:
        print_plan(plan_validation(cohort, settings, compute=compute).to_json(), as_json)
        return
    tables = validate(cohort, out, settings, compute=compute, overwrite=overwrite)
    verdict = read_record(out)["verdict"]
    if as_json:
        summaries = [name for name in ("metrics", "differences", "sites", "groups") if name in tables]
        print_json(
            {"out": out, "verdict": verdict} | {name: tables[name].to_dict("records") for name in summaries}
        )
        return
    metrics = tables["metrics"]
    skill, title = ("r2", "R²") if settings.target else ("auc", "AUC")
    others = {key: name for key, name in _COLUMNS.items() if key in metrics}
    rows = [
        [row["method"], f"{row[skill]:.3f}", f"{row[f'{skill}_low']:.3f} to {row[f'{skill}_high']:.3f}"]
        + [f"{row[key]:.3f}" for key in others]
        for row in metrics.to_dict("records")
    ]
    print_table(["Method", title, "95% interval", *others.values()], rows)
    print(verdict)
    print(f"Wrote the out-of-fold scores, paired differences and other tables to {out}")
    print(f"The column 'score' of scores.csv is {rows[0][0]}.")
