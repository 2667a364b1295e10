"""`enclavelab doctor`."""

from typing import Annotated

from typer import Option

from enclavelab.cli import options
from enclavelab.cli.outputs import Outputs


def doctor(
    json: options.JsonOption = None,
    timeout: Annotated[
        float, Option("--timeout", metavar="SECONDS", help="How long to wait for a tool's answer.")
    ] = 10,
    html: options.HtmlOption = None,
) -> None:
    """Say what this machine has, and how to get what is missing."""
    from enclavelab.measure.diagnosis import diagnose
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.diagnosis import diagnosis_screen

    outputs = Outputs(json, html)
    outputs.check()
    diagnosis = diagnose(timeout=timeout)
    outputs.write(diagnosis)
    if not outputs.takes_stdout:
        show(diagnosis_screen(diagnosis))
