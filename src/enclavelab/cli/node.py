"""`enclavelab node`."""

from pathlib import Path

from enclavelab.cli import options
from enclavelab.cli.declaring import argument, option


def node(
    address: str = argument("ADDRESS", "The scheduler's HOST:PORT.", default=...),
    role: str = option(
        "--role ROLE",
        "target runs jobs, load runs their loads, and scheduler listens on ADDRESS.",
        default="target",
    ),
    tls: Path | None = options.TLS,
    name: str | None = option("--name NAME", "For results. Default: the node's address."),
    host: str | None = option(
        "--host HOST", "This node's own address. Default: the one that reaches the scheduler."
    ),
) -> None:
    """Make this machine part of a cluster, for tune and bench."""
    from enclavelab.tuning.cluster.connecting import require_cluster

    require_cluster()
    from enclavelab.tuning.cluster.serving import serve_node

    def ready(own: str) -> None:
        print(f"Ready as {role} at {own}", flush=True)

    serve_node(role, address, tls, name=name, host=host, ready=ready)
