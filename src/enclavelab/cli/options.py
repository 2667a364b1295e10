"""Options that mean the same on every command that takes them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from enclavelab.core.errors import BadInput

if TYPE_CHECKING:
    from enclavelab.jobs import Job

JobArguments = Annotated[
    list[str] | None,
    Argument(metavar="JOB", help="'-- COMMAND [ARG...]', or the path of a job file."),
]
LoadOption = Annotated[
    str | None,
    Option("--load", metavar="'COMMAND'", help="The load generator to run against a server."),
]
PortOption = Annotated[
    int | None,
    Option("--port", metavar="N", help="The server is ready once this port accepts connections."),
]
PrepareOption = Annotated[
    str | None,
    Option("--prepare", metavar="'COMMAND'", help="Runs before the load, and is not measured."),
]
TimeoutOption = Annotated[
    str | None,
    Option(
        "--timeout",
        metavar="DURATION",
        help="Give up on the load (default 10m) or on a batch target (default never).",
    ),
]
MetricOption = Annotated[
    list[str] | None,
    Option(
        "--metric",
        metavar="NAME=REGEX",
        help="Read a figure, such as operations or throughput, from the load's output. "
        "NAME=json:KEY reads it from JSON.",
    ),
]
JsonOption = Annotated[
    str | None,
    Option("--json", metavar="FILE", help="Write the result as JSON; '-' is standard output."),
]
PlatformOption = Annotated[
    str,
    Option(
        "--platform",
        metavar="NAME",
        help="skylake, coffee-lake, ice-lake, sapphire-rapids, sev-snp, or a platform file.",
    ),
]
RuntimeOption = Annotated[
    str | None,
    Option("--runtime", metavar="NAME", help="gramine, scone, sdk-port or vm."),
]
CallingOption = Annotated[
    str,
    Option(
        "--calling",
        metavar="MODE",
        help="How a call leaves the enclave: exit, exitless, switchless, mn or sse-software.",
    ),
]
CoresOption = Annotated[
    int | None,
    Option("--cores", metavar="N", min=1, help="Cores that the enclave's machine gives the job."),
]
SmtOption = Annotated[
    int | None,
    Option("--smt", metavar="N", min=1, help="Hardware threads on each core."),
]
EpcOption = Annotated[
    str | None,
    Option("--epc", metavar="SIZE", help="Usable enclave memory, such as 92M."),
]
MountOption = Annotated[
    list[str] | None,
    Option(
        "--mount",
        metavar="PATH=KIND",
        help="How the files under a path are protected, such as /data=encrypted.",
    ),
]
SsbdOption = Annotated[
    bool,
    Option("--ssbd", help="Measure the cost of disabling store bypass, in a second run."),
]
SetOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override one setting of the platform, runtime or calling mode.",
    ),
]
CpuSpeedOption = Annotated[
    float,
    Option(
        "--cpu-speed",
        metavar="X",
        help="How many times faster the enclave's machine is than the one that recorded.",
    ),
]


def job_from_arguments(
    arguments: Sequence[str] | None,
    load: str | None = None,
    port: int | None = None,
    prepare: str | None = None,
    timeout: str | None = None,
    metric: Sequence[str] | None = None,
) -> "Job":
    """The job that a command line describes. Options override a job file."""
    from enclavelab.jobs.reading import job_from_command_line

    return job_from_command_line(
        arguments or [],
        load=load,
        port=port,
        prepare=prepare,
        timeout=timeout,
        metrics=assignments("--metric", metric),
    )


def assignments(flag: str, texts: Sequence[str] | None) -> dict[str, str]:
    """The pairs given to a repeatable NAME=VALUE option."""
    pairs = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not (name and equals and value):
            raise BadInput(f"{flag} '{text}' needs a name and a value.", "Join them with '='.")
        pairs[name.strip()] = value
    return pairs
