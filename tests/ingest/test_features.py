"""`ingest --features`: columns, other tables and arrays, stored with their gaps and matched by name."""

import numpy as np
import pandas as pd
import pytest
import xarray

from distmarker import IngestSettings, ingest
from distmarker.errors import UserError
from distmarker.report.quality import quality_part
from distmarker.store.cohort import Cohort

NAN = np.nan
TABLE = pd.DataFrame(
    {
        "subject": ["a", "b", "c", "d"],
        "age": [70, 70, NAN, 81.5],
        "sex": ["F", "f", "M", ""],
        "apoe": [0, 0, 2, 1],
        "MMSE": [29, 29, -4, 21],
    }
)


def stored(modality):
    values = modality.values.read(np.arange(len(modality.present)), slice(None))
    return pd.DataFrame(values, columns=modality.features.names)


@pytest.fixture
def made(tmp_path):
    def make(table, *features, out="cohort", **settings):
        return ingest(table, tmp_path / out, IngestSettings(features=features, **settings))

    return make


def test_columns_keep_their_gaps_and_categories(made, cli, tmp_path):
    cohort = made(TABLE, "clinic=AGE,sex,factor(apoe),mm*", missing="MMSE=-4")
    clinic = cohort.modalities["clinic"]
    assert clinic.features.names == ("age", "sex=f", "sex=m", "apoe=0", "apoe=1", "apoe=2", "MMSE")
    expected = [
        [70, 1, 0, 1, 0, 0, 29],
        [70, 1, 0, 1, 0, 0, 29],
        [NAN, 0, 1, 0, 0, 1, NAN],
        [81.5, NAN, NAN, 0, 1, 0, 21],
    ]
    np.testing.assert_array_equal(stored(clinic), expected)
    assert clinic.present.all() and clinic.originals.tolist() == [0, 1, 2, 3]
    view = xarray.open_zarr(tmp_path / "cohort")["clinic"]
    np.testing.assert_array_equal(view.sel(clinic_voxel="sex=m"), [0, 0, 1, NAN])
    described = cli("inspect", tmp_path / "cohort", "--verify", "--json").json["modalities"]["clinic"]
    assert (described["features"], described["categories"]) == (4, ["sex", "apoe"])
    assert quality_part(cohort, {}).methods == "The cohort held 4 subjects, with 4 rows of 4 clinic features."


def test_another_table_is_joined_by_id(cli, tmp_path):
    volumes = np.random.default_rng(0).uniform(1, 9, (4, 12)).round(2)
    volumes[3] = volumes[0]
    other = pd.DataFrame(volumes).add_prefix("Left-").assign(SES="", DX="AD", site=[1, 2, 3, 4])
    other.insert(0, "Measure:volume", ["d", "a", "z", "b"])
    other.to_csv(tmp_path / "aseg.stats", sep="\t")
    pd.concat([TABLE, TABLE.iloc[[2]]]).to_csv(tmp_path / "t.csv", index=False)
    ran = cli("ingest", tmp_path / "t.csv", tmp_path / "c", "--features", "aseg=aseg.stats")
    assert "'z'" in ran.err and "left out (2): c, c" in ran.err and "b = d" in ran.err
    assert "column 1, DX, site" in ran.err
    cohort = Cohort.open(tmp_path / "c")
    assert cohort.subjects.tolist() == ["a", "b", "d"]
    expected = np.c_[volumes[[1, 3, 0]], [NAN] * 3]
    np.testing.assert_allclose(stored(cohort.modalities["aseg"]), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"RID": ["b", "a"], "x": [2, 1]}, [1, 1, 2]),
        ({"RID": ["a", "b", "a"], "VISCODE": ["tp2", "tp1", "tp1"], "x": [1, 2, 3]}, [3, 1, 2]),
        ({"Measure:volume": ["a_tp2.long.a", "b_tp1.long.b"], "x": [1, 2]}, [NAN, 1, 2]),
    ],
)
def test_sessions_join_where_both_tables_have_them(made, tmp_path, other, expected):
    pd.DataFrame(other).to_csv(tmp_path / "x.csv", index=False)
    table = pd.DataFrame({"subject": ["a", "a", "b"], "visit": ["tp1", "tp2", "tp1"], "age": 70})
    modality = made(table, f"x={tmp_path / 'x.csv'}", "age=age", session="visit").modalities["x"]
    np.testing.assert_array_equal(stored(modality)["x"], expected)
    assert modality.present.tolist() == np.isfinite(expected).tolist()


def test_an_array_follows_the_tables_rows_beside_scans(study):
    study.write(40)
    (study.folder / "s1.nii.gz").unlink()
    matrices = np.random.default_rng(0).normal(size=(40, 130, 130)).astype(np.float16)
    matrices[2], matrices[3, 0, 0] = NAN, np.inf
    np.save(study.folder / "fc.npy", matrices)
    cohort = study.ingest(image="t1={subject}.nii.gz", features="fc=fc.npy")
    expected = np.delete(np.where(np.isfinite(matrices), matrices, NAN), 1, 0).reshape(39, -1)
    np.testing.assert_array_equal(stored(cohort.modalities["fc"]), expected)
    assert np.flatnonzero(~cohort.modalities["fc"].present).tolist() == [1]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("age,sex", "NAME=COLUMN"),
        ("x=agee", "Did you mean 'age'"),
        ("x=subject,age", "measures nothing"),
        ("x=MMSE", "line 4.*--missing"),
        ("x=absent.csv", "does not exist"),
        ("x=short.npy", r"shape \(3, 4\), but the table has 4 rows"),
        ("x=cut.npy", "no whole .npy array"),
        ("x=twice.csv", "repeats a"),
        ("x=strangers.csv", "IDs do not match"),
    ],
)
def test_mistakes_are_refused(made, tmp_path, features, message):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    np.save(tmp_path / "short.npy", np.ones((3, 4)))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "short.npy").read_bytes()[:-8])
    (tmp_path / "twice.csv").write_text("subject,x\na,1\na,2\n")
    (tmp_path / "strangers.csv").write_text("subject,x\ny,1\nz,2\n")
    with pytest.raises(ValueError, match=message):
        made(tmp_path / "t.csv", features)
    assert not (tmp_path / "cohort").exists()


def test_a_models_features_are_found_by_name_whoever_else_is_there(made, caplog):
    wanted = made(TABLE.rename(columns={"apoe": "3rd-V"}), "x=age,sex,3rd-V").modalities["x"].features
    new = pd.DataFrame(
        {"subject": [*"pqr"], "X3rd.V": [5, 6, 7], "Sex": ["M", "other", ""], "AGE": 60, "z": 0}
    )
    expected = np.array([[60, 0, 1, 5], [60, NAN, NAN, 6], [60, NAN, NAN, 7]])
    for rows in [0, 1, 2], [0], [2]:
        cohort = made(new.iloc[rows], "X=z,X3rd.V,Sex,AGE", out=f"new{rows}")
        np.testing.assert_array_equal(stored(cohort.with_features("x", wanted)), expected[rows])
    assert "count as gaps: Sex=other" in caplog.text
    with pytest.raises(UserError, match="needs 'sex', '3rd-V'"):
        made(new, "x=AGE", out="few").with_features("x", wanted)


def test_an_append_adds_rows_and_levels_and_changes_nothing_stored(made, tmp_path):
    table = TABLE.drop(columns="MMSE")
    table[["subject", "apoe"]].to_csv(tmp_path / "genes.csv", index=False)
    features = "clinic=age,sex", f"genes={tmp_path / 'genes.csv'}"
    whole, first = made(table, *features, out="whole"), made(table[:2], *features)
    grown = made(table[2:], features[1], append=True)
    assert grown.fingerprint == whole.fingerprint
    pd.testing.assert_frame_equal(stored(grown.modalities["clinic"]), stored(whole.modalities["clinic"]))
    assert stored(first.modalities["clinic"]).to_numpy().tolist() == [[70, 1], [70, 1]]
    assert made(table.assign(note="seen"), append=True).modalities["genes"].present.all()
    with pytest.raises(UserError, match="other values of 'clinic' for c, d"):
        made(table.assign(age=70), append=True)


def test_a_study_reads_features_again_only_when_they_change(cli, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.toml").write_text('[ingest]\ntable = "t.csv"\nfeatures = ["a=age,sex", "b=b.npy"]\n')
    states = []
    for value in 1, None, 2:
        if value:
            np.save(tmp_path / "b.npy", np.full((4, 3), value))
        states.append(cli("run", tmp_path / "s.toml", "--json").json["stages"]["cohort"])
    assert [state == "reused" for state in states] == [False, True, False]
    assert "4 rows of 3 b features" in (tmp_path / "s-results/report.html").read_text("utf-8")


def test_freesurfers_table_is_read_as_it_is(made, real_data):
    folder = real_data / "freesurfer"
    cohort = made(folder / "phenotypes.csv", "aseg=aseg_table.tsv")
    expected = pd.read_csv(folder / "aseg_table.tsv", sep="\t", index_col=0).loc[cohort.subjects]
    assert len(cohort) > 1000
    np.testing.assert_array_equal(stored(cohort.modalities["aseg"])[expected.columns], expected.astype("f4"))
