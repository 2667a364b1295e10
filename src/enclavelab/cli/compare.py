"""`enclavelab compare`."""

from typing import Annotated

from typer import Argument

from enclavelab.cli import options, sources


def compare(
    before: Annotated[str, Argument(metavar="A.json", help="The earlier result.")],
    after: Annotated[str, Argument(metavar="B.json", help="The later result.")],
    json: options.JsonOption = None,
) -> None:
    """Show what changed between two results, by cause."""
    from enclavelab import comparing
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.difference import difference_screen
    from enclavelab.results import write_result

    sources.check_json(json, before, after, what="result")
    difference = comparing.compare(before, after)
    if json is not None:
        write_result(difference, json)
    if json != "-":
        show(difference_screen(difference))
