import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.simulated_overlap import svm_auc
from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.brain import build_brain
from distmarker.simulate.clinic import draw_visits, draw_volumes
from distmarker.simulate.scans import draw_scan, planted
from distmarker.simulate.subjects import draw_subject

LARGE = SimulateSettings(subjects=900, voxels=1000)


def people(settings=LARGE):
    return [draw_subject(number, settings) for number in range(settings.subjects)]


@pytest.mark.parametrize("voxels", [500, 20_000])
@pytest.mark.parametrize("modality", ["t1", "fdg", "av45"])
def test_classes_overlap_as_real_ones_do(modality, voxels):
    assert 0.84 < svm_auc(SimulateSettings(voxels=voxels), modality, scaled=modality == "fdg") < 0.96


@pytest.mark.parametrize("modality", ["t1", "fdg", "av45"])
def test_no_effect_and_no_age_gap_leave_no_signal(modality):
    null = LARGE.model_copy(update={"effect": 0, "age_gap": 0})
    assert svm_auc(null, modality, scaled=modality == "fdg") == pytest.approx(0.5, abs=0.08)


def test_an_age_gap_alone_shows_in_the_scans():
    assert svm_auc(SimulateSettings(voxels=1000, effect=0, age_gap=15), "t1", scaled=False) > 0.7


def test_the_level_is_signal_in_av45_and_noise_in_fdg():
    subjects = [subject for subject in people() if subject.diagnosis != "MCI"]
    cases = [subject.diagnosis == "AD" for subject in subjects]
    fdg, av45 = ([draw_scan(one, name, LARGE).mean() for one in subjects] for name in ("fdg", "av45"))
    assert roc_auc_score(cases, fdg) == pytest.approx(0.5, abs=0.07)
    assert max(fdg) > 20 * min(fdg)
    assert roc_auc_score(cases, av45) > 0.85


def test_loss_lies_in_the_planted_regions():
    settings = LARGE.model_copy(update={"age_gap": 0})
    subjects = people(settings)
    logs = np.log([draw_scan(subject, "t1", settings) for subject in subjects])
    slopes = np.polyfit([subject.severity for subject in subjects], logs, 1)[0]
    assert roc_auc_score(planted(build_brain(1000), "t1") > 0, -slopes) > 0.99


def test_noise_has_unit_variance_and_is_smooth():
    brain, random = build_brain(20_000), np.random.default_rng(0)
    volumes = np.array([brain.volume(brain.smooth_noise(random)) for _ in range(30)])
    assert volumes[:, brain.mask].std() == pytest.approx(1, abs=0.03)
    pairs = brain.mask[1:] & brain.mask[:-1]
    assert (volumes[:, 1:] * volumes[:, :-1])[:, pairs].mean() > 0.8


def test_visits_are_irregular_and_decline_follows_severity():
    subjects = people()
    visits = pd.DataFrame([row for subject in subjects for row in draw_visits(subject, LARGE)])
    by_subject = visits.groupby("subject")
    assert (by_subject.months.first() == 0).all()
    assert by_subject.months.diff().min() > 0
    assert visits.months.nunique() > 100
    assert 0.7 < len(visits) / (7 * len(subjects)) < 0.9
    assert visits.mmse.between(0, 30).all()
    severity = [subject.severity for subject in subjects]
    assert np.corrcoef(severity, by_subject.mmse.last() - by_subject.mmse.first())[0, 1] < -0.5
    assert np.corrcoef(severity, by_subject.cdrsb.last() - by_subject.cdrsb.first())[0, 1] > 0.5
    converted = (
        visits[visits.groupby("subject").diagnosis.transform("first") == "MCI"].groupby("subject").converted
    )
    assert converted.first().sum() == 0
    assert 0.25 < converted.last().mean() < 0.55


def test_volumes_foretell_onset_which_agrees_with_the_diagnosis():
    subjects = people()
    table = pd.DataFrame([draw_volumes(subject, LARGE) for subject in subjects])
    assert list(table.years_to_onset < 0) == [subject.diagnosis == "AD" for subject in subjects]
    assert table.years_to_onset.corr(table.hippocampus / table.icv) > 0.7
    assert abs(table.years_to_onset.corr(table.cerebellum / table.icv)) < 0.15
