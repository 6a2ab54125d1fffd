"""One Pod's life on a test node: as much of what a kubelet does as swarm's Pods call for, on the Docker engine."""

import os
import re
import shutil
import threading
import time
from contextlib import closing, suppress

import requests
from docker.errors import APIError
from docker.types import Mount

from orchestrator.sandbox import engine

THIS_MACHINE = "this-machine"  # the image of a Pod that only lends its name and labels to the test's own processes
UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


class Ended(Exception):
    pass


class PodRun(threading.Thread):
    def __init__(self, node, pod):
        super().__init__(daemon=True)
        self.node, self.pod, self.uid, self.spec = node, pod, pod["metadata"]["uid"], pod["spec"]
        self.namespace, self.address, self.containers = pod["metadata"]["namespace"], None, {}
        self.path = f"/api/v1/namespaces/{self.namespace}/pods/{pod['metadata']['name']}"
        self.is_deleted = self.is_out_of_memory = False
        self.eviction = None  # the kubelet's own, which has no grace
        self._folder, self._made = node.folder / self.uid, []

    def run(self):
        with closing(engine.connect()) as self._client:
            try:
                with suppress(Ended):
                    self._live()
                self._wind_down()
            except Exception as error:
                self.node.errors.append(error)
            finally:
                self.node.network.leave(self.uid)
                for container in reversed(self._made):
                    with suppress(APIError):
                        container.remove(force=True, v=True)
                shutil.rmtree(self._folder, ignore_errors=True)
        if self.eviction:
            self._report(phase="Failed", reason="Evicted", message=self.eviction)
        while not (self.is_deleted or self._is_terminating):
            time.sleep(0.1)
        with suppress(requests.RequestException):
            self.node.plane.call("DELETE", self.path, {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}})

    def _live(self):
        (main,) = self.spec["containers"]
        if main["image"] == THIS_MACHINE:
            self._join(self.node.network.gateway, None)
            self._report(phase="Running", podIP=self.address, conditions=[{"type": "Ready", "status": "True"}])
            while True:
                self._pause()
        network = self.node.network
        self._holder = self._start(
            image=self.node.pause_image,
            command=["sleep", "1d"],
            network=network.bridge.name,
            labels=network.labels,
            ipc_mode="shareable",
        )
        self._holder.reload()
        facts = self._holder.attrs
        self._join(facts["NetworkSettings"]["Networks"][network.bridge.name]["IPAddress"], facts["State"]["Pid"])
        self._volumes = {volume["name"]: self._volume(volume) for volume in self.spec.get("volumes", ())}
        for definition in self.spec.get("initContainers", ()):
            container = self._container(definition, "initContainerStatuses")
            if probe := definition.get("startupProbe"):
                while container.exec_run([self._expand(word, {}) for word in probe["exec"]["command"]]).exit_code:
                    self._pause()
            else:
                assert container.wait()["StatusCode"] == 0, container.logs()
        restarts, last = 0, {}
        while True:
            container = self._container(main, "containerStatuses")
            status = self._status(main, {"running": {}}, restartCount=restarts, lastState=last)
            ready = [{"type": "Ready", "status": "True"}]
            self._report(phase="Running", podIP=self.address, conditions=ready, containerStatuses=[status])
            ended = threading.Thread(target=self._outlast, args=(container.id,), daemon=True)
            ended.start()
            while ended.is_alive():
                self._pause()
            reason = "OOMKilled" if self.is_out_of_memory else "Error"
            restarts, last = restarts + 1, {"terminated": {"exitCode": 137, "reason": reason}}
            assert restarts < 5, container.logs()

    def _wind_down(self):
        """SIGTERM, and then the grace period, which a second deletion can shorten."""
        if self.eviction or not (container := self.containers.get(self.spec["containers"][0]["name"])):
            return
        began = time.monotonic()
        with suppress(APIError):
            container.kill("TERM")
            while not self.is_deleted and time.monotonic() - began < self.pod["metadata"]["deletionGracePeriodSeconds"]:
                time.sleep(0.2)
                container.reload()
                if container.status != "running":
                    return

    @property
    def _is_terminating(self):
        return "deletionTimestamp" in self.pod["metadata"] and not self.node.is_lost

    def _pause(self):
        time.sleep(0.1)
        if self.is_deleted or self._is_terminating or self.eviction:
            raise Ended

    def _outlast(self, container):
        with closing(engine.connect()) as client, suppress(APIError):
            client.api.wait(container)

    def _join(self, address, pid):
        self.address = address
        while True:
            with suppress(requests.RequestException):
                return self.node.network.join(self.node.plane, self.pod, address, pid)
            self._pause()

    def _volume(self, volume):
        folder, plane = self._folder / volume["name"], self.node.plane
        if claim := volume.get("persistentVolumeClaim"):
            claims = f"/api/v1/namespaces/{self.namespace}/persistentvolumeclaims"
            name = plane.call("GET", f"{claims}/{claim['claimName']}")["spec"]["volumeName"]
            path = plane.call("GET", f"/api/v1/persistentvolumes/{name}")["spec"]["hostPath"]["path"]
            os.chown(path, 0, self.spec["securityContext"]["fsGroup"])
            os.chmod(path, 0o2775)
            return path
        folder.mkdir(parents=True)
        folder.chmod(0o777)
        if "projected" in volume:
            (folder / "token").write_text(plane.token_of(self.namespace, self.spec["serviceAccountName"]))
            shutil.copy(plane.ca, folder / "ca.crt")
        return str(folder)

    def _container(self, definition, statuses):
        while not self._client.api.images(definition["image"], quiet=True):
            waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{definition["image"]}"'}
            self._report(**{statuses: [self._status(definition, {"waiting": waiting})]})
            for _ in range(10):
                self._pause()
        environment = {"KUBERNETES_SERVICE_HOST": self.node.network.gateway}
        environment |= {"KUBERNETES_SERVICE_PORT": str(self.node.plane.port)}
        fields = {"status.podIP": self.address, "metadata.namespace": self.namespace}
        for entry in definition.get("env", ()):
            field = entry.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            environment[entry["name"]] = fields[field] if field else self._expand(entry.get("value", ""), environment)
        rights = self.spec["securityContext"] | definition["securityContext"]
        memory = re.fullmatch(r"(\d+)(\D*)", definition["resources"]["limits"]["memory"])
        self.containers[definition["name"]] = self._start(
            image=definition["image"],
            entrypoint=[self._expand(word, environment) for word in definition.get("command", ())] or None,
            command=[self._expand(word, environment) for word in definition.get("args", ())],
            working_dir=definition.get("workingDir"),
            environment=environment,
            mounts=list(map(self._mount, definition.get("volumeMounts", ()))),
            user=f"{rights['runAsUser']}:{rights['runAsGroup']}",
            read_only=rights.get("readOnlyRootFilesystem", False),
            cap_drop=rights["capabilities"]["drop"],
            security_opt=[] if rights["allowPrivilegeEscalation"] else ["no-new-privileges"],
            init=self.spec.get("shareProcessNamespace", False),
            mem_limit=int(memory[1]) * UNITS[memory[2]],
            memswap_limit=int(memory[1]) * UNITS[memory[2]],
            network_mode=f"container:{self._holder.id}",
            ipc_mode=f"container:{self._holder.id}",
            labels=self.node.network.labels,
        )
        return self.containers[definition["name"]]

    def _mount(self, mount):
        source = os.path.join(self._volumes[mount["name"]], mount.get("subPath", ""))
        os.makedirs(source, exist_ok=True)  # as root, as a kubelet makes a path that is missing
        return Mount(mount["mountPath"], source, type="bind", read_only=mount.get("readOnly", False))

    def _start(self, **options):
        self._made.append(container := self._client.containers.create(use_config_proxy=False, **options))
        container.start()
        return container

    def _expand(self, text, known):
        return re.sub(r"\$\$|\$\((\w+)\)", lambda found: known.get(found[1], found[0]) if found[1] else "$", text)

    def _status(self, definition, state, **fields):
        names = {"name": definition["name"], "image": definition["image"], "imageID": ""}
        return names | {"state": state, "ready": "running" in state, "restartCount": 0} | fields

    def _report(self, **status):
        while not (self.is_deleted or self.node.is_lost):
            with suppress(requests.ConnectionError):
                body = {"metadata": {"uid": self.uid}, "status": status}
                answer = self.node.plane.request("PATCH", f"{self.path}/status", body)
                assert answer.status_code != 422, answer.text
                if answer.ok or answer.status_code in (404, 409):
                    return
            time.sleep(0.3)
