"""`enclavelab node`."""

from typing import Annotated

from enclavelab.cli import options
from enclavelab.cli.declaring import argument, option


def node(
    address: Annotated[str, argument("ADDRESS", "The scheduler's HOST:PORT.")],
    role: Annotated[
        str,
        option(
            "--role ROLE",
            "target runs jobs, load runs their loads, and scheduler listens on ADDRESS.",
        ),
    ] = "target",
    tls: options.TlsOption = None,
    name: Annotated[
        str | None, option("--name NAME", "For results. Default: the node's address.")
    ] = None,
    host: Annotated[
        str | None,
        option(
            "--host HOST", "This node's own address. Default: the one that reaches the scheduler."
        ),
    ] = None,
) -> None:
    """Make this machine part of a cluster, for tune and bench."""
    from enclavelab.tuning.cluster.connecting import require_cluster

    require_cluster()
    from enclavelab.tuning.cluster.serving import serve_node

    def ready(own: str) -> None:
        print(f"Ready as {role} at {own}", flush=True)

    serve_node(role, address, tls, name=name, host=host, ready=ready)
