"""How long the quick commands take, beside importing the least that a SciPy program could."""

import sys

from benchmarks.harness import DISTMARKER, main, race


def run(quick):
    contenders = {
        "import scipy.special": [sys.executable, "-c", "import scipy.special"],
        "distmarker --help": [*DISTMARKER, "--help"],
        "distmarker sample-size": [*DISTMARKER, "sample-size", "--change", 2, "--sd", 3],
        "distmarker sample-size --test t": [
            *DISTMARKER,
            "sample-size",
            "--change",
            2,
            "--sd",
            3,
            "--test",
            "t",
        ],
    }
    return race("Start-up, whole process", contenders, 1 if quick else 15)


if __name__ == "__main__":
    main(run)
