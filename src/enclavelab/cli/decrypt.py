"""`enclavelab decrypt`."""

from enclavelab.cli.declaring import Question, answers, argument, option


@answers(Question.DEPLOYMENT, rank=3)
def decrypt(
    application: str = argument("NAME", "The configuration, as in out/app.", default="app"),
    output: str | None = option("--output -o DIR", "A new folder (default: NAME.decrypted)."),
) -> None:
    """Turn a program's encrypted data back into plain files."""
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import decrypting

    show(conversion(decrypting.decrypt(application, output)))
