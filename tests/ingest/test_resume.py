import errno
import tracemalloc
from threading import current_thread

import numpy as np
import pytest

from distmarker.cluster import open_runner
from distmarker.cohorts.ingest import headers, tasks
from distmarker.errors import UserError
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import Cohort
from distmarker.store.matrix import Matrix
from distmarker.workflows.ingest import plan_ingest


def spoil(study):
    (study.folder / "s17.nii.gz").unlink()
    (study.folder / "s18.nii.gz").write_bytes((study.folder / "s18.nii.gz").read_bytes()[:-300])
    (study.folder / "s19.nii.gz").write_bytes(b"")
    study.save("s20.nii.gz", np.zeros(study.shape, np.float32))
    study.save("s21.nii.gz", np.zeros((*study.shape, 2), np.float32))


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("masked", [True, False])
def test_every_unreadable_scan_is_listed_at_once_and_mending_them_resumes(study, reads, masked):
    volumes, mask = study.write(40), study.mask if masked else ()
    spoil(study)
    with pytest.raises(UserError, match="5 scans cannot be used") as refusal:
        study.ingest(mask=mask)
    for reason in (
        "17.nii.gz does not",
        "18.nii.gz is truncated",
        "19.nii.gz is an empty",
        "20.nii.gz is empty",
        "4D",
    ):
        assert reason in str(refusal.value)
    with pytest.raises(UserError, match="unfinished"):
        Cohort.open(study.out)
    for number in range(17, 22):
        study.save(f"s{number}.nii.gz", volumes[number])
    reads.clear()
    np.testing.assert_array_equal(study.volumes(study.ingest(mask=mask)), volumes)
    assert len(reads) == (16 if masked else 16 + 40) and not (study.out / ".distmarker").exists()


@pytest.mark.parametrize("masked", [True, False])
def test_unreadable_scans_can_be_excluded_on_record_and_added_later(study, masked):
    volumes = study.write(24)
    spoil(study)
    study.ingest(mask=study.mask if masked else (), exclude_unreadable=True)
    cohort = Cohort.open(study.out)
    assert [entry["subject"] for entry in cohort.excluded] == [f"s{number}" for number in range(17, 22)]
    assert "is truncated" in cohort.excluded[1]["reason"]
    np.testing.assert_array_equal(study.volumes(cohort), np.delete(volumes, range(17, 22), 0))
    study.save("s18.nii.gz", volumes[18])
    cohort = study.ingest(study.frame[18:19], append=True)
    assert [entry["subject"] for entry in cohort.excluded] == ["s17", "s19", "s20", "s21"]
    np.testing.assert_array_equal(study.volumes(cohort), np.delete(volumes, [17, 19, 20, 21], 0))


def test_a_large_job_names_its_faults_before_it_reads(study, reads, caplog, monkeypatch):
    monkeypatch.setattr("distmarker.cohorts.ingest.staging._QUICK", 0)
    monkeypatch.setattr("distmarker.cohorts.ingest.staging.open_runner", lambda *_, **__: 1 / 0)
    study.write(3)
    (study.folder / "s1.nii.gz").unlink()
    with pytest.raises(ZeroDivisionError):
        study.ingest()
    assert "s1.nii.gz does not exist" in caplog.text and not reads


@pytest.fixture
def fill_disk(monkeypatch):
    """Make the block that starts at row 32 fail, once."""
    write, failed = Matrix.write, []

    def failing(self, row, column, values):
        if row == 32 and not failed:
            failed.append(row)
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, row, column, values)

    monkeypatch.setattr(Matrix, "write", failing)


def test_an_interrupted_run_resumes_and_notices_a_changed_scan(study, cli, reads, fill_disk):
    volumes = study.write(40)
    command = ["ingest", study.table, study.out, "--image", "t1", "--mask", study.mask]
    assert "The disk is full" in cli(*command).err
    volumes[3] = study.volume(77)
    study.save("s3.nii.gz", volumes[3])
    reads.clear()
    assert cli(*command).status == 0
    assert sorted(reads) == sorted(f"s{number}.nii.gz" for number in [*range(16), *range(32, 40)])
    np.testing.assert_array_equal(study.volumes(Cohort.open(study.out)), volumes)


@pytest.mark.parametrize("change", ["smoothing", "foreground"])
def test_work_done_for_other_settings_or_voxels_is_not_reused(study, fill_disk, narrow_chunks, change):
    study.write(40, lambda number: study.volume(number) + np.float32(number == 39))
    with pytest.raises(OSError, match="No space"):
        study.ingest()
    study.save("s39.nii.gz", study.volume(39))
    smooth = 5 if change == "smoothing" else None
    study.ingest(smooth=smooth)
    study.ingest(smooth=smooth, out=study.folder / "clean")
    assert files(study.out) == files(study.folder / "clean")


def test_workers_write_the_same_bytes_as_threads(study):
    study.write(20)
    study.ingest(compute=Compute(workers=2, memory="700MiB"))
    study.ingest(out=study.folder / "threads")
    assert files(study.out) == files(study.folder / "threads")


def test_a_job_that_cannot_fit_is_refused_before_it_reads(study, reads):
    study.write(3)
    with (
        open_runner(small=True) as runner,
        pytest.raises(UserError, match=r"Give each worker at least \d+MiB"),
    ):
        runner.memory = 2**20
        study.ingest(compute=runner)
    assert not reads and not study.out.exists()


def test_a_dry_run_counts_tasks_and_bytes_and_writes_nothing(study, cli):
    study.write(20)
    size = sum(path.stat().st_size for path in study.folder.glob("s*.nii.gz"))
    command = ["ingest", study.table, study.out, "--image", "t1", "--dry-run", "--json"]
    masked, bare = cli(*command, "--mask", study.mask).json, cli(*command).json
    assert (masked["tasks"], masked["read_bytes"], bare["tasks"], bare["read_bytes"]) == (
        2,
        size,
        4,
        2 * size,
    )
    assert not study.out.exists()


@pytest.mark.parametrize("prepared", [False, True])
def test_each_task_stays_within_its_planned_memory(study, monkeypatch, prepared):
    values = np.random.default_rng(0).random((130, 130, 120), np.float32)
    values[:60] = np.nan
    study.write(2)
    for number in range(2):
        study.save(f"{number}.nii", values + number)
    reference = study.save("reference.nii", np.zeros((140, 130, 120), np.uint8))
    settings = {"image": "big", **({"smooth": 4, "resample": reference} if prepared else {})}
    study.frame.assign(big=["0.nii", "1.nii"]).to_csv(study.table, index=False)
    planned = [
        stage.memory for stage in plan_ingest(study.table, study.out, IngestSettings(**settings)).stages
    ]
    peaks = []

    def traced(function):
        def call(task):
            tracemalloc.start()
            result = function(task)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
            return result

        return call

    monkeypatch.setattr(tasks, "survey", traced(tasks.survey))
    monkeypatch.setattr(tasks, "write_block", traced(tasks.write_block))
    study.ingest(**settings)
    assert all(plan / 4 < peak <= plan for peak, plan in zip(peaks, planned, strict=True)), (peaks, planned)


def test_a_runner_that_is_given_reads_the_headers_too(study, monkeypatch):
    study.write(7)
    alone, threads, read_header = study.ingest(out=study.folder / "alone"), set(), headers.read_header
    monkeypatch.setattr(headers, "_PER_TASK", 3)
    monkeypatch.setattr(headers, "read_header", lambda url: threads.add(current_thread()) or read_header(url))
    with open_runner(small=True) as runner:
        assert study.ingest(compute=runner).fingerprint == alone.fingerprint
    assert threads and current_thread() not in threads
