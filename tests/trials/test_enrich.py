"""The tables of `enrich`, its saved results and its command."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from distmarker.errors import UserError
from distmarker.report.enrichment_figures import enrichment_curves
from distmarker.settings.trials import Enrich, SampleSize, Sizing
from distmarker.trials.models.edland import Components
from distmarker.workflows.enrich import enrich, read_effects, size_tables
from distmarker.workflows.sample_size import sample_size

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
USUAL = {"outcome": ["mmse"], "time": "months", "time_unit": "months", "horizon": 24, "resamples": 300}


def changes(scores, visits):
    wide = visits.pivot(index="subject", columns="months", values="mmse")
    return scores.set_index("subject").assign(change=wide[24] - wide[0])


def test_the_curve_equals_a_plain_calculation(study, analysed):
    result = analysed(*study, allocation=2, dropout=0.1, cost_screen=100, cost_participant=9000)
    table = changes(*study)
    assert result.sizes.enrichment.keep.tolist() == pytest.approx(np.arange(10, 0, -1) / 10)
    for row in result.sizes.enrichment.itertuples():
        kept = table.change[table.score <= row.cutoff]
        size = 1.5 * (1.959964 + 0.841621) ** 2 * kept.var() / (0.25 * kept.mean()) ** 2 / 0.9
        assert (row.subjects, row.mean_change, row.sd_change) == pytest.approx(
            (len(kept), kept.mean(), kept.std())
        )
        assert row.n_low <= row.n_per_arm == math.ceil(size) <= row.n_high
        assert row.n_total == math.ceil(size) + math.ceil(2 * size)
        assert row.screened == -(-row.n_total * 300 // len(kept))
        assert row.cost == 100 * row.screened * (row.keep < 1) + 9000 * row.n_total
    check = result.effects.checks[0]
    assert check["correlation"] == pytest.approx(table.score.corr(table.change))
    assert check["rank_correlation"] == pytest.approx(table.score.corr(table.change, method="spearman"))
    assert check["cv"] == pytest.approx(table.score.std() / table.score.mean())


def test_verdicts_directions_and_ratios(study, analysed):
    scores, visits = study
    result = analysed(scores.assign(age=-scores.score), visits, marker=["score", "noise", "age"])
    summary = result.sizes.summary.set_index("marker")
    assert summary.verdict.tolist() == ["demonstrated gain", "no demonstrated gain", "demonstrated gain"]
    assert summary.loc[["score", "age"], "direction"].tolist() == ["low", "high"]
    assert summary.direction_from.tolist() == ["default", "learned", "learned"]
    assert summary.keep["noise"] == 1 and summary.n_per_arm["noise"] == summary.n_unenriched["noise"]
    assert summary.n_unenriched["score"] / summary.n_per_arm["score"] == pytest.approx(
        summary.reduction["score"], rel=0.04
    )
    half = result.sizes.ratios.query("share == 0.5 and marker == 'score' and other == 'noise'").iloc[0]
    sizes = result.sizes.enrichment.query("keep == 0.5").set_index("marker").n_per_arm
    assert 1 < half.ratio_low < half.ratio < half.ratio_high
    assert half.ratio == pytest.approx(sizes["noise"] / sizes["score"], rel=0.02)


def test_markers_share_their_subjects_and_outcomes_do_not_interfere(study, analysed):
    scores, visits = study
    gaps = scores.assign(noise=scores.noise.mask(scores.index < 50))
    assert analysed(gaps, visits, marker=["score", "noise"]).sizes.summary.subjects.tolist() == [250, 250]
    both = analysed(scores, visits.assign(other=visits.mmse[30:] * 2), outcome=["other", "mmse"])
    assert_frame_equal(both.sizes.summary[1:].reset_index(drop=True), analysed(*study).sizes.summary)


def test_a_change_near_zero_has_no_upper_bound(study, analysed):
    scores, visits = study
    shift = changes(*study).change.mean() + 0.05
    result = analysed(scores, visits.assign(mmse=visits.mmse - shift * (visits.months == 24)))
    summary = result.sizes.summary.iloc[0]
    assert result.sizes.enrichment.n_high[0] == summary.reduction_high == math.inf
    assert "cannot be told from zero" in summary.statement
    assert summary.demonstrated


def test_those_who_improve_have_no_size(study, analysed):
    result = analysed(*study, worse=["MMSE=up"])
    assert result.sizes.enrichment[["n_per_arm", "n_low", "n_high", "screened"]].isna().all(axis=None)
    assert set(result.sizes.enrichment.note) == {"no decline to slow"}
    assert not result.sizes.summary.demonstrated[0]
    enrichment_curves(result.sizes.enrichment).savefig(io.BytesIO())


def test_a_subgroup_may_decline_where_the_whole_sample_improves(study, analysed):
    scores, visits = study
    summary = analysed(
        scores, visits.assign(mmse=visits.mmse + visits.months / 10), worse=["mmse=down"]
    ).sizes.summary
    assert summary.reduction[0] == math.inf and summary.demonstrated[0]
    assert summary.n_per_arm[0] > 0 and "has no size" in summary.statement[0]


def test_rows_where_few_changed_are_marked(study, analysed):
    scores, visits = study
    rare = visits.assign(mmse=30 - ((visits.months == 24) & (visits.subject.astype(int) % 6 == 0)))
    curve = analysed(scores, rare).sizes.enrichment
    assert curve.changed[0] == 50
    assert curve.few_changed.tolist() == (curve.changed < 30).tolist() and curve.few_changed.any()


def test_adjusting_for_the_marker_is_shown_beside_not_adjusting(study, analysed):
    plain = analysed(*study, design="ancova").sizes.enrichment
    adjusted = analysed(*study, design="ancova", adjust_marker=True).sizes.enrichment
    assert adjusted.n_without_marker.tolist() == plain.n_per_arm.tolist()
    assert adjusted.n_per_arm[0] < 0.7 * plain.n_per_arm[0]


def test_slopes_give_the_size_that_sample_size_does(study, analysed):
    result = analysed(*study, design="slope", dropout=0.3)
    row = result.effects.curves[0]
    variances = {name: row[name] for name in Components._fields if name != "covariance"}
    link = row["covariance"] / (row["intercept_variance"] * row["slope_variance"]) ** 0.5
    settings = SampleSize(
        design="slope", slope=row["mean_change"], horizon=24, dropout=0.3, correlation=link, **variances
    )
    assert row["mean_change"] == pytest.approx(changes(*study).change.mean() / 2)
    assert result.sizes.enrichment.n_per_arm[0] == sample_size(settings)["n_per_arm"]
    assert result.sizes.summary.demonstrated[0]
    with pytest.raises(UserError, match="three or more visits"):
        analysed(study[0], study[1].query("months != 12"), design="slope")


def test_conversion_gives_the_size_that_sample_size_does(study, analysed):
    scores, visits = study
    visits = visits.assign(
        ad=(visits.mmse - visits.groupby("subject").mmse.transform("first") < -3).astype(int)
    )
    result = analysed(scores, visits, outcome=["ad"], design="conversion")
    rate, summary = visits.groupby("subject").ad.max().mean(), result.sizes.summary.iloc[0]
    assert summary.n_unenriched == sample_size(SampleSize(design="conversion", rate=rate))["n_per_arm"]
    assert summary.reduction == pytest.approx(summary.n_unenriched / summary.n_per_arm, rel=0.03)
    assert 1 < summary.reduction_low <= summary.reduction <= summary.reduction_high


def test_saved_effects_give_the_sizes_of_a_fresh_run(study, analysed, tmp_path):
    named = [table.assign(subject="person-" + table.subject) for table in study]
    usual = USUAL | {"marker": ["score", "noise"]}
    assert enrich(*named, tmp_path, Enrich(**usual)).resampled
    fresh = analysed(*study, **usual, power=0.9, test="t").sizes
    for name, table in vars(size_tables(read_effects(tmp_path), Sizing(power=0.9, test="t"))).items():
        assert_frame_equal(table, getattr(fresh, name))
    assert not any(b"person-" in path.read_bytes() for path in tmp_path.iterdir())

    assert not enrich(*named, tmp_path, Enrich(**usual, power=0.9, test="t"), overwrite=True).resampled
    assert pd.read_csv(tmp_path / "enrichment.csv").n_per_arm.tolist() == fresh.enrichment.n_per_arm.tolist()
    assert enrich(named[0][1:], named[1], tmp_path, Enrich(**usual), overwrite=True).resampled


@pytest.fixture
def command(cli, tmp_path):
    def run(scores, visits, *arguments):
        scores.to_csv(tmp_path / "scores.csv", index=False)
        visits.to_csv(tmp_path / "visits.csv", index=False)
        usual = {"--outcome": "mmse", "--time": "months", "--time-unit": "months", "--horizon": 24}
        flags = [part for flag, value in usual.items() if flag not in arguments for part in (flag, value)]
        files = tmp_path / "scores.csv", tmp_path / "visits.csv", "--out", tmp_path / "out"
        return cli("enrich", *files, *flags, *arguments)

    return run


def test_command(study, command, tmp_path):
    odd = r"=$\frac$[b]"
    scores = study[0].rename(columns={"noise": odd})
    ran = command(
        scores, study[1], "--marker", "score", "--marker", odd, "--cost-screen", 1, "--cost-participant", 9
    )
    assert ran.status == 0, ran.err
    for words in (
        "Worse is down",
        "keeping low values",
        "Enrol subjects with score at or below",
        f"from {odd}",
    ):
        assert words in ran.out
    curve = (tmp_path / "out/enrichment.csv").read_text().splitlines()
    assert curve[0].startswith("marker,outcome,keep,cutoff,subjects,n_per_arm,n_low,n_high")
    assert curve[1].split(",")[5].isdigit() and curve[-1].startswith("'=")
    assert (tmp_path / "out/enrichment.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in command(*study).err
    printed = command(*study, "--overwrite", "--json").json["summary"][0]
    assert printed["reduction"] == pytest.approx(pd.read_csv(tmp_path / "out/summary.csv").reduction[0])


@pytest.mark.parametrize(
    ("spoil", "arguments", "words"),
    [
        (None, ["--power", 1.5], "power of 1.5 is impossible"),
        (None, ["--horizon", 60], "beyond the data"),
        (None, ["--horizon", 60, "--design", "slope"], "beyond the data"),
        (None, ["--outcome", "mmsee"], "Did you mean 'mmse'"),
        (None, ["--where", "group=MIC"], "Did you mean 'MCI'"),
        (None, ["--where", "group"], "NAME=VALUE"),
        (None, ["--worse", "mmse=left"], "up or down"),
        (None, ["--keep", "nois=low"], "no --marker"),
        (None, ["--cost-screen", 5], "--cost-participant"),
        (lambda v: v.assign(mmse=27), [], "is zero for every subject"),
        (lambda v: pd.concat([v, v[4:5]]), [], "two rows for one visit ('001' at 12)"),
        (lambda v: v.assign(subject="sub-" + v.subject), [], "IDs do not match"),
    ],
)
def test_mistakes_get_one_message_and_leave_nothing(study, command, tmp_path, spoil, arguments, words):
    ran = command(study[0], spoil(study[1]) if spoil else study[1], *arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert words in ran.err
    assert not (tmp_path / "out").exists()
