"""The page and the terminal must have words for every kind of answer that `enrich` can give."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    "options",
    [
        "--marker mmse --outcome mmse",
        "--marker mmse --outcome mmse --keep mmse=high --design ancova --allocation 2",
        "--marker noise --marker tied --outcome mmse --worse mmse=up --cost-screen 1 --cost-participant 9",
        "--marker noise --outcome noise --worse noise=up --outcome cdrsb --design slope --dropout 0.2",
        "--marker mmse --outcome converted --design conversion --where diagnosis=MCI --test normal",
    ],
)
def test_each_answer_is_worded(cli, data, tmp_path, options):
    visits, rng = pd.read_csv(data / "visits.csv"), np.random.default_rng(0)
    table = tmp_path / "visits.csv"
    visits.assign(noise=rng.normal(size=len(visits)), tied=rng.random(len(visits)) < 0.05).astype(
        {"tied": int}
    ).to_csv(table, index=False)
    timing = "--time months --time-unit months --horizon 24 --resamples 200"
    ran = cli("enrich", table, table, *options.split(), *timing.split(), "--out", tmp_path / "out")
    assert ran.status == 0, ran.err
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Each cut-off of" in page and ">nan<" not in page
