"""`enclavelab doctor`."""

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import Outputs


@answers(Question.HARDWARE)
def doctor(
    *,
    timeout: float = option(
        "--timeout SECONDS", "Give up on a check, and mark it no, after this long.", default=10
    ),
    outputs: Outputs,
    verbose: bool = options.VERBOSE,
) -> None:
    """Say what this machine has, and how to get what is missing.

    Each check is marked yes, no, or ? where the machine does not tell. The exit status is 0
    whatever is missing, so a script should read `sgx.usable` from `--json`. It uses no network and
    changes no setting. The memory that it reports is the machine's, not a container's limit.

    The checks for SGX, TDX and SEV-SNP have been tested only on imitations of /proc, /sys and /dev.
    """
    from enclavelab.core.installation import bundled_folder
    from enclavelab.measure.diagnosis import diagnose
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of

    outputs.check()
    diagnosis = diagnose(timeout=timeout)
    outputs.write(diagnosis)
    if not outputs.takes_stdout:
        show(view_of(diagnosis, bundled=str(bundled_folder())), verbose)
