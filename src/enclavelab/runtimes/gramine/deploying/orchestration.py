"""The service as Compose and Kubernetes describe it."""

import math
import re
from collections.abc import Sequence
from typing import Any

import yaml

from enclavelab.core.sgx import IN_KERNEL_DEVICE
from enclavelab.core.units import MIB
from enclavelab.runtimes.gramine.deploying.service import Service

_INTEL = "sgx.intel.com"
_AS_ROOT = "It runs as root, so that it can write the encrypted copy whoever made that."
_GROUP = f"If only a group may open {IN_KERNEL_DEVICE}, give its number in group_add."
_HOST_NETWORK = "It shares the host's network, where the manifest expects the key server."


def compose(service: Service) -> str:
    ports = [f"127.0.0.1:{port}:{port}" for port in service.ports]
    body = _present(
        image=service.tag,
        pull_policy="never",
        devices=[f"{IN_KERNEL_DEVICE}:{IN_KERNEL_DEVICE}"],
        user="0" if service.store else None,
        network_mode="host" if service.host_network else None,
        ports=[] if service.host_network else ports,
        environment=[_uninterpolated(name) for name in service.passed],
        volumes=[
            {
                "type": "bind",
                "source": _uninterpolated(mount.volume.source),
                "target": _uninterpolated(mount.volume.target),
                "read_only": mount.volume.read_only,
                "bind": {"create_host_path": False},
            }
            for mount in service.all_mounts()
        ],
    )
    said = [
        "Compose cannot reserve EPC: the host's enclaves share it.",
        "Remove 127.0.0.1 from a port to serve other machines." if "ports" in body else "",
        _AS_ROOT if service.store else _GROUP,
        _HOST_NETWORK if service.host_network else "",
    ]
    return _document(said, [{"services": {service.label: body}}])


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
    pod = _present(
        hostNetwork=service.host_network,
        dnsPolicy="ClusterFirstWithHostNet" if service.host_network else None,
        containers=[container],
        volumes=volumes,
    )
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
        _AS_ROOT if service.store else "",
        _HOST_NETWORK if service.host_network else "",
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
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def _document(said: Sequence[str], objects: Sequence[object]) -> str:
    heading = "".join(f"# {line}\n" for line in ("Written by enclavelab.", *said) if line)
    return heading + str(yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=math.inf))
