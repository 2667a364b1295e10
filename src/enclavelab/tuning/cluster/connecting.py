"""The nodes that --cluster and --tls name, and the rule that only loopback may do without --tls."""

import ipaddress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from enclavelab.core.errors import BadInput
from enclavelab.core.installation import require_extra
from enclavelab.tuning.cluster.interface import LocalNode, Nodes

DEFAULT_PORT = 8786


def open_nodes(cluster: str | None, tls: Path | None = None) -> Nodes[Any]:
    """The nodes of the scheduler at `cluster`, or else this machine. Use it in a `with` block."""
    if cluster is None:
        if tls is not None:
            raise BadInput("--tls is for a cluster.", "Add --cluster ADDRESS, or leave it out.")
        return LocalNode()
    require_cluster()
    from enclavelab.tuning.cluster.cluster import Cluster

    return Cluster(cluster, tls)


def require_cluster() -> None:
    require_extra("cluster", "A cluster", "distributed", "cryptography")


def scheduler_address(text: str, tls: Path | None) -> str:
    """HOST[:PORT] as Dask writes it, over TLS. Nothing is looked up, connected to or bound."""
    try:
        parts = urlsplit(text if "://" in text else f"tls://{text}")
        host, port = parts.hostname, parts.port
        if not host or parts.scheme not in ("tcp", "tls") or parts.path.strip("/") or "@" in text:
            raise ValueError(text)
    except ValueError:
        raise BadInput(
            f"'{text}' is not the address of a scheduler.",
            f"Write it like 127.0.0.1:{DEFAULT_PORT}.",
        ) from None
    require_tls_beyond_loopback(host, tls)
    if tls and parts.scheme != "tls":
        raise BadInput(f"{text} does not use certificates.", "Leave out tcp://.")
    host = "127.0.0.1" if host == "localhost" else f"[{host}]" if ":" in host else host
    return f"tls://{host}:{DEFAULT_PORT if port is None else port}"


def require_tls_beyond_loopback(host: str, tls: Path | None) -> None:
    if tls is None and not is_loopback(host):
        raise BadInput(
            f"Nodes run commands, so {host}, which is not a loopback address, needs mutual TLS.",
            "Make certificates with 'enclavelab certificates FOLDER', and add --tls FOLDER.",
        )


def is_loopback(host: str) -> bool:
    """No name but localhost counts, since what a name means can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def host_of(address: str) -> str:
    return urlsplit(address).hostname or ""
