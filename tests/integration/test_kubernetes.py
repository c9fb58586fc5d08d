import json

import pytest

from tests.integration import job, tools
from tests.integration.control_plane import NAMESPACE, ControlPlane
from tests.integration.servers import KEY, SECRET, Minio, isolated, until

pytestmark = pytest.mark.integration

RELEASES = {
    "groups": {"workers": {"replicas": 1, "memory": "2Gi"}, "gpuWorkers": {"replicas": 1, "memory": "4Gi"}},
    "scaled": {"autoscale": {"enabled": True, "minimum": 1, "maximum": 2}},
}


def finish(plane, name):
    """Run a release's Pods until its job has ended and its cluster is gone, and return the job's status."""

    def ended():
        plane.act_as_kubelet()
        status = plane.get("daskjob", name).get("status", {}).get("jobStatus")
        left = plane.get("pods", "-l", "dask.org/component!=job-runner")["items"]
        return status in ("Successful", "Failed") and not left and status

    status = until(ended, f"the job {name}", 500, pause=2)
    plane.act_as_kubelet()
    return status


def grow(plane, name):
    """Hold the job back until the autoscaler, which first asks the scheduler, has added a worker."""
    plane.kubectl("patch", "daskautoscaler", name, "--type=merge", "-p", '{"spec": {"minimum": 2}}')

    def grown():
        plane.act_as_kubelet("dask.org/component!=job-runner")
        return sum(pod.startswith(f"{name}-default-worker") for pod in plane.pods) == 2

    until(grown, "the autoscaler", pause=2)


def main(folder):
    plane = ControlPlane(folder)
    with Minio(folder / "minio") as minio:
        literals = [f"--from-literal={name}={value}" for name, value in minio.credentials.items()]
        plane.kubectl("create", "secret", "generic", "bucket", *literals)
        preload = [str(tools.ROOT / "tests/integration/record_tasks.py")]
        recording = {"DASK_DISTRIBUTED__WORKER__PRELOAD": repr(preload), "TASK_RECORDS": str(folder)}
        shared = {
            "image": {"repository": "distmarker"},
            "credentials": {"secretName": "bucket"},
            "env": minio.settings | recording,
        }
        steps = job.steps("s3://study/job")
        # The second release trains from the first one's cohort.
        for (name, values), part in zip(RELEASES.items(), (steps[:4], steps[4:]), strict=True):
            plane.install(name, shared | values | {"job": {"steps": part}})
            if "autoscale" in values:
                grow(plane, name)
            assert finish(plane, name) == "Successful"
        for method in job.METHODS:
            minio.fs.get_file(f"study/job/{method}.csv", str(folder / f"{method}.csv"))
    (folder / "pods.json").write_text(json.dumps(plane.pods))


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    # Nothing can be downloaded from inside the namespace.
    tools.conda("kubernetes"), tools.conda("helm"), tools.conda("minio"), tools.crds(), tools.operator()
    folder = tmp_path_factory.mktemp("kubernetes")
    isolated(
        "tests.integration.test_kubernetes", folder, [f"{name}-scheduler.{NAMESPACE}" for name in RELEASES]
    )
    return folder


def test_scores_match_a_local_run(ran, on_disk):
    for method in job.METHODS:
        job.assert_same_scores((ran / f"{method}.csv").read_bytes(), on_disk[method])


def test_gpu_tasks_ran_only_on_workers_that_declare_one(ran):
    takers = {path.stem for path in ran.glob("*.tasks") if "distmarker-gpu-" in path.read_text()}
    assert {name.partition("-worker-")[0] for name in takers} == {"groups-gpu"}
    assert any(ran.glob("groups-default-*.tasks"))


def test_the_network_policys_label_is_on_every_pod(ran):
    pods = json.loads((ran / "pods.json").read_text())
    assert len(pods) >= 8
    for name, pod in pods.items():
        assert pod["metadata"]["labels"]["dask.org/cluster-name"] == name.partition("-")[0]


def test_no_credential_is_in_a_log_or_a_pod(ran):
    for path in [ran / "pods.json", *ran.glob("*.log")]:
        assert KEY not in path.read_text()
        assert SECRET not in path.read_text()
