"""`enclavelab record`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from enclavelab.cli import options
from enclavelab.cli.outputs import announce_private_profile
from enclavelab.cli.progress import progress_display


def record(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where to write the profile.")
    ],
    arguments: options.JobArguments = None,
    load: options.LoadOption = None,
    port: options.PortOption = None,
    prepare: options.PrepareOption = None,
    timeout: options.TimeoutOption = None,
    metric: options.MetricOption = None,
    ssbd: options.SsbdOption = False,
    ecall: options.EcallOption = None,
    runs: Annotated[
        int, Option("--runs", metavar="N", min=1, help="Pairs of runs for --ssbd to compare.")
    ] = 1,
) -> None:
    """Run a job natively and keep what it did, to price later."""
    from enclavelab.profiles import recording
    from enclavelab.profiles.recording.notice import notice

    job = options.job_from_arguments(arguments, load, port, prepare, timeout, metric)
    announce_private_profile(job, output)
    with progress_display() as progress:
        profile = recording.record(
            job, output, ssbd=ssbd, ecalls=ecall or (), progress=progress, runs=runs
        )
    # Standard output is the target's.
    print(notice(profile), file=sys.stderr)
