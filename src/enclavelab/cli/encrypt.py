"""`enclavelab encrypt`."""

from enclavelab.cli.declaring import Question, answers, argument


@answers(Question.DEPLOYMENT, rank=2)
def encrypt(
    application: str = argument(
        "NAME", "The folder and name that configure wrote, such as out/app.", default="app"
    ),
) -> None:
    """Encrypt a program's data for its Gramine manifest.

    Stop the program first. It needs `gramine-sgx-pf-crypt`. The originals are only read, and
    neither your key nor what the program wrote is ever replaced. If an original is gone, its copy
    is kept.

    It copies the whole folder of each file that the program writes. From a folder that programs
    share, such as `/tmp` or your home, it copies only what this program used. Modes and times are
    kept, but owners are not. A link becomes a copy, and sockets and pipes are left out.

    It needs room for both versions of each file that it replaces. If it fails, the earlier copy
    stays. If it is killed, Gramine will not start until the next `encrypt` or `decrypt` has put
    that copy back.
    """
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import encrypting

    show(conversion(encrypting.encrypt(application)))
