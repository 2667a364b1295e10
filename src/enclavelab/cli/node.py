"""`enclavelab node`."""

from pathlib import Path

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, argument, option


@answers(Question.LOAD, rank=3)
def node(
    address: str = argument("ADDRESS", "The scheduler's HOST:PORT.", default=...),
    role: str = option(
        "--role ROLE",
        "target runs jobs, load runs their loads, and scheduler listens on ADDRESS.",
        default="target",
    ),
    tls: Path | None = options.TLS,
    name: str | None = option(
        "--name NAME",
        "The node's name in results. Give one that lasts, so that a resumed study knows the "
        "node again. Default: its address.",
    ),
    host: str | None = option(
        "--host HOST", "This node's own address. Default: the one that reaches the scheduler."
    ),
) -> None:
    """Make this machine part of a cluster, for tune and bench.

    A node runs whatever a client with the cluster's certificates sends it. It prints a line when it
    is ready, and runs until you stop it. It needs the `cluster` extra.
    """
    from enclavelab.tuning.cluster.connecting import require_cluster

    require_cluster()
    from enclavelab.tuning.cluster.serving import serve_node

    def ready(own: str) -> None:
        print(f"Ready as {role} at {own}", flush=True)

    serve_node(role, address, tls, name=name, host=host, ready=ready)
