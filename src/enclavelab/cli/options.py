"""Options that mean the same on every command that takes them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from enclavelab.core.errors import BadInput

if TYPE_CHECKING:
    from enclavelab.jobs import Job

JobArguments = Annotated[
    list[str] | None,
    Argument(metavar="JOB", help="'-- COMMAND [ARG...]', or the path of a job file."),
]
ProfileOption = Annotated[
    str | None,
    Option("--profile", metavar="FILE", help="Use this profile instead of running a job."),
]
KeepProfileOption = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Keep the job's profile, to use again."),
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
HtmlOption = Annotated[
    str | None,
    Option("--html", metavar="FILE", help="Write the result as a page that works offline."),
]
_PLATFORM = Option(
    "--platform",
    metavar="NAME",
    help="skylake, coffee-lake, ice-lake, sapphire-rapids, sev-snp, or a platform file.",
    show_default="sapphire-rapids",
)
PlatformOption = Annotated[str, _PLATFORM]
OptionalPlatformOption = Annotated[str | None, _PLATFORM]
RuntimeOption = Annotated[
    str | None,
    Option("--runtime", metavar="NAME", help="gramine, scone, sdk-port or vm."),
]
_CALLING = Option(
    "--calling",
    metavar="MODE",
    help="How a call leaves the enclave: exit, exitless, switchless, mn or sse-software.",
)
CallingOption = Annotated[str, _CALLING]
OptionalCallingOption = Annotated[str | None, _CALLING]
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
ManifestOption = Annotated[
    str | None,
    Option("--manifest", metavar="FILE", help="Your own Gramine manifest, template or rendered."),
]
DefineOption = Annotated[
    list[str] | None,
    Option("--define", "-D", metavar="NAME=VALUE", help="A variable of the manifest's template."),
]
KeyOption = Annotated[
    list[str] | None,
    Option("--key", metavar="NAME=VALUE", help="Set one key of a real runtime's configuration."),
]
SsbdOption = Annotated[
    bool,
    Option("--ssbd", help="Measure the cost of disabling store bypass, in a second run."),
]
EmulatedSsbdOption = Annotated[
    bool,
    Option("--ssbd", help="Really disable store bypass on the emulator."),
]
EcallOption = Annotated[
    list[str] | None,
    Option(
        "--ecall",
        metavar="SYMBOL",
        help="A function of a shared library that a port would put in the enclave. Repeatable.",
    ),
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
OnOption = Annotated[
    list[str] | None,
    Option(
        "--on",
        metavar="BACKEND",
        help="What runs the job; repeat it to compare with the first. Default: native, emulator.",
    ),
]
RunsOption = Annotated[
    int | None,
    Option("--runs", metavar="N", min=1, help="Measured runs on each backend (default 5)."),
]
WarmupOption = Annotated[
    int | None,
    Option("--warmup", metavar="N", min=0, help="Uncounted runs before those (default 1)."),
]
SweepOption = Annotated[
    list[str] | None,
    Option(
        "--sweep",
        metavar="NAME=1,2,4",
        help="Vary a parameter of the job, a setting, or platform, runtime, calling, cores or epc.",
    ),
]
PinOption = Annotated[
    list[str] | None,
    Option("--pin", metavar="WHO=CPUS", help="Processors to run on: target=0-3, or load=4,5."),
]
SeedOption = Annotated[
    int,
    Option("--seed", metavar="N", min=0, help="For the order of the runs, and the bootstrap."),
]
ClusterOption = Annotated[
    str | None,
    Option("--cluster", metavar="ADDRESS", help="Run on the nodes of the scheduler at HOST:PORT."),
]
TlsOption = Annotated[
    Path | None,
    Option(
        "--tls",
        metavar="FOLDER",
        help="The cluster's certificates, from 'enclavelab certificates'. "
        "Loopback has its own by default.",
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


def listed(texts: Sequence[str] | None) -> list[str]:
    """The values of a repeatable option, each of which may be a list with commas."""
    return [item.strip() for text in texts or () for item in text.split(",")]


def swept(texts: Sequence[str] | None) -> dict[str, list[str]]:
    """The values of each --sweep."""
    from enclavelab.core.secrets import redact_command

    lists = assignments("--sweep", texts)
    if len(lists) < len(texts or ()):
        raise BadInput("--sweep names the same thing twice.", "Give its values in one list.")
    values = {name: listed([text]) for name, text in lists.items()}
    for name, each in values.items():
        if len({redact_command([f"{name}={value}"])[0] for value in each}) < len(set(each)):
            raise BadInput(
                f"The values of --sweep {name} differ only in a secret, which no result shows.",
                "Sweep something else. If they are no secrets, give the parameter another name.",
            )
    return values


def pinned(texts: Sequence[str] | None) -> tuple[list[int] | None, list[int] | None]:
    """The processors of the target and of the load. A bare list is the target's."""
    from enclavelab.runtimes.processors import parse_processors

    named = [text if "=" in text else f"target={text}" for text in texts or ()]
    lists = {who: parse_processors(text) for who, text in assignments("--pin", named).items()}
    if len(lists) < len(named) or lists.keys() - {"target", "load"}:
        raise BadInput(
            "--pin takes one list for the target and one for the load.",
            "Write it like --pin target=0-3 --pin load=4,5.",
        )
    return lists.get("target"), lists.get("load")


def assignments(flag: str, texts: Sequence[str] | None) -> dict[str, str]:
    """The pairs given to a repeatable NAME=VALUE option."""
    pairs = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not (name and equals and value):
            raise BadInput(f"{flag} '{text}' needs a name and a value.", "Join them with '='.")
        pairs[name.strip()] = value
    return pairs
