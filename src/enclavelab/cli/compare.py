"""`enclavelab compare`."""

from typing import Annotated

from typer import Argument

from enclavelab.cli import options
from enclavelab.cli.outputs import Outputs


def compare(
    before: Annotated[str, Argument(metavar="A.json", help="The earlier result.")],
    after: Annotated[str, Argument(metavar="B.json", help="The later result.")],
    json: options.JsonOption = None,
    html: options.HtmlOption = None,
) -> None:
    """Show what changed between two results, by cause."""
    from enclavelab.predict import comparing
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.difference import difference_screen

    outputs = Outputs(json, html)
    outputs.check(before, after, what="result")
    difference = comparing.compare(before, after)
    outputs.write(difference)
    if not outputs.takes_stdout:
        show(difference_screen(difference))
