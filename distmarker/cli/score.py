"""`distmarker score`."""

from distmarker.cli.common import ComputeFlags, Json, Overwrite, print_json


def command(
    model: str,
    cohort: str,
    /,
    *,
    out: str,
    site_reference: str | None = None,
    missing: tuple[str, ...] = (),
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a cohort from 0 (case-like) to 1 (control-like), or predict a numeric target.

    Args:
        model: A model written by train.
        cohort: A cohort written by ingest.
        out: The CSV file to write.
        site_reference: For a harmonised model, a cohort with 20 or more scans of each new site.
        missing: A covariate's codes for a missing value, beside the model's own, as COLUMN=-4,-1.
    """
    from distmarker.workflows.score import score

    table = score(
        model,
        cohort,
        out,
        site_reference=site_reference,
        missing=missing,
        compute=compute,
        overwrite=overwrite,
    )
    counts = {
        "rows": len(table),
        "scored": table["score"].count(),
        "in_training": table["in_training"].sum(),
        "atypical": table["atypical"].sum(),
    }
    if as_json:
        print_json({"out": out, **counts})
    else:
        print(
            "Wrote {scored} scores to {out}: {in_training} from training, {atypical} atypical".format(
                out=out, **counts
            )
        )
