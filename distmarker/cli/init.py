"""`distmarker init`."""

import shlex

from distmarker.cli.common import Json, Overwrite, print_json, print_table


def command(
    table: str,
    /,
    *,
    visits: str | None = None,
    regions: str | None = None,
    out: str = "study.toml",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a commented study file, with the settings that the tables suggest.

    Args:
        table: The subject table that lists the scans or, for a study without scans, the visits.
        visits: A table of follow-up visits, for trial sizes.
        regions: A table of regional volumes, for the onset model.
        out: The study file to write.
    """
    from distmarker.workflows.study import init_study

    sections = init_study(table, out, visits=visits, regions=regions, overwrite=overwrite)
    rows = [
        (f"[{section}]", key, value) for section, values in sections.items() for key, value in values.items()
    ]
    missing = [f"{section} {key}" for section, key, value in rows if value is None]
    if as_json:
        print_json({"out": out, "settings": sections, "fill_in": missing})
        return
    shown = [(*row[:2], ", ".join(row[2]) if isinstance(row[2], list) else row[2]) for row in rows if row[2]]
    print_table(["Section", "Key", "Guess"], shown)
    todo = f", fill in {', '.join(missing)}" if missing else ""
    print(f"Wrote {out}. Check the guesses{todo}, and then: distmarker run {shlex.quote(out)}")
