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
    where: tuple[str, ...] = (),
    missing: tuple[str, ...] = (),
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write NIfTI maps and pictures of where a marker draws its evidence.

    Args:
        model: A model written by train.
        cohort: The cohort across which the pattern is measured.
        out: The folder to write the maps to.
        subject: Also map this subject's own evidence.
        session: That subject's session, if there are several.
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
        where=where,
        missing=missing,
        compute=compute,
        overwrite=overwrite,
    )
    if as_json:
        print_json({"out": out, "files": record["files"]})
    else:
        print(f"Wrote to {out}: {', '.join(record['files'])}")
