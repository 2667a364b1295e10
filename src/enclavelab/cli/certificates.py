"""`enclavelab certificates`."""

from pathlib import Path

from enclavelab.cli.declaring import argument, option


def certificates(
    folder: Path = argument("FOLDER", "Where to write them.", default=...),
    days: int = option("--days N", "How long they last.", default=365),
) -> None:
    """Make the certificates that a cluster needs beyond loopback."""
    from enclavelab.tuning.cluster.connecting import require_cluster

    require_cluster()
    from enclavelab.tuning.cluster.certificates import make_certificates

    print(*make_certificates(folder, days), sep="\n")
    print(
        "Give each machine authority.pem and its own pair, and name their folder with --tls.\n"
        "Whoever has one of the keys can run commands on every node."
    )
