"""The study file: checked whole before any work, and written by `init`."""

import re
import shutil
import tomllib

import pandas as pd
import pytest

from distmarker.errors import UserError
from distmarker.settings.study import SECTIONS, keys
from distmarker.workflows.study.file import read_study


def test_every_fault_of_the_file_is_listed_at_once(cli, tmp_path):
    (tmp_path / "s.toml").write_text(
        'sead = 1\n[ingest]\ntable = "t.csv"\nimage = "t1"\n[marker]\nlabel = "dx"\ncontrol = 0\n'
        '[validate]\nblocks = 3\n[enrich]\nvisits = "v.csv"\noutcome = "mmse"\ntime = "m"\nhorizon = 24\n'
        'marker = "age"\npower = 80\ntime-unit = "days"\n[onsett]\n'
    )
    ran = cli("run", tmp_path / "s.toml")
    assert ran.status == 2
    for fault in [
        "no key 'sead'. Did you mean 'seed'?",
        "[marker] case: Field required",
        "'blocks' is in [validate], and belongs in [marker]",
        "no key 'time-unit'. Did you mean 'time_unit'",
        "[enrich] A power of 80 is impossible",
        "no section 'onsett'. Did you mean 'onset'?",
    ]:
        assert fault in ran.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ingest": {"image": "tt1"}}, r"\[ingest\] .* no column 'tt1'. Did you mean 't1'"),
        ({"ingest": None}, "Markers need scans"),
        ({"marker": {"case": "ADD"}}, r"\[marker\] .* Did you mean 'AD'"),
        ({"marker": {"prior": "gone.nii"}}, "gone.nii"),
        ({"marker": {"adjust": "agee"}}, "Did you mean 'age'"),
        ({"marker": None}, r"\[marker\] label: Field required"),
        ({"validate": {"site": "cite"}}, "Did you mean 'site'"),
        ({"enrich": {"marker": "rdaa"}}, "Did you mean 'rda'"),
        ({"enrich": {"marker": "rda:pet", "scores_from": "validation"}}, "no modality 'pet'"),
        ({"enrich": {"scores_from": "validation"}, "validate": None}, "scores_from needs"),
        ({"enrich": {"horizon": 120}}, r"beyond the data.* --time-unit is the key time_unit of \[enrich\]"),
        ({"enrich": {"where": "diagnosis=MIC"}}, "no value 'MIC'"),
        (
            {"enrich": {"visits": "no.csv"}, "onset": {"target": "onset"}},
            r"no.csv does not exist.\n  \[onset\]",
        ),
        ({"validate": None, "train": None, "marker": None, "onset": None}, "name a column of the visits"),
    ],
)
def test_faults_are_found_before_any_work(fresh, change, message):
    with pytest.raises(UserError, match=message):
        fresh.change(**change).run()
    assert not fresh.out.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "asks for nothing"),
        (b'out = "C:\\users"', "not valid TOML.* line 1"),
        ("é".encode("utf-16"), "UTF-8"),
    ],
)
def test_files_that_are_no_study(blank, content, message):
    blank.path.write_bytes(content)
    with pytest.raises(UserError, match=message):
        blank.run()


def test_paths_are_relative_to_the_file_and_seeds_pass_down(tmp_path):
    (tmp_path / "my.toml").write_bytes(
        '\ufeffseed = 4\r\n[ingest]\r\ntable = "tables/s.csv"\r\nimage = ["t1", "gm=scans/{subject}.nii"]\r\n'
        'mask = ["gm=../gm.nii", "all.nii"]\r\n[marker]\r\nlabel = "dx"\r\ncontrol = 0\r\ncase = 1\r\n'
        'prior = "p.nii"\r\n[validate]\r\n[onset]\r\ntable = "r.xlsx#A"\r\ntarget = "y"\r\nseed = 5'.encode()
    )
    study = read_study(tmp_path / "my.toml")
    assert (study.top.out, study.ingest.table) == (f"{tmp_path}/my-results", f"{tmp_path}/tables/s.csv")
    assert study.ingest.image == ("t1", f"gm={tmp_path}/scans/{{subject}}.nii")
    assert study.ingest.mask == (f"gm={tmp_path.parent}/gm.nii", f"{tmp_path}/all.nii")
    assert (study.validate.prior, study.onset.table) == (f"{tmp_path}/p.nii", f"{tmp_path}/r.xlsx#A")
    assert (study.marker.seed, study.validate.seed, study.onset.seed) == (4, 4, 5)
    assert read_study(tmp_path / "my.toml", seed=9).onset.seed == 9


def test_init_finds_the_simulated_study(cli, data, tmp_path):
    tables = "--visits", data / "visits.csv", "--regions", data / "regions.csv"
    assert (
        cli("init", data / "subjects.csv", *tables, "--out", tmp_path / "s.toml", "--json").json["fill_in"]
        == []
    )
    guessed, own = read_study(tmp_path / "s.toml"), read_study(data / "study.toml")
    for section, names in {
        "ingest": "table image mask",
        "marker": "label control case",
        "enrich": "visits outcome time time_unit where marker",
        "onset": "table target id",
    }.items():
        for name in names.split():
            assert getattr(getattr(guessed, section), name) == getattr(getattr(own, section), name)
    assert "--overwrite" in cli("init", data / "subjects.csv", "--out", tmp_path / "s.toml").err


def test_init_lists_every_key_and_its_commented_defaults_are_the_defaults(cli, data, tmp_path):
    path = tmp_path / "s.toml"
    cli(
        "init",
        data / "subjects.csv",
        "--visits",
        data / "visits.csv",
        "--regions",
        data / "regions.csv",
        "--out",
        path,
    )
    text, before = path.read_text("utf-8"), read_study(path)
    listed = re.findall(r"^(?:# )?(\w+) =", text, re.MULTILINE)
    assert sorted(listed) == sorted(key for section in SECTIONS for key in keys(section))
    path.write_text(re.sub(r"^# (\w+ = .+)$", r"\1", text, flags=re.MULTILINE), "utf-8")
    assert read_study(path) == before


def test_init_leaves_doubts_to_the_user_and_keeps_odd_names(cli, tmp_path):
    odd = 'scan "1"\\\n[x]'
    table = pd.DataFrame({"id": ["a", "a", "b"], "DX": [0, 0, 1], odd: ["a.nii", "b.nii", "c.nii"]})
    table.to_csv(tmp_path / "t.csv", index=False)
    found = cli("init", tmp_path / "t.csv", "--out", tmp_path / "s.toml", "--json").json
    assert found["fill_in"] == ["[ingest] session", "[marker] control", "[marker] case"]
    assert tomllib.loads((tmp_path / "s.toml").read_text("utf-8"))["ingest"]["image"] == [odd]
    assert "[marker] control: Field required" in cli("run", tmp_path / "s.toml").err


def test_simulated_data_are_marked_even_if_the_file_does_not_say_so(fresh, data, tmp_path):
    fresh.change(ingest=None, marker=None, validate=None, train=None, enrich=None, report=None)
    assert fresh.run().simulated
    assert not fresh.change(onset={"table": shutil.copy(data / "regions.csv", str(tmp_path))}).run().simulated
    assert "imulated" not in (fresh.out / "report.html").read_text("utf-8")
