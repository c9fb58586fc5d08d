"""Every file of every kind of result is bound to its name and its content."""

import hashlib
import json
import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import google_crc32c
import numpy as np
import pandas as pd
import pytest

import distmarker
from distmarker.errors import DamagedStoreError, UserError
from distmarker.settings.simulate import SimulateSettings
from distmarker.store.entries import ENTRIES
from distmarker.store.record import read_record
from distmarker.workflows.enrich import read_effects
from distmarker.workflows.inspect import inspect
from distmarker.workflows.simulate import simulate
from tests.store.files import GROUPS, contents, flip, flipped, swap

RESULTS = ["cohort.zarr", "rda", "mkl", "rda-maps", "validation", "enrichment", "onset"]


def assert_named(folder, name):
    with pytest.raises(UserError) as refusal:
        inspect(folder, verify=True)
    assert name in str(refusal.value)


def damage_each(folder, names, rng):
    """Truncate, alter, swap and remove each file in turn, and expect --verify to name it every time."""
    saved = contents(folder)
    for name in names:
        path, content = folder / name, saved[name]
        altered = flipped(content, rng.integers(len(content)), 1 << rng.integers(8))
        for damaged in (content[: rng.integers(len(content))], content[:-4], altered, content + b"\n"):
            path.write_bytes(damaged)
            assert_named(folder, name)
        path.unlink()
        assert_named(folder, name)
        path.write_bytes(content)
        # The likeliest mix-up, and the hardest to see, is with a file of the same size or type.
        others = [other for other in saved if saved[other] != content and other != "distmarker.json"]
        if name == "distmarker.json":  # With a stage's record on top, the folder is that kind of result.
            others = [other for other in others if not other.endswith(name)]
        alike = [o for o in others if len(saved[o]) == len(content)]
        alike = alike or [o for o in others if Path(o).suffix == path.suffix] or others
        other = folder / alike[rng.integers(len(alike))]
        swap(path, other)
        assert_named(folder, name)
        swap(path, other)
    assert inspect(folder, verify=True)["verified_files"]


@pytest.mark.parametrize("result", RESULTS)
def test_each_file_of_each_result_is_named_when_damaged(results, result):
    damage_each(results / result, contents(results / result), np.random.default_rng(RESULTS.index(result)))


def test_each_file_of_a_simulation_is_named_when_damaged(tmp_path):
    simulate(tmp_path, SimulateSettings(subjects=3, voxels=60))
    damage_each(tmp_path, contents(tmp_path), np.random.default_rng(0))


def test_a_study_is_verified_with_its_stages(results):
    rng, names = np.random.default_rng(0), sorted(contents(results))
    own = [name for name in names if "/" not in name]
    within = ["mkl/distmarker.json", "cohort.zarr/t1/c/3/0", "enrichment/summary.csv", "onset/kernel.json"]
    damage_each(results, own + within, rng)


def test_a_stage_that_was_replaced_by_another_sound_result_is_named(results):
    shutil.rmtree(results / "rda")
    shutil.copytree(results / "mkl", results / "rda")
    assert_named(results, "rda/distmarker.json")


def test_the_checksums_are_as_the_manual_describes_them(stored):
    folder = stored / "study-results/cohort.zarr"
    _, line, rest = (folder / "distmarker.json").read_bytes().split(b"\n", 2)
    assert hashlib.sha256(rest).hexdigest().encode() in line
    checksums = read_record(folder)["checksums"]
    table, chunk = (folder / "quality.csv").read_bytes(), (folder / "t1/c/1/0").read_bytes()
    assert checksums["quality.csv"] == f"{len(table)}:{google_crc32c.value(table):08x}"
    assert checksums["t1/c/1/0"] == f"{len(chunk)}:{google_crc32c.value(chunk[:-4]):08x}"


def test_the_entries_of_each_kind_cover_what_it_writes(stored):
    for record in map(read_record, [stored / "data", *(stored / "study-results" / r for r in RESULTS[1:])]):
        entries = {name.partition("/")[0] for name in record["files"]}
        assert not {e for e in entries if not any(fnmatchcase(e, p) for p in ENTRIES[record["kind"]])}


@pytest.mark.parametrize("compute", [[], ["--workers", "1"]], ids=["threads", "workers"])
def test_swapped_chunks_are_an_error_and_not_a_score(cli, results, tmp_path, compute):
    swap(results / "cohort.zarr/t1/c/0/0", results / "cohort.zarr/t1/c/1/0")
    ran = cli("score", results / "mkl", results / "cohort.zarr", "--out", tmp_path / "s.csv", *compute)
    assert ran.status == 2 and "t1/c/0/0" in ran.err and not (tmp_path / "s.csv").exists()


def test_swapped_weights_and_edited_effects_are_errors(results):
    swap(*(results / "rda/modality-0/learners" / f"{number}.npz" for number in (0, 1)))
    with pytest.raises(DamagedStoreError, match=r"learners/0\.npz"):
        distmarker.score(results / "rda", results / "cohort.zarr")
    effects = results / "enrichment/effects.json"
    effects.write_text(effects.read_text().replace("1", "2", 1))
    with pytest.raises(DamagedStoreError, match=r"effects\.json"):
        read_effects(results / "enrichment")


@pytest.mark.parametrize(
    "edit",
    [
        lambda record: record | {"version": "0.0.1"},
        lambda record: record | {"format": 1},
        lambda record: {key: value for key, value in record.items() if key != "seal"},
        lambda record: {},
        lambda record: [record],
        lambda record: {"my": "settings"},
        lambda record: record | {"format": "two"},
        lambda record: None,
    ],
)
def test_an_edited_or_foreign_record_is_one_message(cli, results, tmp_path, edit):
    path = results / "mkl/distmarker.json"
    path.write_text(json.dumps(edit(json.loads(path.read_text())), indent=1))
    score = ["score", path.parent, results / "cohort.zarr", "--out", tmp_path / "s.csv"]
    for command in (score, ["inspect", path.parent]):
        ran = cli(*command)
        assert ran.status == 2 and str(path) in ran.err


@pytest.mark.parametrize("name", ["distmarker.json", "machine.npz"])
def test_overwrite_replaces_a_damaged_result_and_keeps_the_users_files(cli, results, name):
    model = results / "mkl"
    shutil.copytree(results / "rda/modality-0/learners", model / "modality-0/learners")
    os.truncate(model / name, 200)
    (model / "modality-0/notes.txt").write_text("mine")
    train = ["train", results / "cohort.zarr", model, *GROUPS, "--method", "mkl"]
    assert "--overwrite" in cli(*train).err
    assert cli(*train, "--overwrite").status == 0 and cli("inspect", model, "--verify").status == 0
    assert (model / "modality-0/notes.txt").read_text() == "mine"
    assert (model / "modality-0/learners").exists() == (name != "distmarker.json")


def test_a_result_that_is_replaced_while_it_is_open_is_not_mixed_with_the_new_one(data, tmp_path):
    settings, table = distmarker.IngestSettings(image="t1"), pd.read_csv(data / "subjects.csv")
    table["t1"] = [str(data / path) for path in table["t1"]]
    first = distmarker.ingest(table, tmp_path / "cohort", settings)
    distmarker.ingest(table[::-1], tmp_path / "cohort", settings, overwrite=True)
    with pytest.raises(UserError, match="replaced after it was opened"):
        first.modalities["t1"].values.read(np.arange(3), slice(None))


def test_a_result_in_a_bucket_is_checked_too(stored, tmp_path):
    url = f"memory://{tmp_path.name}"
    cohort = distmarker.ingest(stored / "data/subjects.csv", url, distmarker.IngestSettings(image="t1"))
    assert inspect(url, verify=True)["verified_files"]
    cohort.folder.write("t1/c/0/0", cohort.folder.read("t1/c/1/0"))
    assert_named(url, "t1/c/0/0")
    with pytest.raises(DamagedStoreError, match="t1/c/0/0"):
        cohort.modalities["t1"].values.read(np.arange(3), slice(None))


def test_every_file_and_its_name_reach_the_disk_before_the_record(data, tmp_path, monkeypatch):
    synced, at_publishing, fsync, replace = set(), [], os.fsync, os.replace

    def replacing(source, target):
        if Path(target).name == "distmarker.json":
            at_publishing.append(set(synced))
        replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda file: (fsync(file), synced.add(os.fstat(file).st_ino)))
    monkeypatch.setattr(os, "replace", replacing)
    distmarker.ingest(data / "subjects.csv", tmp_path / "cohort", distmarker.IngestSettings(image="t1"))
    assert {path.stat().st_ino for path in (tmp_path / "cohort").rglob("*")} <= at_publishing[0]


def test_damage_is_found_by_a_command_with_status_2(cli, results):
    flip(results / "validation/metrics.csv")
    ran = cli("inspect", results, "--verify")
    assert ran.status == 2 and "validation/metrics.csv" in ran.err
