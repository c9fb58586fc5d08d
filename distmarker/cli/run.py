"""`distmarker run`."""

from typing import TYPE_CHECKING

from distmarker.cli.common import ComputeFlags, Json, Overwrite, print_json

if TYPE_CHECKING:
    from distmarker.workflows.study import StudyResult


def print_study(result: "StudyResult", as_json: bool) -> None:
    """Print what was done, what was found and, last, the report's path."""
    if as_json:
        print_json(result.to_json())
        return
    for state in dict.fromkeys(result.stages.values()):
        stages = [stage for stage, own in result.stages.items() if own == state]
        print(f"{state.capitalize()}: {', '.join(stages)}")
    caution = ["The data are simulated: these results say nothing about real patients."] * result.simulated
    for text in [*caution, *result.findings, f"Report: {result.report}"]:
        print(f"\n{text}")


def command(
    study: str,
    /,
    *,
    out: str | None = None,
    seed: int | None = None,
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a study file, and write its report. Finished stages are reused.

    Args:
        study: The study file, such as study.toml.
        out: The folder of the results, in place of the file's.
        seed: The seed of every stage, in place of the file's.
    """
    from distmarker.workflows.study import run_study

    print_study(run_study(study, out=out, seed=seed, compute=compute, overwrite=overwrite), as_json)
