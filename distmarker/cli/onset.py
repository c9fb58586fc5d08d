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
    from distmarker.report.onset import comparison_table, model_facts

    print(f"{record['target']}: {record['held_out_rows']} of {record['rows']} rows predicted while held out.")
    print_table(*comparison_table(record))
    print(f"Selected features: {', '.join(record['selected']) or 'none'}")
    print(f"Kernel, refitted on all rows: {record['kernel']}")
    print(*model_facts(record), record["verdict"], sep="\n")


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
    risk_at: tuple[float, ...] = (),
    missing: tuple[str, ...] = (),
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Predict each row's target, with a 95% interval and, for a censored time, its risks.

    Args:
        model: A folder written by onset fit.
        table: A table with the model's features and confounders, in any order.
        out: The CSV file to write.
        risk_at: A time, in the target's units, by which to give the risk of onset.
        missing: A column's codes for missing values, as in MMSE=-4,-1.
    """
    from distmarker.workflows.onset import predict_onset

    rows = predict_onset(model, table, out, risk_at=risk_at, missing=missing, overwrite=overwrite)
    flags = [flag for flag in ("in_training", "out_of_fold", "atypical", "extrapolated") if flag in rows]
    counts = {"rows": len(rows)} | {flag: int(rows[flag].sum()) for flag in flags}
    if as_json:
        print_json({"out": out, **counts})
        return
    text = "{in_training} from training ({out_of_fold} out of fold), {atypical} atypical"
    text += ", {extrapolated} with a median beyond the follow-up" * ("extrapolated" in counts)
    print(f"Wrote {len(rows)} predictions to {out}: {text.format(**counts)}")
