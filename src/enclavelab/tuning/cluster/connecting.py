"""The nodes that --cluster and --tls name."""

from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.extras import require_extra
from enclavelab.tuning.cluster.interface import Nodes
from enclavelab.tuning.cluster.local import LocalNode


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
