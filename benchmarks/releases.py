"""`ingest` and `score` at 500 × 1,000,000, against another checkout, as whole processes.

    python -m benchmarks.releases CHECKOUT [--quick]

Against 0.2.0 it shows what checksums and syncing cost. Each side scores its own cohort with its own models.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Command, main, process, race

GROUPS = ["--label", "diagnosis", "--control", "CN", "--case", "AD"]


def program(checkout):
    """-P keeps the working directory off the path."""
    return ["env", f"PYTHONPATH={Path(checkout).resolve()}", sys.executable, "-P", "-m", "distmarker"]


def run(quick):
    subjects, voxels, repeats = (40, 2000, 1) if quick else (500, 1_000_000, 5)
    sides = {"this checkout": program(Path(__file__).parents[1]), "the other": program(sys.argv[1])}
    shape = f"{subjects} × {voxels:,}"
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        study, scores = folder / "study", folder / "scores.csv"
        process([*sides["the other"], "simulate", study, "--subjects", subjects, "--voxels", voxels])
        ingest = ["ingest", study / "subjects.csv", "--image", "t1", "--mask", study / "mask.nii.gz"]
        # One output for both, so that neither waits while the other's files are written to the disk.
        timed = {
            name: Command([*side, *ingest, folder / "c"], (folder / "c",)) for name, side in sides.items()
        }
        rows = race(f"Ingest {shape}", timed, repeats)
        for name, side in sides.items():
            process([*side, *ingest, folder / name])
        for method in ("rda", "mkl"):
            timed = {}
            for name, side in sides.items():
                model = folder / f"{name} {method}"
                process([*side, "train", folder / name, model, *GROUPS, "--method", method])
                timed[name] = Command([*side, "score", model, folder / name, "--out", scores], (scores,))
            rows += race(f"Score {shape} with {method}", timed, repeats)
    return rows


if __name__ == "__main__":
    main(run)
