"""Small cohorts for tests, made from arrays."""

from dataclasses import replace

import numpy as np
import pandas as pd

from distmarker.store.arrays import array_cohort
from distmarker.store.folder import Folder

GROUPS = {"label": "diagnosis", "control": "CN", "case": "AD"}
FLAGS = ["--label", "diagnosis", "--control", "CN", "--case", "AD"]
QUICK = {"blocks": 20, "pretraining_epochs": 3}


def quick(*methods):
    """QUICK, unless these methods would refuse it. No method means the default, which includes rDA."""
    return QUICK if not methods or "rda" in methods else {}


def plain(folder, x, y, subjects=None, **columns):
    cohort = array_cohort(x, Folder.at(folder))
    table = pd.DataFrame({"diagnosis": np.where(y == 1, "CN", "AD"), **columns}).astype(str)
    subjects = cohort.subjects if subjects is None else subjects.astype(str).astype(object)
    return replace(cohort, table=table, subjects=subjects)


def voxels(cohort, name):
    values = cohort.modalities[name].values
    return values.read(np.arange(len(cohort)), slice(None))


def with_voxels(cohort, name, x, folder):
    """The cohort with other values in one modality."""
    values = array_cohort(x, Folder.at(folder)).modalities["x"].values
    return replace(cohort, modalities={name: replace(cohort.modalities[name], values=values, quality=None)})
