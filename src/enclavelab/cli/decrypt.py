"""`enclavelab decrypt`."""

from enclavelab.cli.declaring import Question, answers, argument, option


@answers(Question.DEPLOYMENT, rank=3)
def decrypt(
    application: str = argument(
        "NAME", "The folder and name that configure wrote, such as out/app.", default="app"
    ),
    output: str | None = option(
        "--output -o DIR", "The folder to make, which must not exist (default: NAME.decrypted)."
    ),
) -> None:
    """Turn a program's encrypted data back into plain files.

    Stop the program first. It needs `gramine-sgx-pf-crypt` and `NAME.data-key`, and cannot read
    what SGX sealed. Each file comes back at its full path below a new folder, which only you can
    enter. The encrypted copy and the originals stay as they are.

    It fails if a file is damaged, or was put in another's place. In a copy that has been moved,
    such as a backup, it can detect only damage. A write that a crash cut short is undone.
    """
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import decrypting

    show(conversion(decrypting.decrypt(application, output)))
