"""The service as Compose and Kubernetes describe it."""

import math
import re
from collections.abc import Sequence
from typing import Any

import yaml

from enclavelab.core.sgx import IN_KERNEL_DEVICE
from enclavelab.core.units import MIB
from enclavelab.jobs.root import Volume
from enclavelab.runtimes.gramine.deploying import tunnel
from enclavelab.runtimes.gramine.deploying.service import Service

_INTEL = "sgx.intel.com"
_AS_ROOT = "It runs as root, so that it can write the encrypted copy whoever made that."
_GROUP = f"If only a group may open {IN_KERNEL_DEVICE}, give its number in group_add."
_RELAY = "key-relay"
_RELAYING = f"{_RELAY} passes the enclave's request for its key on to your SSH tunnel."
_LISTENING = "The program must listen on 0.0.0.0, which here means the container's own addresses."


def compose(service: Service) -> str:
    ports, relay = [f"127.0.0.1:{port}:{port}" for port in service.ports], service.tunnel
    relay_name = f"{service.label}-{_RELAY}"
    body = _present(
        image=service.tag,
        pull_policy="never",
        devices=[f"{IN_KERNEL_DEVICE}:{IN_KERNEL_DEVICE}"],
        user="0" if service.store else None,
        network_mode=relay and f"service:{relay_name}",
        depends_on=relay and {relay_name: {"condition": "service_healthy"}},
        ports=[] if relay else ports,
        environment=[_uninterpolated(name) for name in service.passed],
        volumes=[_bind(mount.volume) for mount in service.all_mounts()],
    )
    services = {service.label: body}
    if relay:  # The enclave asks only once, so the relay starts first, and so owns the network.
        services[relay_name] = _present(
            image=tunnel.IMAGE,
            ports=ports,
            networks={"default": {"aliases": [service.label]}},
            volumes=[_bind(Volume(source=relay.folder, target=tunnel.INSIDE, read_only=True))],
            healthcheck={"test": ["CMD", *tunnel.IS_READY], "interval": "3s"},
            command=list(map(_uninterpolated, relay.relay_command())),
        )
    said = [
        "Compose cannot reserve EPC: the host's enclaves share it.",
        "Remove 127.0.0.1 from a port to serve other machines." if ports else "",
        _LISTENING if ports else "",
        _AS_ROOT if service.store else _GROUP,
        _RELAYING if relay else "",
        "The two containers share one network, so the ports are listed there." if relay else "",
    ]
    return _document(said, [{"services": services}])


def _bind(volume: Volume) -> dict[str, Any]:
    return {
        "type": "bind",
        "source": _uninterpolated(volume.source),
        "target": _uninterpolated(volume.target),
        "read_only": volume.read_only,
        "bind": {"create_host_path": False},
    }


def _uninterpolated(text: str) -> str:
    return text.replace("$", "$$")


def kubernetes(service: Service) -> str:
    """For Intel's device plugin. Its webhook would add the enclave's device, but is optional."""
    label, mounts, volumes = service.label, [], []
    for number, mount in enumerate(service.all_mounts(), 1):
        name, volume = f"volume{number}", mount.volume
        kind = "File" if mount.is_file else "Directory"
        mounts.append({"name": name, "mountPath": volume.target, "readOnly": volume.read_only})
        volumes.append({"name": name, "hostPath": {"path": volume.source, "type": kind}})
    epc = f"{math.ceil(service.epc_bytes / MIB)}Mi"
    resources = {f"{_INTEL}/epc": epc, f"{_INTEL}/enclave": "1"}
    container = _present(
        name=label,
        image=service.tag,
        imagePullPolicy="IfNotPresent",
        resources={"requests": resources, "limits": dict(resources)},
        securityContext={"runAsUser": 0} if service.store else None,
        ports=[{"containerPort": port} for port in service.ports],
        env=[_from_secret(name, label) for name in service.passed],
        volumeMounts=mounts,
    )
    sidecars = []
    if relay := service.tunnel:
        volumes.append({"name": "tunnel", "hostPath": {"path": relay.folder, "type": "Directory"}})
        sidecars.append(
            {
                "name": f"{label}-{_RELAY}",
                "image": tunnel.IMAGE,
                "restartPolicy": "Always",
                "startupProbe": {"exec": {"command": [*tunnel.IS_READY]}, "periodSeconds": 3},
                "volumeMounts": [{"name": "tunnel", "mountPath": tunnel.INSIDE, "readOnly": True}],
                "command": relay.relay_command(),
            }
        )
    pod = _present(containers=[container], initContainers=sidecars, volumes=volumes)
    deployment = {
        "replicas": 1,
        # A second pod would need as much EPC again, and must not share the encrypted files.
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": {"app": label}},
        "template": {"metadata": {"labels": {"app": label}}, "spec": pod},
    }
    objects = [_object("apps/v1", "Deployment", label, deployment)]
    if ports := [{"name": f"tcp-{port}", "port": port} for port in service.ports]:
        spec = {"selector": {"app": label}, "ports": ports}
        objects.append(_object("v1", "Service", label, spec))
    said = [
        "The cluster needs Intel's SGX device plugin. Push the image, and put its name below.",
        "Each hostPath must be on the node. Or put a volume of your own there." if volumes else "",
        f"The variables come from a Secret named {label}." if service.passed else "",
        "Every pod in the cluster can reach its ports." if ports else "",
        _LISTENING if ports else "",
        _AS_ROOT if service.store else "",
        _RELAYING if relay else "",
        "That needs Kubernetes 1.29 or later, and the tunnel must end on the node."
        if relay
        else "",
    ]
    return _document(said, objects)


def _from_secret(name: str, secret: str) -> dict[str, Any]:
    source = {"name": secret, "key": re.sub(r"[^A-Za-z0-9._-]", "_", name), "optional": True}
    return {"name": name, "valueFrom": {"secretKeyRef": source}}


def _object(version: str, kind: str, name: str, spec: object) -> dict[str, Any]:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


class _Dumper(yaml.SafeDumper):  # type: ignore[misc]
    """Go's parsers take `y` for true and `1e3` for a number, and PyYAML would quote neither."""

    def represent_str(self, text: str) -> Any:
        is_plain = re.fullmatch(r"[A-Za-z/][\w./-]+", text, re.ASCII)
        style = None if is_plain else "|" if "\n" in text else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _document(said: Sequence[str], objects: Sequence[object]) -> str:
    heading = "".join(f"# {line}\n" for line in ("Written by enclavelab.", *said) if line)
    return heading + str(yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=math.inf))
