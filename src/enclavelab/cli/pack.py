"""`enclavelab pack`."""

from enclavelab.cli.declaring import Question, answers, argument


@answers(Question.DEPLOYMENT, rank=5)
def pack(
    application: str = argument(
        "NAME", "The folder and name that configure wrote, such as out/app.", default="app"
    ),
) -> None:
    """Gather what the untrusted host may have for Gramine.

    Stop the program, and sign its manifest or build its container first. It makes the folder
    `NAME.host`, with the signed manifest, the key server's certificate and the encrypted data. For
    an image it adds `NAME.root`, and the files for Compose and Kubernetes. It refuses a signed
    manifest that holds a key, and data that `gramine-direct` wrote with its public key.

    On the host, stop the program and run the folder's `install.py`, with Python 3.8 or later. That
    puts each file at the path that it has here. It changes nothing if the host's data has changes
    that the packed copy lacks. Trusted files, volumes and container images are not packed.
    """
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import packing

    show(conversion(packing.pack(application)))
