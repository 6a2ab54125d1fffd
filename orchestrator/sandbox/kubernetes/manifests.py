"""Fills in the cluster's template for one Pod. The template says where it runs, and on which image."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil

from kubernetes.utils.quantity import parse_quantity

from orchestrator.config.sandbox import SandboxSettings, Service
from orchestrator.sandbox import contract
from orchestrator.sandbox.contract import DISK_LABEL, PROJECT_LABEL
from orchestrator.sandbox.kubernetes.api import Json

ROLE_LABEL = "app.kubernetes.io/component"  # which the NetworkPolicy selects by

_PARTS = {"workspace": contract.WORKSPACE, "home": contract.HOME, "tmp": "/tmp"}
# A volume's top belongs to root, and git will not work in a folder of another user's. The home starts as the image's.
_LAY_OUT = f"cd /tmp && mkdir -p workspace tmp && {{ [ -d home ] || cp -RPp {contract.HOME} home; }}"
_SERVICE_REQUESTS = {"cpu": "100m", "memory": "64Mi"}
_CONFINED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


@dataclass(frozen=True)
class Identity:
    """What makes a Pod ours. It can be read back from the Pod, so that the next supervisor can take it over."""

    name: str
    project: str
    disk: str
    key: str  # with which its init process says who it is
    door: str

    @classmethod
    def of(cls, pod: Json) -> "Identity":
        labels, found = pod["metadata"]["labels"], pod["spec"]["containers"]
        given = {entry["name"]: entry.get("value", "") for container in found for entry in container.get("env", ())}
        key, door = given.get("SWARM_KEY", ""), given.get("SWARM_SOCKET", "")
        return cls(pod["metadata"]["name"], labels[PROJECT_LABEL], labels.get(DISK_LABEL, ""), key, door)


def pod(template: Json, identity: Identity, settings: SandboxSettings, has_priority: bool = False) -> Json:
    metadata, spec = template["template"].get("metadata", {}), template["template"]["spec"]
    given = spec["containers"][0]
    resources = _with_more_cpu(given.get("resources", {})) if has_priority else given.get("resources", {})
    resources = resources | {"limits": resources.get("limits", {}) | {"memory": str(settings.memory)}}
    confined = given | {"resources": resources, "securityContext": _CONFINED | {"readOnlyRootFilesystem": True}}
    lay_out = confined | {
        "name": "lay-out",
        "command": ["sh", "-c", _LAY_OUT],
        "volumeMounts": [{"name": "disk", "mountPath": "/tmp"}],
    }
    environment = contract.isolated_places(seed="") | {"SWARM_PYTHON": contract.PYTHON}
    environment |= {"SWARM_KEY": identity.key, "SWARM_SOCKET": identity.door}
    init = confined | {
        "command": [f"{contract.TOOLS}/bin/swarm-warden"],
        "workingDir": contract.WORKSPACE,
        "env": [*given.get("env", ()), *_variables(environment)],
        "volumeMounts": [
            *given.get("volumeMounts", ()),
            *({"name": "disk", "subPath": part, "mountPath": path} for part, path in _PARTS.items()),
            {
                "name": "shm",
                "mountPath": "/dev/shm",
            },  # the init process empties it, and the Pod's own holds the services'
        ],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    services = [_sidecar(n, name, service, resources) for n, (name, service) in enumerate(settings.sidecars.items())]
    labels = {ROLE_LABEL: "sandbox", PROJECT_LABEL: identity.project, DISK_LABEL: identity.disk}
    owner = {"apiVersion": "v1", "kind": "PodTemplate"} | {key: template["metadata"][key] for key in ("name", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": identity.name,
            "labels": metadata.get("labels", {}) | labels,
            "annotations": metadata.get("annotations", {}),
            "ownerReferences": [owner],
        },
        "spec": spec
        | {
            "initContainers": [lay_out, *spec.get("initContainers", ()), *services],
            "containers": [init],
            # The kubelet's limit loses the disk, so it only backs up swarm's own, which rescues the work.
            "volumes": [
                *spec.get("volumes", ()),
                {"name": "disk", "emptyDir": {"sizeLimit": str(2 * settings.disk)}},
                {"name": "shm", "emptyDir": {"medium": "Memory"}},
            ],
            "restartPolicy": "Always",  # running out of memory can kill init too, and the disk outlives that
            "shareProcessNamespace": False,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": contract.UID,
                "runAsGroup": contract.UID,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        },
    }


def _with_more_cpu(resources: Json) -> Json:
    """A busy node shares its CPU by requests. The request doubles, up to one core and up to the limit."""
    requests = resources.get("requests", {})
    if "cpu" not in requests:
        return resources
    given, limit = parse_quantity(requests["cpu"]), parse_quantity(resources.get("limits", {}).get("cpu", 1))
    return resources | {"requests": requests | {"cpu": f"{ceil(1000 * max(given, min(2 * given, limit, 1)))}m"}}


def _sidecar(number: int, name: str, service: Service, resources: Json) -> Json:
    """The Pod's init process starts once its probe has passed."""
    plain = "".join(c if c.isascii() and c.isalnum() else "-" for c in name.lower())[:40].strip("-")
    return {
        "name": f"service-{number}-{plain}".rstrip("-"),
        "image": service.image,
        "args": [_as_text(word) for word in shlex.split(service.command or "")],
        "env": _variables(service.env),
        "restartPolicy": "Always",
        "resources": {"limits": resources["limits"], "requests": _SERVICE_REQUESTS},
        "securityContext": _CONFINED,
        "startupProbe": {
            "exec": {"command": ["sh", "-c", _as_text(service.ready)]},
            "periodSeconds": 1,
            "timeoutSeconds": 10,
            "failureThreshold": ceil(service.timeout),
        },
    }


def _variables(environment: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "value": _as_text(value)} for name, value in environment.items()]


def _as_text(text: str) -> str:
    """The kubelet expands `$(NAME)`, and reads `$$` as `$`."""
    return text.replace("$", "$$")
