"""A whole test cluster, and swarm's own manifests deployed on it."""

import secrets
import shutil
import sys
import sysconfig
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

import yaml

from orchestrator.sandbox import engine
from orchestrator.sandbox.image import ensure_image
from orchestrator.sandbox.toolkit import toolkit
from orchestrator.shipped import shipped
from tests.support.cluster.control_plane import ControlPlane
from tests.support.cluster.network import Network
from tests.support.cluster.node import Node
from tests.support.cluster.pod import THIS_MACHINE
from tests.support.cluster.streams import Streams
from tests.support.images import Images, files_of, git_and_python
from tests.support.team import wait_for

TOOLS = "bash basename cut dirname head ls mv rmdir sed seq setsid sort tail tee touch tr wc yes"
GLIBC_PARTS = "dl m pthread rt"
NOT_FOR_USERS = ("playwright", "mypy", "ruff", "uv", "_swarm", "_editable", "swarm-", "hypothesis")
NOT_FOR_USERS += ("anthropic", "openai", "numpy", "hf_xet", "botocore", "rattler", "py_rattler", "github", "gitlab")


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.nodes = folder, []

    def start(self):
        self.client = self.enter_context(closing(engine.connect()))
        self.images = Images(self.client)
        self.callback(self.images.remove_all)
        self.network = Network(self.client)
        self.callback(self.network.bridge.remove)
        self.plane = ControlPlane(self.folder, self.network.gateway)
        self.kubectl = self.plane.kubectl
        self.callback(self.plane.kill)
        self.plane.start()
        self._streams = self.enter_context(closing(Streams(self.plane, self.network.gateway, self._container)))
        self._pause_image = self.images.of_files([])
        self.add_node()
        return self

    def add_node(self):
        name = f"node-{len(self.nodes) + 1}"
        self.nodes.append(node := Node(name, self.plane, self.network, self._pause_image, self._streams.port))
        self.callback(node.remove)
        return node

    def run_of(self, namespace, pod):
        runs = (run for node in self.nodes for run in list(node.runs.values()))
        return next(r for r in runs if r.is_alive() and (r.namespace, r.pod["metadata"]["name"]) == (namespace, pod))

    def _container(self, namespace, pod, container):
        return self.run_of(namespace, pod).containers[container]

    @cached_property
    def base(self):
        for_clis = (str(path) for name in GLIBC_PARTS.split() for path in Path("/lib").glob(f"*/lib{name}.so.[0-9]"))
        files = {*git_and_python(), *files_of(list(map(shutil.which, TOOLS.split()))), *for_clis}
        return self.images.of_files(files, {"home/agent/.from-the-image": "kept"})

    @cached_property
    def sandbox_image(self):
        return ensure_image(self.client, self.base, toolkit(), lambda machine: (), print).tag

    @cached_property
    def supervisor_base(self):
        """The Python that runs the tests, with their packages, so that pip finds nothing left to fetch."""
        python, home = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
        packages = (
            path for path in Path(sysconfig.get_path("purelib")).iterdir() if not path.name.startswith(NOT_FOR_USERS)
        )
        written = {f"{home}/site-packages/{path.name}": path for path in packages}
        files = {*git_and_python(python), *files_of(list(map(shutil.which, TOOLS.split())))}
        compiled = {str(file) for path in written.values() for file in path.glob("**/*.so")}
        files |= files_of(sorted(compiled)) - compiled
        files |= set(map(str, home.glob("**/__pycache__/*[0-9].pyc"))) - set(map(str, home.glob("site-packages/**/*")))
        written[f"{python.parent}/python3"] = python
        files |= {shutil.which("git-upload-pack"), shutil.which("git-receive-pack")}
        return self.images.of_files(
            files, written, [f"ENV PATH={python.parent}:/usr/local/bin:/usr/bin:/bin PIP_NO_INDEX=1"]
        )


class Deployment:
    """In a namespace of its own."""

    def __init__(self, cluster):
        self.cluster, self.namespace = cluster, f"test-{secrets.token_hex(3)}"
        self.volume = cluster.folder / self.namespace / "volume"
        self.volume.mkdir(parents=True)
        spec = {
            "capacity": {"storage": "50Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": str(self.volume)},
        }
        spec["claimRef"] = {"namespace": self.namespace, "name": "data-swarm-supervisor-0"}
        cluster.plane.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": self.namespace}, "spec": spec})

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments, **options)

    def apply(self, folder):
        assert "Warning" not in (output := self.kubectl("apply", "-k", str(folder))), output
        self.await_the_supervisor()

    def await_the_supervisor(self):
        def is_up():
            self.check_nodes()
            found = self.pods("supervisor")
            return (
                found and found[0]["status"]["phase"] == "Running" and "deletionTimestamp" not in found[0]["metadata"]
            )

        wait_for(is_up, "the supervisor's Pod")

    def with_the_supervisor_here(self, image=None):
        """For a supervisor among the test's own processes, with the Pod's rights and its place on the network."""
        folder = self.volume.parent
        shutil.copytree(shipped("containers/kubernetes"), folder / "base")
        name, _, tag = (image or self.cluster.sandbox_image).partition(":")
        images = [{"name": "swarm-supervisor", "newName": THIS_MACHINE}]
        images += [{"name": "swarm-sandbox", "newName": name, "newTag": tag}]
        overlay = {"resources": ["base"], "namespace": self.namespace, "images": images}
        (folder / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
        self.apply(folder)
        wait_for(lambda: "default" in self.kubectl("get", "serviceaccounts"))
        plane = self.cluster.plane
        return {
            "KUBECONFIG": str(plane.kubeconfig_with(plane.token_of(self.namespace, "swarm-supervisor"))),
            "SWARM_POD_IP": self.cluster.network.gateway,
            "SWARM_NAMESPACE": self.namespace,
        }

    def pods(self, component="sandbox"):
        path = f"/api/v1/namespaces/{self.namespace}/pods?labelSelector=app.kubernetes.io/component={component}"
        return self.cluster.plane.call("GET", path)["items"]

    def pod_of(self, session):
        (name,) = (p["metadata"]["name"] for p in self.pods() if p["metadata"]["labels"]["swarm.disk"] == session.disk)
        return name

    def check_nodes(self):
        for node in self.cluster.nodes:
            if node.errors:
                raise node.errors.pop()

    def remove(self):
        self.kubectl("delete", "statefulsets,pods", "--all", "--force", "--wait=false")
        self.kubectl("delete", "namespace", self.namespace, "--wait=false", "--ignore-not-found")
        self.check_nodes()
