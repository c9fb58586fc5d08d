"""`distmarker lock`."""

from distmarker.cli.common import Json, Overwrite, print_json
from distmarker.cli.pairs import by_name


def command(
    result: str,
    rule: str,
    /,
    *,
    model: tuple[str, ...] = (),
    marker: str | None = None,
    outcome: str | None = None,
    drop: tuple[str, ...] = (),
    site_reference: str | None = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Freeze an enrichment's rule and its models, with no subject's ID, scan or row, for trial sites.

    Args:
        result: A folder written by enrich.
        rule: The folder to write.
        model: MARKER=MODEL, for each marker that is a model's score. Repeatable.
        marker: The marker whose rule to lock. Default: a fixed rule, or else the best that was demonstrated.
        outcome: The outcome whose rule to lock. Default: the first.
        drop: A column of enrich's --where that is no criterion for candidates. Repeatable.
        site_reference: A cohort with scans of new sites, for a model that harmonises sites to learn.
    """
    from distmarker.workflows.lock import lock

    models = by_name("--model", "MARKER=MODEL", model)
    locked = lock(
        result,
        rule,
        models,
        marker=marker,
        outcome=outcome,
        drop=drop,
        site_reference=site_reference,
        overwrite=overwrite,
    )
    if as_json:
        print_json({"out": rule} | locked.describe())
        return
    print(f"Locked {locked.criteria}, as found on {locked.rule.outcome}, in {rule}")
    for name, own in locked.models.items():
        print(f"{name} is computed from {' and '.join([*own.grids, *own.record['design']])}.")
    if asked := [name for name in locked.rule.columns if name not in locked.models]:
        print(f"Each candidate gives a value of {', '.join(asked)}.")
    print(f"Seal: {locked.record['seal']}")
