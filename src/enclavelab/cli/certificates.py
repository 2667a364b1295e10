"""`enclavelab certificates`."""

from pathlib import Path

from enclavelab.cli.declaring import Question, answers, argument, option


@answers(Question.LOAD, rank=4)
def certificates(
    folder: Path = argument("FOLDER", "The folder to write them to.", default=...),
    days: int = option("--days N", "How many days they last.", default=365),
) -> None:
    """Make the certificates that a cluster of several machines needs.

    Each machine needs authority.pem and its own pair of files: the scheduler's, the node's or the
    client's. Any one of the keys lets its holder run commands on every node. Only you can read the
    keys, and no file is overwritten. To shut someone out, make a new set.
    """
    from enclavelab.tuning.cluster.connecting import require_cluster

    require_cluster()
    from enclavelab.tuning.cluster.certificates import make_certificates

    print(*make_certificates(folder, days), sep="\n")
    print(
        "Give each machine authority.pem and its own pair, and name their folder with --tls.\n"
        "Whoever has one of the keys can run commands on every node."
    )
