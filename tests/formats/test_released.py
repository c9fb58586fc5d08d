"""Each archive holds simulated results as a release stored them, and the numbers that they gave then."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distmarker
from distmarker.settings.trials import Sizing
from distmarker.trials.sizes import size_tables
from distmarker.workflows.enrich import read_effects
from distmarker.workflows.inspect import inspect


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def test_stored_results_open_and_give_the_same_numbers(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    for name in ("cohort.zarr", "rda", "mkl", "onset", "enrichment"):
        assert inspect(tmp_path / name, verify=True)["format"] == int(archive.stem)
    expected = pd.read_csv(tmp_path / "expected.csv")
    for method in ("rda", "mkl"):
        scores = distmarker.score(tmp_path / method, tmp_path / "cohort.zarr")["score"]
        np.testing.assert_allclose(scores, expected[method], atol=1e-5)
    predicted = distmarker.predict_onset(tmp_path / "onset", tmp_path / "regions.csv")["prediction"]
    np.testing.assert_allclose(predicted, expected["onset"], atol=1e-6)
    sizes = size_tables(read_effects(tmp_path / "enrichment"), Sizing()).enrichment
    np.testing.assert_allclose(
        sizes["n_per_arm"].astype(float), pd.read_csv(tmp_path / "enrichment/enrichment.csv")["n_per_arm"]
    )
