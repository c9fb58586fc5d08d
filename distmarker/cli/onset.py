"""`distmarker onset fit` and `distmarker onset predict`."""

from typing import Annotated, Any

from cyclopts import App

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
from distmarker.settings.onset import OnsetSettings

command = App(name="onset", help="Fit and predict years to onset.")


def print_onset(record: dict[str, Any]) -> None:
    """Print a fitted model's comparison table and, last, its verdict."""
    rows = [
        [
            row["approach"],
            f"{row['r2']:.3f}",
            f"{row['r2_low']:.3f} to {row['r2_high']:.3f}",
            f"{row['rmse']:.4g}",
            f"{row['coverage']:.0%}",
            f"{row['bic']:.1f}",
        ]
        for row in record["comparison"]
    ]
    print(f"{record['target']}: {record['held_out_rows']} of {record['rows']} rows predicted while held out.")
    print_table(["Approach", "R²", "95% interval", "RMSE", "Coverage", "BIC"], rows)
    print(f"Selected features: {', '.join(record['selected']) or 'none'}")
    print(f"Kernel, refitted on all rows: {record['kernel']}")
    print(record["verdict"])


@command.command
def fit(
    table: str,
    model: str,
    /,
    *,
    settings: Annotated[OnsetSettings, FLAT],
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Search for a Gaussian-process kernel, and report its error on held-out subjects.

    Args:
        table: A table with one row per visit: the target, and features such as regional volumes.
        model: The folder to write the model to.
    """
    from distmarker.workflows.onset import fit_onset, plan_onset

    if dry_run:
        print_plan(plan_onset(table, settings).to_json(), as_json)
        return
    stored = fit_onset(table, model, settings, compute=compute, overwrite=overwrite)
    if as_json:
        print_json({"model": stored.folder.url, **stored.record})
    else:
        print_onset(stored.record)


@command.command
def predict(
    model: str,
    table: str,
    /,
    *,
    out: str,
    missing: tuple[str, ...] = (),
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Predict each row's target, with a 95% interval.

    Args:
        model: A folder written by onset fit.
        table: A table with the model's features and confounders, in any order.
        out: The CSV file to write.
        missing: A column's codes for missing values, as in MMSE=-4,-1.
    """
    from distmarker.workflows.onset import predict_onset

    rows = predict_onset(model, table, out, missing=missing, overwrite=overwrite)
    counts = {"rows": len(rows), "in_training": rows["in_training"].sum(), "atypical": rows["atypical"].sum()}
    if as_json:
        print_json({"out": out, **counts})
    else:
        print(
            "Wrote {rows} predictions to {out}: {in_training} from training, {atypical} atypical".format(
                out=out, **counts
            )
        )
