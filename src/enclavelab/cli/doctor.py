"""`enclavelab doctor`."""

from typing import Annotated

from typer import Option

from enclavelab.cli import options, sources


def doctor(
    json: options.JsonOption = None,
    timeout: Annotated[
        float, Option("--timeout", metavar="SECONDS", help="How long to wait for a tool's answer.")
    ] = 10,
) -> None:
    """Say what this machine has, and how to get what is missing."""
    from enclavelab.diagnosis import diagnose
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.diagnosis import diagnosis_screen
    from enclavelab.results import write_result

    sources.check_json(json)
    diagnosis = diagnose(timeout=timeout)
    if json is not None:
        write_result(diagnosis, json)
    if json != "-":
        show(diagnosis_screen(diagnosis))
