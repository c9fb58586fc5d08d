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


def command(
    cohort: str,
    /,
    *,
    out: str,
    settings: Annotated[ValidateSettings, FLAT],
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
    from distmarker.workflows.validate import plan_validation, validate

    if dry_run:
        print_plan(plan_validation(cohort, settings, compute=compute).to_json(), as_json)
        return
    tables = validate(cohort, out, settings, compute=compute, overwrite=overwrite)
    if as_json:
        summaries = [name for name in ("metrics", "differences", "sites", "groups") if name in tables]
        print_json({"out": out} | {name: tables[name].to_dict("records") for name in summaries})
        return
    header = ["Method", "AUC", "95% interval", "Balanced accuracy", "Brier score", "Calibration slope"]
    rows = [
        [row["method"], f"{row['auc']:.3f}", f"{row['auc_low']:.3f} to {row['auc_high']:.3f}"]
        + [
            f"{row[key]:.3f}"
            for key in ("balanced_accuracy", "brier", "calibration_slope", "p_value")
            if key in row
        ]
        for row in tables["metrics"].to_dict("records")
    ]
    print_table(header + ["Permutation p"] * bool(settings.permutations), rows)
    print(f"Wrote the out-of-fold scores, paired differences and other tables to {out}")
    print(f"The column 'score' of scores.csv is {rows[0][0]}.")
