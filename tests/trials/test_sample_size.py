"""Sizes against R's stats, pwr, longpower, BioPET and rpact, and against statsmodels."""

import math
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.power import TTestIndPower
from statsmodels.stats.proportion import power_proportions_2indep

from distmarker.settings.trials import SampleSize
from distmarker.trials.power import LogRankTest, MeansTest, ProportionsTest, TTest
from distmarker.workflows.sample_size import sample_size

SLOPES = {
    "design": "slope",
    "slope": 6,
    "slope_variance": 24,
    "residual_variance": 10,
    "horizon": 18,
    "visit_every": 3,
}
DROPOUT = {"intercept_variance": 55, "correlation": 0.8, "last_visit": [0, *[1 / 16] * 5, 11 / 16]}
AR1 = {"design": "mmrm", "change": 2, "sd": 3, "horizon": 24, "correlation": 0.5}
AR1["retention"] = [1, 14 / 15, 13 / 15, 0.8]
LOG_RANK = {"design": "survival", "rate": 0.3, "horizon": 24, "accrual": 12, "dropout": 1 - 0.9**2}
CHANGE = ["--change", 2, "--sd", 3]
MMRM = [*CHANGE, "--design", "mmrm", "--horizon", 24]


def solve(**settings):
    return sample_size(SampleSize(**settings))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"change": 2, "sd": 3}, 565.11934),
        ({"change": -2, "sd": 3, "test": "t"}, 566.080),
        ({"change": 2, "sd": 1, "test": "t"}, 63.76561),
        ({"design": "conversion", "rate": 0.75, "slowing": 1 / 3, "power": 0.9}, 76.7069),
        (
            {"design": "conversion", "rate": 0.2, "slowing": 0.3, "alpha": 0.025, "sides": 1, "power": 0.9},
            1643.17225 / 2,
        ),
        (SLOPES, 207.31009),
        (SLOPES | {"allocation": 2}, 155.48257),
        (SLOPES | {"allocation": 0.5}, 310.96514),
        (SLOPES | DROPOUT, 233.36657),
        (AR1, 565.11934 * 1.138862),
        (LOG_RANK, 1332.797 / 2),
    ],
)
def test_reference_sizes(settings, expected):
    found = solve(**settings)
    assert found["n_exact"] == pytest.approx(expected, rel=1e-5)
    assert found["n_per_arm"] == math.ceil(expected)


def test_reference_power():
    assert solve(change=2, sd=1, test="t", n_per_arm=30)["power"] == pytest.approx(0.4778965, rel=1e-5)


def test_reference_inflation_and_events():
    assert solve(**AR1)["inflation"] == pytest.approx(1.138862, rel=1e-6)
    assert solve(**LOG_RANK)["events"] == pytest.approx(379.3517, rel=1e-6)
    lags = [0.5 ** (lag / 3) for lag in (1, 2, 3, 1, 2, 1)]
    assert solve(**AR1 | {"correlation": None, "correlations": lags})["inflation"] == pytest.approx(1.138862)


def test_each_arm_is_rounded_up_on_its_own():
    found = solve(**SLOPES, allocation=2)
    assert (found["n_per_arm"], found["n_treated"], found["n_total"]) == (156, 311, 467)


def test_dropout_and_adjustment_scale_the_size():
    assert solve(change=2, sd=3, dropout=0.2)["n_exact"] == pytest.approx(565.11934 / 0.8)
    assert solve(design="ancova", change=2, sd=3, correlation=-0.6)["n_exact"] == pytest.approx(
        565.11934 * 0.64
    )


def test_slope_dropout_costs_less_than_losing_those_subjects():
    size = solve(**SLOPES, intercept_variance=55, correlation=0.8, dropout=0.3)["n_exact"]
    assert 207.31009 < size < 207.31009 / 0.7


@given(st.floats(0.2, 2), st.integers(5, 500), st.sampled_from([0.5, 1, 3]), st.sampled_from([1, 2]))
def test_t_power_matches_statsmodels(effect, size, allocation, sides):
    plan = TTest(tail=0.05 / sides, sides=sides, allocation=allocation)
    alternative = "two-sided" if sides == 2 else "larger"
    expected = TTestIndPower().power(effect / 4, size, 0.05, allocation, alternative=alternative)
    assert plan.power(effect, size) == pytest.approx(1 if math.isnan(expected) else expected, abs=1e-6)


@given(st.floats(0.05, 0.95), st.integers(20, 2000), st.sampled_from([0.5, 1, 3]))
def test_proportion_power_matches_statsmodels(rate, size, allocation):
    expected = power_proportions_2indep(rate / 4, 0.75 * rate, size, allocation, 0.025, alternative="larger")
    assert ProportionsTest(allocation=allocation).power(rate**0.5, size) == pytest.approx(expected.power)


@given(
    st.floats(0.1, 0.99),
    st.floats(0.5, 0.99),
    st.sampled_from(
        [MeansTest, TTest, ProportionsTest, LogRankTest, lambda **own: TTest(**own, covariates=2)]
    ),
)
def test_size_and_power_are_inverses(effect, power, kind):
    test = kind(allocation=2)
    assert test.power(effect, test.size(effect, power)) == pytest.approx(power)


@pytest.mark.parametrize(
    "settings",
    [
        {"change": 2, "sd": 3, "dropout": 0.1},
        {"design": "ancova", "change": 2, "sd": 3, "correlation": 0.4, "test": "t", "dropout": 0.1},
        {"design": "conversion", "rate": 0.3, "dropout": 0.1},
        SLOPES | DROPOUT,
        AR1,
        LOG_RANK,
    ],
)
def test_size_power_and_slowing_are_inverses(settings):
    given = settings | {"allocation": 2, "n_per_arm": 300}
    power, slowing = solve(**given)["power"], solve(**given, solve="slowing")["slowing"]
    assert solve(**settings, allocation=2, power=power)["n_exact"] == pytest.approx(300)
    assert solve(**settings, allocation=2, slowing=slowing)["n_exact"] == pytest.approx(300)


def test_command(cli):
    assert cli("sample-size", *CHANGE, "--json").json["n_per_arm"] == 566
    assert cli("sample-size", *CHANGE).out.startswith("566 per arm")
    assert "424 controls and 848 treated" in cli("sample-size", *CHANGE, "--allocation", 2).out
    assert cli("sample-size", *CHANGE, "--n-per-arm", 566, "--solve", "slowing").out.startswith("25% slowing")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*CHANGE, "--power", 80], "power of 80 is impossible"),
        ([*CHANGE, "--power", 1], "power of 1 is impossible"),
        ([*CHANGE, "--power", 0.01], "above alpha"),
        ([*CHANGE, "--slowing", 25], "--slowing 0.25"),
        (["--change", 0, "--sd", 3], "change is zero"),
        (["--change", 1e-200, "--sd", 3], "too small"),
        (["--change", 2, "--sd", 0], "greater than 0"),
        (["--change", "nan", "--sd", 3], "finite"),
        ([], "needs --change and --sd"),
        ([*CHANGE, "--correlation", 0.5], "does not use --correlation"),
        ([*CHANGE, "--n-per-arm", 5, "--solve", "slowing"], "even halting the decline"),
        ([*CHANGE, "--design", "mmmr"], "Did you mean 'mmrm'"),
        ([*CHANGE, "--accrual", 12], "--accrual needs --design survival"),
        ([*MMRM, "--dropout", 0.2], "needs --correlation"),
        (
            [*MMRM, "--correlation", 0.5, "--retention", "1,0.9"],
            "needs 4 shares, for the visits at months 6, 12",
        ),
        ([*MMRM, "--correlation", 0.5, "--retention", "0.8,0.9,1,1"], "never rise"),
        ([*MMRM, "--visit-every", 8, "--correlations", "0.9,-0.9,0.9"], "No visits can have"),
        (["--design", "survival", "--rate", 0.2], "needs --horizon"),
        ([*CHANGE, "--n-per-arm", 500, "--power", 0.9], "--solve"),
        (["--design", "conversion", "--rate", 0.2, "--test", "t"], "--test t applies"),
    ],
)
def test_mistakes_get_one_message(cli, arguments, words):
    ran = cli("sample-size", *arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert words in ran.err


@pytest.mark.parametrize("arguments", [["--help"], ["enrich", "--help"], ["sample-size", *map(str, CHANGE)]])
def test_quick_commands_load_nothing_heavy(arguments):
    script = (
        f"import sys; from distmarker.cli.main import run; assert run({arguments!r}) == 0; "
        "print({'torch', 'dask', 'distributed', 'numpy', 'scipy', 'pandas'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout.endswith("set()\n")
