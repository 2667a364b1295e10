"""Options that mean the same on every command that takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

from enclavelab.cli.declaring import argument, option, without
from enclavelab.core.errors import BadInput

if TYPE_CHECKING:
    from enclavelab.jobs import Job, Launch
    from enclavelab.platforms import SettingOptions

SSBD = option(
    "--ssbd",
    "Measure the cost of disabling store bypass, in place of the platform's allowance for it. The "
    "job runs twice, so it must be safe to repeat, and should read its input from a file.",
)
VERBOSE = option("--verbose", "Show everything, and not only the answer and the next step.")
ECALL = option(
    "--ecall SYMBOL",
    "A function of a shared library that a port would put in the enclave, as 'nm -D' names it, "
    "without a version. Give up to 64. Calls that are inlined or bound inside the library are not "
    "seen, and times below about 100 ns mean little.",
)
MANIFEST = option("--manifest FILE", "Your own Gramine manifest, template or rendered.")
DEFINE = option("--define -D NAME=VALUE", "A variable of the manifest's template.")
ON = option(
    "--on BACKEND",
    "What runs the job; repeat it to compare with the first. Default: native, emulator.",
)
RUNS = option("--runs N", "Measured runs on each backend (default 5).", min=1)
WARMUP = option("--warmup N", "Uncounted runs before those (default 1).", min=0)
SEED = option("--seed N", "For the order of the runs, and the bootstrap.", default=0, min=0)
CLUSTER = option(
    "--cluster ADDRESS", "Run on the nodes of the scheduler at HOST:PORT.", heading="Clusters"
)
TLS = option(
    "--tls FOLDER",
    "The cluster's certificates, from 'enclavelab certificates'. Loopback has its own by default.",
    heading="Clusters",
)


@dataclass(frozen=True)
class JobFlags:
    HEADING = "The job"

    job: list[str] | None = argument("JOB", "'-- COMMAND [ARG...]', or the path of a job file.")
    image: str | None = option(
        "--image REFERENCE",
        "Run the job in this container image: an archive, oci:DIR:TAG or docker://NAME. "
        "'-- COMMAND' replaces its command.",
    )
    entrypoint: str | None = option(
        "--entrypoint PROGRAM",
        "Start this in place of the image's entry point and command, such as to skip a script.",
    )
    volume: list[str] | None = option(
        "--volume SOURCE:TARGET[:ro]",
        "Bring a file or folder into the image, read-only with :ro. Repeatable.",
    )
    load: str | None = option("--load 'COMMAND'", "The load generator to run against a server.")
    port: int | None = option("--port N", "The TCP port that the server listens on.")
    prepare: str | None = option(
        "--prepare 'COMMAND'", "Runs before the load, and is not measured."
    )
    timeout: str | None = option(
        "--timeout DURATION",
        "Give up on the load (default 10m) or on a batch target (default never).",
    )
    metric: list[str] | None = option(
        "--metric NAME=REGEX",
        "Read a figure, such as operations or throughput, from the load's output. "
        "NAME=json:KEY reads it from JSON.",
    )

    def read(self) -> "Job":
        """The job that they describe. Options override a job file."""
        from enclavelab.jobs.reading import job_from_command_line

        return job_from_command_line(
            self.job or [],
            load=self.load,
            port=self.port,
            prepare=self.prepare,
            timeout=self.timeout,
            metrics=assignments("--metric", self.metric),
            image=self.image,
            entrypoint=self.entrypoint,
            volumes=self.volume or (),
        )

    def typed(self) -> list[tuple[str, str]]:
        """Its options that were given, without the job itself."""
        return given_flags(**{each.name: vars(self)[each.name] for each in fields(JobFlags)[1:]})


@dataclass(frozen=True)
class SettingFlags:
    HEADING = "The machine and runtime"

    platform: str | None = option(
        "--platform NAME",
        "The machine that the job is to run on: skylake, coffee-lake, ice-lake, sapphire-rapids, "
        "tdx, sev-snp, or a platform file.",
        show_default="sapphire-rapids",
    )
    host: str | None = option(
        "--host NAME",
        "What that machine is: bare-metal, vm-with-tsc, azure, hyper-v or qemu. "
        "It decides whether reading the clock leaves the enclave.",
    )
    runtime: str | None = option(
        "--runtime NAME",
        "What the program runs under: gramine, occlum, scone, sdk-port or vm. "
        "Default: gramine, or vm on a platform without SGX.",
    )
    calling: str | None = option(
        "--calling MODE",
        "How a call leaves the enclave: exit, exitless, switchless, mn, sse-software or rpc.",
        show_default="exit",
    )
    cores: int | None = option(
        "--cores N",
        "The cores that the job gets, each with one hardware thread unless --smt says more. A "
        "command that measures confines the job to N of this machine's processors.",
        min=1,
    )
    smt: int | None = option("--smt N", "The hardware threads on each core.", min=1)
    epc: str | None = option(
        "--epc SIZE",
        "The memory that enclaves can use without paging, such as 92M. Sizes are binary.",
    )
    mount: list[str] | None = option(
        "--mount PATH=KIND",
        "How the files under a path are protected: allowed, trusted, encrypted or tmpfs. By "
        "default, written files and most data beside them are encrypted, and the rest are trusted. "
        "Repeatable.",
    )
    set_: list[str] | None = option(
        "--set NAME=VALUE",
        "Override one setting of the platform, runtime or calling mode, such as edmm=true. "
        "Repeatable. docs/reference/settings.md lists them.",
    )
    cpu_speed: float = option(
        "--cpu-speed X",
        "How many times faster the enclave's machine is than the one that recorded.",
        default=1.0,
    )
    load_inside: bool = option(
        "--load-inside", "In a confidential VM, the load and other peers run in the same guest."
    )

    def chosen(self) -> "SettingOptions":
        from enclavelab.platforms import SettingOptions

        given: dict[str, Any] = dict(vars(self))
        given |= {"mounts": given.pop("mount") or (), "overrides": given.pop("set_") or ()}
        given["cpu_speed"] = None if self.cpu_speed == 1 else self.cpu_speed
        given["load_inside"] = self.load_inside or None
        return SettingOptions(**given)


RunSettingFlags = Annotated[SettingFlags, without("smt", "cpu_speed")]
"""For a command that really runs the job, on this machine's processors."""


@dataclass(frozen=True)
class BackendFlags:
    HEADING = "Running it"

    pin: list[str] | None = option(
        "--pin WHO=CPUS", "Processors to run on: target=0-3, or load=4,5."
    )
    ssbd: bool = option("--ssbd", "Really disable store bypass on the emulator.")
    manifest: str | None = MANIFEST
    define: list[str] | None = DEFINE
    key: list[str] | None = option(
        "--key NAME=VALUE", "Set one key of a real runtime's configuration."
    )

    def launch(self, show_output: bool = False) -> "Launch":
        """On the processors of --pin, where a bare list is the target's."""
        from enclavelab.core.units import parse_processors
        from enclavelab.jobs import Launch

        named = [text if "=" in text else f"target={text}" for text in self.pin or ()]
        lists = {who: parse_processors(text) for who, text in assignments("--pin", named).items()}
        if len(lists) < len(named) or lists.keys() - {"target", "load"}:
            raise BadInput(
                "--pin takes one list for the target and one for the load.",
                "Write it like --pin target=0-3 --pin load=4,5.",
            )
        return Launch(
            target_cpus=lists.get("target"),
            load_cpus=lists.get("load"),
            output="stderr" if show_output else "capture",
        )

    def keywords(self, show_output: bool = False) -> dict[str, Any]:
        """As `open_backend`, `measure` and `tune` take them."""
        return {
            "launch": self.launch(show_output),
            "ssbd": self.ssbd,
            "manifest": self.manifest,
            "configuration": assignments("--key", self.key),
            "defines": assignments("-D", self.define),
        }


def given_keywords(group: object) -> dict[str, Any]:
    """The fields that were given, so that the others keep the defaults of the function."""
    return {name: v for name, v in vars(group).items() if v is not None and v is not False}


def given_flags(**values: object) -> list[tuple[str, str]]:
    """The options that were given, as they would be typed again."""
    return [
        (f"--{name.rstrip('_').replace('_', '-')}", str(value))
        for name, given in values.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None
    ]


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


def assignments(flag: str, texts: Sequence[str] | None) -> dict[str, str]:
    """The pairs given to a repeatable NAME=VALUE option."""
    pairs = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not (name and equals and (value or flag == "-D")):
            raise BadInput(f"{flag} '{text}' needs a name and a value.", "Join them with '='.")
        pairs[name.strip()] = value
    return pairs
