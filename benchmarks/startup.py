"""The quick commands, beside importing the least that a SciPy program could; and a whole small study."""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import DISTMARKER, Command, main, race


def _study():
    with tempfile.TemporaryDirectory() as directory:
        demo = Path(directory, "demo")
        contenders = {
            "distmarker demo": Command([*DISTMARKER, "demo", demo], (demo,)),
            "distmarker run, with nothing changed": [*DISTMARKER, "run", demo / "study.toml"],
        }
        return race("A whole study, 450 × 20,000 × 2", contenders, 2)


def run(quick):
    size = [*DISTMARKER, "sample-size", "--change", 2, "--sd", 3]
    contenders = {
        "import scipy.special": [sys.executable, "-c", "import scipy.special"],
        "distmarker --help": [*DISTMARKER, "--help"],
        "distmarker sample-size": size,
        "distmarker sample-size --test t": [*size, "--test", "t"],
    }
    return race("Start-up, whole process", contenders, 1 if quick else 15) + ([] if quick else _study())


if __name__ == "__main__":
    main(run)
