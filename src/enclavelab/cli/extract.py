"""`enclavelab extract`."""

from enclavelab.cli.declaring import Question, answers, argument


@answers(Question.DEPLOYMENT, rank=4)
def extract(
    application: str = argument("NAME", "The configuration, as in out/app.", default="app"),
) -> None:
    """Copy a Gramine manifest's files out of its image, to run here."""
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import extracting

    show(conversion(extracting.extract(application)))
