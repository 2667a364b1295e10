"""`enclavelab doctor`."""

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import Outputs


@answers(Question.HARDWARE)
def doctor(
    *,
    timeout: float = option(
        "--timeout SECONDS", "How long to wait for a tool's answer.", default=10
    ),
    outputs: Outputs,
    verbose: bool = options.VERBOSE,
) -> None:
    """Say what this machine has, and how to get what is missing."""
    from enclavelab.measure.diagnosis import diagnose
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of

    outputs.check()
    diagnosis = diagnose(timeout=timeout)
    outputs.write(diagnosis)
    if not outputs.takes_stdout:
        show(view_of(diagnosis), verbose)
