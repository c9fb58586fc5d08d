import json
import os
import tomllib
from pathlib import Path

import pytest

from distmarker import UserError
from distmarker.store import publishing
from distmarker.store.output import open_output
from distmarker.store.record import read_record


def write(path, run, files, overwrite=False):
    with open_output(path, "thing", run, overwrite=overwrite, inputs=()) as output:
        for name in files:
            output.stage.write(name, run.encode())
        output.publish({})


def test_overwriting_removes_only_what_was_written(tmp_path):
    write(tmp_path, "one", ["a", "deep/b"])
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        write(tmp_path, "two", ["c"])
    with pytest.raises(UserError, match="did not write"):
        write(tmp_path, "three", ["notes.txt"], overwrite=True)
    write(tmp_path, "two", ["c"], overwrite=True)
    assert sorted(os.listdir(tmp_path)) == ["c", "distmarker.json", "notes.txt"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_old_result_outlives_a_failed_overwrite_and_other_settings_start_afresh(tmp_path):
    write(tmp_path, "one", ["a"])
    with (
        pytest.raises(KeyboardInterrupt),
        open_output(tmp_path, "thing", "two", overwrite=True, inputs=()) as output,
    ):
        output.stage.write("a", b"two")
        raise KeyboardInterrupt
    assert read_record(tmp_path)["fingerprint"] == "one" and (tmp_path / "a").read_text() == "one"
    with pytest.raises(UserError, match="--overwrite"):
        write(tmp_path, "two", [])
    for run, found in {"two": ["a"], "three": []}.items():
        with open_output(tmp_path, "thing", run, overwrite=True, inputs=()) as output:
            assert output.stage.files() == found


def test_publishing_resumes_from_any_move(tmp_path, monkeypatch):
    write(tmp_path, "one", "abc")
    replace = os.replace

    def die_at_b(source, target):
        if str(target) == str(tmp_path / "b"):
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(os, "replace", die_at_b)
        write(tmp_path, "two", "abc", overwrite=True)
    with pytest.raises(UserError, match="unfinished"):
        read_record(tmp_path)
    with open_output(tmp_path, "thing", "two", overwrite=False, inputs=()):
        assert {(tmp_path / name).read_text() for name in "abc"} == {"two"}


def test_a_second_writer_is_refused(tmp_path):
    with (
        open_output(tmp_path, "thing", "one", overwrite=False, inputs=()),
        pytest.raises(UserError, match="Another run"),
    ):
        write(tmp_path, "two", ["a"])


def test_in_a_bucket_the_later_of_two_runs_is_dropped(tmp_path):
    url = f"memory://{tmp_path.name}"
    with open_output(url, "thing", "slow", overwrite=False, inputs=()) as slow:
        slow.stage.write("a", b"slow")
        write(url, "quick", "ab")
        slow.stage.write("b", b"slow")
        with pytest.raises(UserError, match=r"finished .* first"):
            slow.publish({})
    assert slow.folder.read("a") == slow.folder.read("b") == b"quick"


def test_a_newer_format_and_another_kind_are_refused(tmp_path):
    write(tmp_path, "one", ["a"])
    with (
        pytest.raises(UserError, match="kind 'thing'"),
        open_output(tmp_path, "marker", "two", overwrite=True, inputs=()),
    ):
        pass
    (tmp_path / "distmarker.json").write_text(json.dumps(read_record(tmp_path) | {"format": 99}))
    with pytest.raises(UserError, match="format 99"):
        read_record(tmp_path)


def test_in_a_bucket_only_one_of_two_runs_can_begin_to_publish(tmp_path, monkeypatch):
    url, carry_out = f"memory://{tmp_path.name}", publishing.carry_out

    def overlapping(folder, plan):
        with pytest.raises(UserError, match="Another run is finishing"):
            second.publish({})
        carry_out(folder, plan)

    monkeypatch.setattr(publishing, "carry_out", overlapping)
    with (
        open_output(url, "thing", "first", overwrite=True, inputs=()) as first,
        open_output(url, "thing", "second", overwrite=True, inputs=()) as second,
    ):
        for output in (first, second):
            output.stage.write("a", output.fingerprint.encode())
        first.publish({})
    assert first.folder.files() == ["a", "distmarker.json"] and first.folder.read("a") == b"first"


def test_a_url_whose_library_is_missing_names_the_extra(monkeypatch):
    def lacking(*_, **__):
        raise ImportError("Please install it")

    project = (Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8")
    monkeypatch.setattr("fsspec.url_to_fs", lacking)
    for scheme, extra in {"gs": "gcs", "s3": "s3"}.items():
        with pytest.raises(UserError, match=f"distmarker's {extra} extra"):
            read_record(f"{scheme}://bucket/model")
        assert extra in tomllib.loads(project)["project"]["optional-dependencies"]


def test_a_folder_may_have_two_colons_in_its_name(tmp_path):
    write(tmp_path / "a::b", "one", ["deep/a"])
    assert read_record(tmp_path / "a::b")["files"] == ["deep/a"]
