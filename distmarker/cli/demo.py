"""`distmarker demo`."""

from distmarker.cli.common import ComputeFlags, Json, Overwrite
from distmarker.cli.run import print_study


def command(
    directory: str = "distmarker-demo",
    /,
    *,
    seed: int = 0,
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a whole study on simulated data, from the scans to a trial size and a new person screened.

    Args:
        directory: The folder to write.
        seed: Seed of the simulation and of the analysis.
    """
    from distmarker.workflows.demo import demo

    print_study(demo(directory, seed=seed, compute=compute, overwrite=overwrite), as_json)
