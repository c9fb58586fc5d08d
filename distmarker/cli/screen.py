"""`distmarker screen`."""

from distmarker.cli.common import Json, Overwrite, print_json
from distmarker.cli.pairs import by_name


def command(
    rule: str,
    table: str | None = None,
    /,
    *,
    scan: tuple[str, ...] = (),
    value: tuple[str, ...] = (),
    id: str | None = None,
    out: str | None = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Answer yes, no or check for each candidate, with the reason.

    Args:
        rule: A rule written by lock.
        table: One row per candidate. Scans are in the columns named after the modalities, relative to it.
        scan: MODALITY=FILE, for one person in place of a table. Repeatable.
        value: COLUMN=X, for that person. Repeatable.
        id: Column of IDs. Default: the one that plainly is.
        out: The CSV file to write. Without it, the answers are printed.
    """
    from distmarker.screening.decision import counted, in_words
    from distmarker.workflows.screen import screen

    scans, values = by_name("--scan", "MODALITY=FILE", scan), by_name("--value", "COLUMN=X", value)
    answers = screen(rule, table, out, scans=scans, values=values, id=id, overwrite=overwrite)
    if as_json:
        print_json({"out": out, "candidates": answers.to_dict("records")})
    elif out and table:
        print(f"Wrote {counted(answers)} to {out}")
    else:
        print("\n".join(in_words(answers)))
