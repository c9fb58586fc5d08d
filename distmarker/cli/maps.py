"""`distmarker maps`."""

from distmarker.cli.common import ComputeFlags, Json, Overwrite, print_json


def command(
    model: str,
    cohort: str,
    /,
    *,
    out: str,
    subject: str | None = None,
    session: str | None = None,
    atlas: str | None = None,
    names: str | None = None,
    training_cohort: str | None = None,
    site_reference: str | None = None,
    where: tuple[str, ...] = (),
    missing: tuple[str, ...] = (),
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write NIfTI maps and pictures of the voxels whose evidence survives a permutation test.

    Args:
        model: A model written by train.
        cohort: The scans to map. If they are few or have no labels, the training scans supply the evidence.
        out: The folder to write the maps to.
        subject: Also map this subject's own evidence.
        session: That subject's session, if there are several.
        atlas: An image of region labels. Adds regions.csv, and names the regions in a sentence.
        names: A table of the atlas's labels and their names.
        training_cohort: Where the training cohort is now, if it has moved.
        site_reference: For a harmonised model, a cohort with 20 or more scans of each new site.
        where: Use only the scans with COLUMN=VALUE, or within a bound such as 'age>=60'; repeat.
        missing: A column's codes for a missing value, beside the model's own, as COLUMN=-4,-1.
    """
    from distmarker.workflows.maps import maps

    record = maps(
        model,
        cohort,
        out,
        subject=subject,
        session=session,
        atlas=atlas,
        names=names,
        training_cohort=training_cohort,
        site_reference=site_reference,
        where=where,
        missing=missing,
        compute=compute,
        overwrite=overwrite,
    )
    if as_json:
        print_json({"out": out, "files": record["files"], "findings": record["findings"]})
    else:
        print(*record["findings"].values(), sep="\n")
        print(f"Wrote to {out}: {', '.join(record['files'])}")
