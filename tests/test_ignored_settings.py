"""A setting that would have no effect is refused: in functions, on the command line and in study files."""

import numpy as np
import pytest
from pydantic import ValidationError

import distmarker
from distmarker import OnsetSettings, TrainSettings, ValidateSettings
from distmarker.settings.study import parse_study

GROUPS = {"label": "dx", "control": "CN", "case": "AD"}
NEEDED = {TrainSettings: GROUPS, ValidateSettings: GROUPS, OnsetSettings: {"target": "years"}}


@pytest.mark.parametrize(
    ("kind", "chosen", "ignored"),
    [
        (TrainSettings, {"method": "mkl"}, {"blocks": 9}),
        (TrainSettings, {"method": "mkl"}, {"preset": "paper"}),
        (TrainSettings, {"method": "mkl"}, {"tau": "kl"}),
        (TrainSettings, {}, {"svm_c": 1}),
        (TrainSettings, {}, {"cube": 20}),
        (TrainSettings, {"prior": "prior.nii", "preset": "paper"}, {"tau": "t"}),
        (TrainSettings, {"tau": "uniform", "preset": "paper"}, {"focus": 3}),
        (ValidateSettings, {"method": ["svm", "rda"]}, {"norm": 2}),
        (ValidateSettings, {"method": ["svm"]}, {"demographics": ["age"]}),
        (ValidateSettings, {"method": ["demographics"]}, {"adjust": ["age"]}),
        (ValidateSettings, {"leave_site_out": True}, {"folds": 3}),
        (OnsetSettings, {"kernel": "LIN"}, {"max_layers": 2}),
        (OnsetSettings, {"preset": "paper"}, {"folds": 3}),
    ],
)
def test_a_setting_without_effect_is_refused_by_name(kind, chosen, ignored):
    settings, (name,) = kind(**NEEDED[kind], **chosen), ignored
    with pytest.raises(ValidationError, match=f"Value error, --{name.replace('_', '-')} would be ignored"):
        kind(**NEEDED[kind], **chosen, **ignored)
    assert kind(**settings.model_dump()).in_use() == settings.in_use()
    assert kind.without_ignored(settings.model_dump() | ignored).in_use() == settings.in_use()


def test_commands_and_estimators_refuse_them_before_reading_anything(cli):
    labels = ["--label", "dx", "--control", "CN", "--case", "AD"]
    ran = cli("train", "absent", "model", *labels, "--method", "mkl", "--blocks", 9, "--layers", 4)
    assert ran.status == 2 and "--blocks and --layers would be ignored by mkl" in ran.err
    with pytest.raises(ValidationError, match="--norm would be ignored by rda"):
        distmarker.RDAClassifier(options={"norm": 2}).fit(np.ones((20, 3)), np.arange(20) % 2)


def study(marker, **sections):
    return parse_study({"cohort": "cohort.zarr", "marker": GROUPS | marker, **sections}, "study.toml")


def test_a_study_hands_each_method_its_own_settings():
    found = study({"blocks": 9, "norm": 2, "preset": "paper"}, train={}, validate={"method": "svm"})
    rda, mkl = found.training("rda"), found.training("mkl")
    assert (rda.blocks, rda.layout, rda.norm) == (9, "disjoint", None)
    assert (mkl.blocks, mkl.norm, found.validate.norm) == (None, 2, None)
    assert study({"blocks": 9}, train={"method": "mkl"}, validate={}).validate.blocks == 9


@pytest.mark.parametrize(
    ("marker", "sections", "message"),
    [
        ({"block_size": 9}, {"train": {"method": "mkl"}}, r"\[marker\] block_size would be ignored"),
        ({"norm": 2}, {"train": {"method": "rda"}, "validate": {"method": "svm"}}, r"\[marker\] norm would"),
        ({"cube": 9}, {"train": {}}, r"\[marker\] cube would"),
        ({}, {"validate": {"leave_site_out": True, "repeats": 3}}, r"\[validate\] repeats would"),
    ],
)
def test_a_study_refuses_a_key_that_no_stage_reads(marker, sections, message):
    with pytest.raises(distmarker.UserError, match=message):
        study(marker, **sections)
