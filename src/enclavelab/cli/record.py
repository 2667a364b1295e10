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
    no_stacks: bool = option(
        "--no-stacks", "Do not sample call stacks, which show where in your code the cost is."
    ),
    runs: int = option(
        "--runs N",
        "Pairs of runs for --ssbd, of which the fastest on each side are compared. On a shared "
        "machine, noise alone can make one pair differ by a fifth.",
        default=1,
        min=1,
    ),
    if_busy: str = option(
        "--if-busy WHAT",
        "What to do if other programs disturb the recording. 'again' records a job of 1 s to 2 "
        "minutes once more, on a copy, if the machine has become quiet. 'keep' does not. 'refuse' "
        "waits up to 30 s for quiet before each run, and exits with 3 if it is still disturbed.",
        default="again",
    ),
) -> None:
    """Run a job once and keep what it did, to predict from later.

    The profile holds the program's system calls, clock reads, use of memory and a sample of its
    stacks, with the load's figures. It holds no data that the program read or wrote. It does hold
    arguments, paths and the names of functions and variables, and the values of the variables that
    choose a locale or time zone. A job that fails leaves no profile.

    The job is stopped if it has over 4,096 threads at once, or if its records take over 16 GiB in
    TMPDIR, which is about a billion events. After 250,000 distinct paths, later ones are priced as
    unnamed files, and the result says so.
    """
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
