"""A test node: registers itself, shows signs of life, and runs the Pods that the real scheduler gives it."""

import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

import requests

from tests.support.cluster.pod import PodRun


class Node:
    def __init__(self, name, plane, network, pause_image, port):
        """`port` is where the API server finds `kubectl exec` served."""
        self.name, self.plane, self.network, self.pause_image = name, plane, network, pause_image
        self.folder, self.runs, self.errors = plane.folder / name, {}, []
        self.is_lost = self._is_over = False
        room = {"cpu": "64", "memory": "512Gi", "ephemeral-storage": "1Ti", "pods": "110"}
        status = {"capacity": room, "allocatable": room, "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}
        status["daemonEndpoints"] = {"kubeletEndpoint": {"Port": port}}
        plane.call("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": {"name": name}}, "status": status})
        for job in (self._beat, self._watch):
            threading.Thread(target=self._keep_at, args=(job,), daemon=True).start()

    def lose(self):
        """As when its power fails: no word from it, and no packet."""
        self.is_lost = True
        for uid, run in list(self.runs.items()):
            if run.is_alive():
                self.network.cut_off(uid)

    def remove(self):
        self._is_over = True
        for run in list(self.runs.values()):
            run.is_deleted = True
        for run in list(self.runs.values()):
            run.join()
        with suppress(requests.RequestException):
            self.plane.call("DELETE", f"/api/v1/nodes/{self.name}")

    def _keep_at(self, job):
        while not (self._is_over or self.is_lost):
            with suppress(requests.RequestException, KeyError):
                job()
            time.sleep(1)

    def _beat(self):
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": f"{datetime.now(UTC):%FT%TZ}"}
        self.plane.call("PATCH", f"/api/v1/nodes/{self.name}/status", {"status": {"conditions": [ready]}})
        time.sleep(3)

    def _watch(self):
        path = f"/api/v1/pods?fieldSelector=spec.nodeName={self.name}"
        found = self.plane.call("GET", path)
        for uid in self.runs.keys() - {pod["metadata"]["uid"] for pod in found["items"]}:
            self.runs[uid].is_deleted = True
        for pod in found["items"]:
            self._hear(pod)
        since = found["metadata"]["resourceVersion"]
        with self.plane.request("GET", f"{path}&watch=true&resourceVersion={since}", stream=True) as events:
            for event in map(json.loads, events.iter_lines(chunk_size=None)):
                if self._is_over or self.is_lost:
                    return
                self._hear(event["object"]).is_deleted |= event["type"] == "DELETED"

    def _hear(self, pod):
        if (uid := pod["metadata"]["uid"]) not in self.runs:
            self.runs[uid] = PodRun(self, pod)
            self.runs[uid].start()
        self.runs[uid].pod = pod
        return self.runs[uid]
