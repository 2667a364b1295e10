"""`enclavelab record`."""

import sys
from pathlib import Path

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import announce_private_profile
from enclavelab.cli.progress import progress_display


@answers(Question.COST, rank=2)
def record(
    *,
    output: Path = option("--output -o FILE", "Where to write the profile.", default=...),
    given: options.JobFlags,
    ssbd: bool = options.SSBD,
    ecall: list[str] | None = options.ECALL,
    no_stacks: bool = option("--no-stacks", "Do not sample call stacks."),
    runs: int = option("--runs N", "Pairs of runs for --ssbd to compare.", default=1, min=1),
    if_busy: str = option(
        "--if-busy WHAT",
        "If other jobs disturb the recording: try 'again' on a copy, 'keep' it, or 'refuse' it.",
        default="again",
    ),
) -> None:
    """Run a job once and keep what it did, to predict from later."""
    from enclavelab.profiles.recording.again import record_steadily
    from enclavelab.profiles.recording.notice import notice

    job = given.read()
    announce_private_profile(job, output)
    with progress_display() as progress:
        profile = record_steadily(
            job,
            output,
            if_busy,
            ssbd=ssbd,
            ecalls=ecall or (),
            stacks=not no_stacks,
            progress=progress,
            runs=runs,
        )
    # Standard output is the target's.
    print(notice(profile), file=sys.stderr)
