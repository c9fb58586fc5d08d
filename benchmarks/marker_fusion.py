"""What weak modalities cost a marker on real PET scans. No times.

python -m benchmarks.marker_fusion [METHOD ...]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import distmarker

GROUPS = {"label": "Group", "control": "nAD", "case": "AD"}
SETS = {"PET": ":fdg", "with age and sex": ":fdg+clinical", "with noise": ":fdg+noise", "with both": ""}


def main():
    pet, methods = Path(os.environ["DISTMARKER_DATA"], "fdg-pet"), sys.argv[1:] or ["rda", "mkl", "ridge"]
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        np.save(folder / "noise.npy", np.random.default_rng(7).normal(size=(127, 200)))
        features = ["clinical=Age,Sex", f"noise={folder}/noise.npy"]
        scans = distmarker.IngestSettings(image="fdg", mask=pet / "mask.img", features=features)
        cohort = distmarker.ingest(pet / "subjects.csv", folder / "cohort", scans)
        settings = distmarker.ValidateSettings(**GROUPS, method=methods, repeats=5, seed=7)
        tables = distmarker.validate(cohort, folder / "validation", settings)
    aucs = tables["metrics"].set_index("method")["auc"]
    gaps = tables["differences"].set_index(["method", "against"])
    for method in methods:
        alone = method + SETS["PET"]
        print(f"{method}, PET: AUC {aucs[alone]:.4f}")
        for name, suffix in list(SETS.items())[1:]:
            pair = (
                (method + suffix, alone)
                if (method + suffix, alone) in gaps.index
                else (alone, method + suffix)
            )
            gap = aucs[method + suffix] - aucs[alone]
            margin = gaps.loc[pair, "difference_high"] - gaps.loc[pair, "difference"]
            print(f"  {name}: {gap:+.4f} ({gap - margin:+.4f} to {gap + margin:+.4f})")


if __name__ == "__main__":
    main()
