"""`enclavelab encrypt`."""

from enclavelab.cli.declaring import Question, answers, argument


@answers(Question.DEPLOYMENT, rank=2)
def encrypt(
    application: str = argument("NAME", "The configuration, as in out/app.", default="app"),
) -> None:
    """Encrypt a program's data for its Gramine manifest."""
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import encrypting

    show(conversion(encrypting.encrypt(application)))
