"""`enclavelab compare`."""

from enclavelab.cli.declaring import Question, answers, argument
from enclavelab.cli.outputs import Outputs


@answers(Question.OTHER, rank=2)
def compare(
    *,
    before: str = argument("A.json", "The earlier result.", default=...),
    after: str = argument("B.json", "The later result.", default=...),
    outputs: Outputs,
) -> None:
    """Show what changed between two results, by cause."""
    from enclavelab.predict import comparing
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of

    outputs.check(before, after, what="result")
    difference = comparing.compare(before, after)
    outputs.write(difference)
    if not outputs.takes_stdout:
        show(view_of(difference))
