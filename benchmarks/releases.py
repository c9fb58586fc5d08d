"""Whole commands at 500 × 1,000,000, against another checkout.

    python -m benchmarks.releases CHECKOUT [--quick]

Against 0.2.0 it shows what checksums, syncing and rDA's cover cost. Each side uses its own cohort and models.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import studies
from benchmarks.harness import Command, main, race


def program(checkout):
    """-P keeps the working directory off the path."""
    return ["env", f"PYTHONPATH={Path(checkout).resolve()}", sys.executable, "-P", "-m", "distmarker"]


def run(quick):
    subjects, voxels, repeats = (40, 2000, 1) if quick else (500, 1_000_000, 3)
    sides = {"this checkout": program(Path(__file__).parents[1]), "the other": program(sys.argv[1])}
    study, shape, rows = studies.study(subjects, voxels), f"{subjects} × {voxels:,}", []
    ingest = ["ingest", study / "training.csv", "--image", "t1", "--mask", study / "mask.nii.gz"]
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)

        def compare(work, command, times=repeats):
            """`command(own)` gives the arguments and the output, given the side's own folder."""
            timed = {}
            for name, side in sides.items():
                (folder / name).mkdir(exist_ok=True)
                arguments, output = command(folder / name)
                timed[name] = Command([*side, *arguments], (output,))
            rows.extend(race(f"{work}, {shape}", timed, times))

        # One output for both, so that neither waits while the other's files are written to the disk.
        compare("ingest", lambda _: ([*ingest, folder / "both"], folder / "both"))
        shutil.move(folder / "both", folder / "the other" / "cohort")
        race("", {"": [*sides["this checkout"], *ingest, folder / "this checkout" / "cohort"]}, 1)
        for method in ("rda", "mkl"):

            def train(own, method=method):
                flags = [*studies.GROUPS, "--method", method]
                return ["train", own / "cohort", own / method, *flags], own / method

            def score(own, method=method):
                return [
                    "score",
                    own / method,
                    own / "cohort",
                    "--out",
                    own / "scores.csv",
                ], own / "scores.csv"

            compare(f"train {method}", train, repeats if method == "rda" else 1)
            compare(f"score {method}", score)
    return rows


if __name__ == "__main__":
    main(run)
