import json
import subprocess
from functools import cache

import jsonschema
import pytest
import yaml
from dask.utils import parse_bytes

import distmarker
from tests.integration import tools

pytestmark = pytest.mark.integration

LEAST = {"image": {"repository": "distmarker"}, "job": {"steps": [["run", "s3://bucket/study.toml"]]}}
GPU = {
    "gpuWorkers": {"replicas": 2, "memory": "1536Mi", "nodeSelector": {"pool": "gpu"}},
    "credentials": {"secretName": "bucket"},
    "env": {"AWS_DEFAULT_REGION": "eu-west-1"},
    "volumes": [{"name": "scans", "persistentVolumeClaim": {"claimName": "scans"}}],
    "volumeMounts": [{"name": "scans", "mountPath": "/scans"}],
}
AUTOSCALED = {"autoscale": {"enabled": True}, "serviceAccount": {"annotations": {"role": "reader"}}}


def helm(*arguments, values):
    command = [tools.conda("helm") / "helm", *arguments, tools.CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(LEAST | values), capture_output=True, text=True)


def render(values):
    ran = helm("template", "trial", values=values)
    assert ran.returncode == 0, ran.stderr
    return {item["kind"]: item for item in yaml.safe_load_all(ran.stdout) if item}


def pods(rendered):
    job = rendered["DaskJob"]["spec"]
    found = {"job": job["job"], **job["cluster"]["spec"]}
    if "DaskWorkerGroup" in rendered:
        found["gpu"] = rendered["DaskWorkerGroup"]["spec"]["worker"]
    return {role: part["spec"] for role, part in found.items()}


@cache
def schemas():
    """Each kind's schema, closed: the API server would silently drop a misspelt field."""

    def closed(schema):
        if isinstance(schema, dict) and isinstance(schema.get("properties"), dict):
            fields = {name: closed(field) for name, field in schema["properties"].items()}
            return schema | {"properties": fields, "additionalProperties": False}
        return schema | {"items": closed(schema["items"])} if "items" in schema else schema

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    specs = [yaml.load(path.read_text(), loader)["spec"] for path in tools.crds().glob("*.yaml")]
    return {
        spec["names"]["kind"]: closed(spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
        for spec in specs
    }


@pytest.mark.parametrize(
    ("values", "kinds"), [({}, set()), (GPU, {"DaskWorkerGroup"}), (AUTOSCALED, {"DaskAutoscaler"})]
)
def test_the_chart_lints_and_fits_the_operators_schemas(values, kinds):
    assert helm("lint", "--strict", values=values).returncode == 0
    rendered = render(values)
    assert set(rendered) == {"DaskJob", "NetworkPolicy", "ServiceAccount"} | kinds
    for kind in {"DaskJob"} | kinds:
        jsonschema.Draft4Validator(schemas()[kind]).validate(rendered[kind]["spec"])


def test_every_pod_is_restricted_and_of_this_release():
    for role, pod in pods(render(GPU)).items():
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert container["securityContext"]["allowPrivilegeEscalation"] is False
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert container["image"] == f"distmarker:{distmarker.__version__}" + "-cuda" * (role == "gpu")
        assert ("envFrom" in container) == ("serviceAccountName" in pod) == (role != "scheduler")


@pytest.mark.parametrize(("role", "limit"), [("worker", 4 * 2**30), ("gpu", 1536 * 2**20)])
def test_dasks_limits_are_the_pods(role, limit):
    (container,) = pods(render(GPU))[role]["containers"]
    command, limits = container["command"], container["resources"]["limits"]
    assert parse_bytes(command[command.index("--memory-limit") + 1]) == parse_bytes(limits["memory"]) == limit
    assert ("GPU=1" in command) == ("nvidia.com/gpu" in limits) == (role == "gpu")


def test_a_steps_text_reaches_the_command_unchanged():
    step = ["train", "it's", "$(HOME) $HOME `date`; *", 'a\n"b"\\', 1000000]
    command = pods(render({"job": {"steps": [step]}}))["job"]["containers"][0]["command"]
    stand_ins = "python() { :; }; distmarker() { printf '%s\\0' \"$@\"; }\n"
    script = stand_ins + command[2].replace("$$", "$")  # As the kubelet does.
    printed = subprocess.run([*command[:2], script, *command[3:]], capture_output=True, text=True).stdout
    assert printed.split("\0")[:-1] == [*map(str, step), "--scheduler", "tcp://trial-scheduler.default:8786"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"workers": {"memory": "4GB"}}, "memory"),
        ({"worker": {"replicas": 2}}, "worker"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "x"}}, "AWS_SECRET_ACCESS_KEY"),
        (GPU | AUTOSCALED, "cannot be combined"),
        ({"job": {"steps": []}}, "job.steps"),
        ({"image": {"repository": ""}}, "image.repository"),
    ],
)
def test_wrong_values_are_refused(values, cause):
    ran = helm("template", "trial", values=values)
    assert ran.returncode != 0
    assert cause in ran.stderr
