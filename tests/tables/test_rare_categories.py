"""Categories too small to adjust for."""

import numpy as np
import pytest

from distmarker import UserError, ValidateSettings, validate
from tests.markers.cohorts import GROUPS, plain


def test_every_site_of_one_is_named_at_once(tmp_path):
    x, sites = np.random.default_rng(0).random((60, 9)), [*"abcd", *["large"] * 56]
    cohort = plain(tmp_path / "c", x, np.arange(60) % 2, site=sites)
    with pytest.raises(UserError, match="'a' has 1, 'b' has 1, 'c' has 1, 'd' has 1"):
        validate(cohort, tmp_path / "v", ValidateSettings(**GROUPS, method=["svm"], adjust=["site"]))
