"""`enclavelab encrypt`."""

from enclavelab.cli.declaring import argument


def encrypt(
    application: str = argument("NAME", "The configuration, as in out/app.", default="app"),
) -> None:
    """Make the encrypted copy of a program's data that its Gramine manifest mounts."""
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import encrypting

    show(conversion(encrypting.encrypt(application)))
