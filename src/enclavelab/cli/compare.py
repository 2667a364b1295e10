"""`enclavelab compare`."""

from enclavelab.cli.declaring import Question, answers, argument, option
from enclavelab.cli.outputs import Outputs
from enclavelab.core.errors import BadInput, LimitExceeded


@answers(Question.OTHER, rank=2)
def compare(
    *,
    before: str = argument("A.json", "The earlier result.", default=...),
    after: str = argument("B.json", "The later result.", default=...),
    fail_if_slower: bool = option(
        "--fail-if-slower",
        "Exit with status 3 if any verdict is slower, or if protection adds clearly more time to a "
        "server that is slower natively too. Exit with 2 if there is no verdict.",
    ),
    outputs: Outputs,
) -> None:
    """Show what changed between two results, by cause.

    It takes results of predict, advise and run, in any mix. If each has one entry besides its
    native baseline, the two are set side by side. Otherwise entries are paired by name. CPU times
    and counts are for each operation if both results counted operations.

    The verdict is 'same' if the slowdowns are within 3%, 'slower' or 'faster' if the change is more
    than their ranges and chance explain, and otherwise 'too-close'. The exit status is 0 whatever
    the verdict, unless you give `--fail-if-slower`.

    Functions are matched by name and module. A function is listed if it changed by over 1% of the
    added time. Between two recordings, it must also have changed by over 20%, and by over three
    standard errors of the sampling.
    """
    from enclavelab.predict import comparing
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of

    outputs.check(before, after, what="result")
    difference = comparing.compare(before, after)
    outputs.write(difference)
    if not outputs.takes_stdout:
        show(view_of(difference))
    verdicts = {pair.verdict for pair in difference.results}
    if fail_if_slower and "slower" in verdicts:
        raise LimitExceeded(f"The slowdown in {after} is worse than in {before}.")
    if fail_if_slower and any(pair.costs_more for pair in difference.results):
        raise LimitExceeded(f"Protection adds more time in {after} than in {before}.")
    if fail_if_slower and not any(verdicts):
        raise BadInput(
            "--fail-if-slower has nothing to judge, since one of the results has no slowdown.",
            "Give two predictions, or runs that have a native baseline.",
        )
