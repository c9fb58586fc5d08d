"""Real trials and cohorts against R's mmrm and survival, and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from distmarker.settings.trials import SampleSize
from distmarker.trials.models.unstructured import fit_repeated
from distmarker.workflows.sample_size import sample_size

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CDISC = {"id": "USUBJID", "marker": ["MMSETOT"], "outcome": ["ACTOT"], "time": "AVISIT", "time_unit": None}
CDISC |= {"horizon": "24w", "where": ["TRTP=Placebo"]}
PER_ARM = 2 * (1.959964 + 0.841621) ** 2 / 0.25**2


@pytest.fixture
def cdisc(real_data):
    return real_data / "trials/adsl.csv", real_data / "trials/adqsadas.csv"


@pytest.fixture
def placebo(cdisc):
    rows = pd.read_csv(cdisc[1]).query("PARAMCD == 'ACTOT' and TRTP == 'Placebo' and ANL01FL == 'Y'")
    return rows[rows.DTYPE.isna()].pivot(index="USUBJID", columns="AVISITN", values="AVAL")


def test_unstructured_reml_matches_mmrm(placebo):
    fit = fit_repeated(np.ones((86, 1)), placebo.sub(placebo[0], axis=0).to_numpy()[:, 1:])
    np.testing.assert_allclose(fit.coefficients[:, 0], [0.847228, 2.057680, 2.653059], rtol=1e-4)
    sd = np.sqrt(np.diag(fit.covariance))
    assert sd[-1] ** 2 == pytest.approx(36.97992, rel=1e-4)
    figures = {"change": fit.coefficients[-1, 0], "sd": sd[-1], "retention": [79 / 86, 72 / 86, 65 / 86]}
    figures["correlations"] = (fit.covariance / np.outer(sd, sd))[np.triu_indices(3, 1)].tolist()
    found = sample_size(SampleSize(design="mmrm", horizon="24w", visit_every="8w", **figures))
    assert (found["inflation"], found["n_exact"]) == pytest.approx((1.223121, 1613.984), rel=1e-4)


def test_the_cdisc_pilot_needs_1604_per_arm(cdisc, analysed):
    result = analysed(*cdisc, **CDISC, design="mmrm")
    row, saved = result.sizes.enrichment.iloc[0], result.effects.curves[0]
    found = row.mean_change, row.sd_adjusted**2, row.inflation, PER_ARM * row.inflation / saved["effect"] ** 2
    assert found == pytest.approx((2.676552, 37.40823, 1.222956, 1603.926), rel=1e-4)
    assert saved["retention"] == pytest.approx([79 / 86, 72 / 86, 65 / 86])
    assert result.sizes.summary.n_unenriched[0] == row.n_own_loss == 1604


@pytest.mark.parametrize(("design", "size"), [("change", 1957.1), ("ancova", 1978.191)])
def test_the_cdisc_completers_alone(cdisc, placebo, analysed, design, size):
    subjects = pd.read_csv(cdisc[0])
    completers = subjects[subjects.USUBJID.isin(placebo.dropna(subset=24).index)]
    effect = analysed(completers, cdisc[1], **CDISC, design=design).effects.curves[0]["effect"]
    assert PER_ARM / effect**2 == pytest.approx(size, rel=1e-4)


@pytest.mark.parametrize("design", ["conversion", "survival"])
def test_the_risk_in_adtte(real_data, cdisc, analysed, design):
    timed = CDISC | {"outcome": ["TTDE"], "time": "AVAL", "time_unit": "days", "horizon": "168d"}
    result = analysed(cdisc[0], real_data / "trials/adtte.csv", **timed, design=design)
    assert result.sizes.enrichment.mean_change[0] == pytest.approx(0.3565062, rel=1e-6)


def test_paquids_risk_never_falls_and_follows_the_dates_of_onset(real_data, analysed):
    table = pd.read_csv(real_data / "paquid/paquid.csv")
    table["demented"] = 1 * ((table.dem == 1) & (table.age >= table.agedem))
    first = table.groupby("ID").head(1).query("agedem > age")
    curve = sm.SurvfuncRight(12 * (first.agedem - first.age), first.dem)
    options = {"marker": ["CEP"], "outcome": ["demented"], "time": "age", "time_unit": "years"}
    horizons, visits = [24, 36, 48, 60, 72, 120], table[["ID", "age", "CEP", "demented"]]
    found = [analysed(visits, visits, **options, design="conversion", horizon=h) for h in horizons]
    risks = [result.sizes.enrichment.mean_change[0] for result in found]
    assert (np.diff(risks) > 0).all()
    np.testing.assert_allclose(
        risks, 1 - curve.surv_prob[np.searchsorted(curve.surv_times, horizons) - 1], atol=0.015
    )
