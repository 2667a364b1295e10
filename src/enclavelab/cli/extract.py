"""`enclavelab extract`."""

from enclavelab.cli.declaring import argument


def extract(
    application: str = argument("NAME", "The configuration, as in out/app.", default="app"),
) -> None:
    """Copy the files that a Gramine manifest lists out of its image, to run it on this machine."""
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import extracting

    show(conversion(extracting.extract(application)))
