"""A real API server, controllers and Dask operator. Pods run as plain processes, in place of a kubelet."""

import base64
import json
import re
import subprocess
import sys

from tests.integration import tools
from tests.integration.servers import environment, start, stop, until

NAMESPACE = "study"
_SERVER, _TOKEN = "https://127.0.0.1:6443", "dummy-token"
_CONTROLLERS = "deployment,replicaset,garbagecollector,serviceaccount,namespace"


class ControlPlane:
    """Start it only inside `servers.isolated`, which gives it its ports and ends its processes."""

    def __init__(self, folder):
        self.folder, self.bin = folder, tools.conda("kubernetes")
        self.env = environment(KUBECONFIG=folder / "kubeconfig", HOME=folder)
        self.pods, self._processes = {}, {}
        self._start_api_server()
        self._start(
            "controllers",
            self.bin / "kube-controller-manager",
            "--secure-port=0",
            "--leader-elect=false",
            f"--kubeconfig={folder}/kubeconfig",
            f"--controllers={_CONTROLLERS}",
        )
        self.kubectl("create", "-f", tools.crds())
        self.kubectl("wait", "--for=condition=Established", "crd", "--all")
        self.kubectl("create", "namespace", NAMESPACE)
        self.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        kopf = [sys.executable, "-m", "kopf", "run", "-m", "dask_kubernetes.operator.controller"]
        self._start("operator", *kopf, "--all-namespaces", "--standalone", PYTHONPATH=str(tools.operator()))

    def _start(self, name, *command, **env):
        start(command, self.folder / f"{name}.log", env=self.env | env, cwd=self.folder)

    def _start_api_server(self):
        folder = self.folder
        subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True)
        (folder / "tokens.csv").write_text(f"{_TOKEN},admin,1,system:masters\n")
        cluster = {"server": _SERVER, "certificate-authority": f"{folder}/certificates/apiserver.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": _TOKEN}}],
            "contexts": [
                {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": NAMESPACE}}
            ],
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        self._start("etcd", self.bin / "etcd", "--data-dir=etcd")
        self._start(
            "api-server",
            self.bin / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            "--cert-dir=certificates",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--service-account-issuer={_SERVER}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        )
        until(lambda: self.kubectl("get", "--raw", "/readyz", check=False) == "ok", "the API server", pause=1)

    def kubectl(self, *arguments, check=True):
        command = [self.bin / "kubectl", *arguments]
        return subprocess.run(command, env=self.env, check=check, stdout=subprocess.PIPE, text=True).stdout

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def install(self, name, values):
        command = [tools.conda("helm") / "helm", "install", name, tools.CHART, "--values", "-"]
        subprocess.run(command, input=json.dumps(values), env=self.env, check=True, text=True)

    def _run_pod(self, pod):
        (container,) = pod["spec"]["containers"]
        env = {}
        for source in container.get("envFrom", []):
            secret = self.get("secret", source["secretRef"]["name"])["data"]
            env |= {name: base64.b64decode(value).decode() for name, value in secret.items()}

        def expand(text):
            return re.sub(r"\$\$|\$\((\w+)\)", lambda at: env.get(at[1], at[0]) if at[1] else "$", text)

        for item in container.get("env", []):
            env[item["name"]] = expand(item["value"])
        log = self.folder / f"{pod['metadata']['name']}.log"
        env = environment(HOME=self.folder, TMPDIR=self.folder, **env)
        return start(map(expand, container["command"]), log, env=env, cwd=self.folder)

    def _report(self, name, phase):
        ready = [{"type": kind, "status": "True"} for kind in ("Ready", "ContainersReady")]
        status = json.dumps({"status": {"phase": phase, "conditions": ready}})
        self.kubectl("patch", "pod", name, "--subresource=status", "--type=merge", "-p", status, check=False)

    def act_as_kubelet(self, selector=""):
        """Start the new Pods that `selector` admits, report those that ended, and stop deleted ones."""
        present = {pod["metadata"]["name"]: pod for pod in self.get("pods", "-l", selector)["items"]}
        for name in present.keys() - self.pods.keys():
            self.pods[name], self._processes[name] = present[name], self._run_pod(present[name])
            self._report(name, "Running")
        for name, process in list(self._processes.items()):
            if name not in present:
                stop(self._processes.pop(name))
            elif (status := process.poll()) is not None:
                del self._processes[name]
                self._report(name, "Failed" if status else "Succeeded")
