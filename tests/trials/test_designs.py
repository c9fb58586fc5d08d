"""What every design must do, and how little a new one needs."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distmarker
from distmarker.settings.designs import DESIGNS, find_design
from distmarker.settings.trials import SampleSize
from distmarker.simulate.people import draw_people
from distmarker.simulate.untidy import Untidiness, follow
from distmarker.workflows.sample_size import sample_size

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TOY = """
from distmarker.trials.designs.change import Change

class Wilcoxon(Change):
    title = "a rank test"

    def inflation(self, course, trial, dropout):
        return super().inflation(course, trial, dropout) / 0.955
"""


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("untidy") / "visits.csv"
    people = draw_people(500, random)
    follow(people, random, Untidiness()).frame(people).to_csv(path, index=False)
    return path


def enrich(cli, table, out, design, *options):
    outcome = "converted" if find_design(design).of_events else "mmse"
    usual = "--marker hippocampus --time months --time-unit months --horizon 24 --resamples 300"
    ran = cli(
        "enrich",
        table,
        table,
        *usual.split(),
        "--outcome",
        outcome,
        "--design",
        design,
        *options,
        "--out",
        out,
    )
    assert ran.status == 0, ran.err
    return ran


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("options", [[], ["--dropout", 0.3, "--allocation", 2, "--power", 0.9]])
def test_each_design_advises_a_trial_that_has_its_power(cli, untidy, tmp_path, design, options):
    ran = enrich(cli, untidy, tmp_path, design, *options)
    summary, protocol = (pd.read_csv(tmp_path / f"{name}.csv").iloc[0] for name in ("summary", "protocol"))
    assert summary.n_low <= summary.n_per_arm <= summary.n_high and 0 < summary.lost < 1
    assert (summary.n_own_loss == summary.n_per_arm) == (find_design(design).counts_loss and not options)
    assert "That size allows for" in summary.statement and summary.statement in ran.out
    assert protocol.simulated_power == pytest.approx(0.9 if options else 0.8, abs=0.035)
    assert 0.6 < protocol.assurance < (0.905 if options else 0.805)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert find_design(design).title in page and "Estimand" in page
    assert not re.search(r"\bnan\b", re.sub(r"base64,[^\"]*", "", page) + ran.out)


def test_a_new_design_is_one_file_and_one_line(cli, untidy, tmp_path, monkeypatch):
    (tmp_path / "toy_design.py").write_text(TOY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(DESIGNS, "ranks", "toy_design:Wilcoxon")
    assert sample_size(SampleSize(design="ranks", change=2, sd=3))["n_exact"] == pytest.approx(
        565.11934 / 0.955
    )
    sizes = [
        enrich(cli, untidy, tmp_path / name, name, "--json").json["enrichment"][0]
        for name in ("change", "ranks")
    ]
    assert sizes[1]["n_per_arm"] == pytest.approx(sizes[0]["n_per_arm"] / 0.955, abs=1)
    assert "a rank test" in (tmp_path / "ranks/report.html").read_text("utf-8")


def test_no_workflow_or_report_names_a_design():
    package, named = (
        Path(distmarker.__file__).parent,
        re.compile(rf"design\b.*[\"']({'|'.join(DESIGNS)})[\"']"),
    )
    files = [path for part in ("workflows", "report", "cli") for path in (package / part).rglob("*.*")]
    assert [
        p.name for p in files if p.suffix in (".py", ".html", ".js") and named.search(p.read_text("utf-8"))
    ] == []
