"""What the user must know, and the commands that take a template to a running program."""

import os
from collections.abc import Iterator, Mapping, Sequence

from enclavelab.core.secrets import redact_command
from enclavelab.core.units import first_few
from enclavelab.results.configuration import Step
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.data.packing import SCRIPT
from enclavelab.runtimes.gramine.data.plan import DataPlan
from enclavelab.runtimes.gramine.writing import provisioning
from enclavelab.runtimes.gramine.writing.layout import Layout
from enclavelab.runtimes.gramine.writing.program import Program
from enclavelab.runtimes.gramine.writing.sharing import shared_writes
from enclavelab.runtimes.gramine.writing.template import ROOT
from enclavelab.runtimes.gramine.writing.usage import Use, normal

_MOST_NAMED = 20
_MANY_FORKS = 10
# Those that a shell or a login sets say nothing about the program.
_STEERING = ("LD_", "PYTHON", "JAVA_", "NODE_", "OMP_", "MALLOC_", "GOMAXPROCS", "GLIBC_TUNABLES")
_SIGNING_KEY = (
    'test -e "${XDG_CONFIG_HOME:-$HOME/.config}/gramine/enclave-key.pem" || '
    "gramine-sgx-gen-private-key"
)


def notes(
    request: Request,
    program: Program,
    uses: Mapping[str, Use],
    layout: Layout,
    variables: Sequence[str],
) -> Iterator[str]:
    """`variables` are those that the manifest sets."""
    profiles, root = request.profiles, request.root
    in_memory = (path for path, kind in layout.kinds.items() if kind == "tmpfs")
    if hidden := [p for p in in_memory if root.isfile(p) and not uses.get(p, Use()).created]:
        yield f"A tmpfs mount starts empty, so the program will not find {_some(hidden)}."
    if missing := [path for path in layout.trusted if not root.access(path, os.R_OK)]:
        yield f"You cannot read these files, so gramine-manifest will fail: {_some(missing)}."
    if sites := sorted({os.path.dirname(p) for p in layout.left_out if "-packages/" in p}):
        yield (
            f"From {_some(sites)}, Python can import only those packages that the recording "
            "imported, and those that they require. To add another, give --mount FOLDER=trusted."
        )
    yield from shared_writes(profiles, lambda path: layout.kinds.get(normal(path), "encrypted"))
    if any(profile.sizing.peak_processes > 1 for profile in profiles):
        if "tmpfs" in layout.kinds.values():
            yield (
                "Each process has its own tmpfs. If processes share a file there, add --mount "
                "PATH=allowed, which lets the host read and change it."
            )
        if called(request, "eventfd", "eventfd2") and "eventfd" not in request.insecure:
            yield "An eventfd fails if processes share it. If yours do, add --insecure eventfd."
    if (forks := max(len(profile.processes) for profile in profiles) - 1) > _MANY_FORKS:
        yield (
            f"It started {forks} processes, and each reads the whole manifest again. If a wrapper "
            "script did, such as a pyenv shim, record the program itself."
        )
    if program.libc is None and not program.supplied:
        yield "The program is linked statically, so each of its syscalls will trap, which is slow."
    if others := {os.path.basename(p.run.executable) for p in profiles} - {
        os.path.basename(profiles[0].run.executable)
    }:
        yield f"The manifest starts the first profile's program, not {_some(sorted(others))}."
    if "env" not in request.insecure and not root.is_image:
        names = {name for profile in profiles for name in profile.run.environment_names}
        steering = sorted(name for name in names - set(variables) if name.startswith(_STEERING))
        yield (
            "The program gets none of your environment's variables but the locale and time zone."
            + (f" So it lacks {_some(steering)}." if steering else "")
            + " To set one, use --env NAME=VALUE or --pass-env NAME."
        )


def _some(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMED)


def called(request: Request, *names: str) -> bool:
    """Whether any recording made one of these syscalls."""
    return any(use.name in names for each in request.profiles for use in each.whole.by_syscall)


def next_commands(
    request: Request, program: Program, plan: DataPlan | None, no_sgx: bool, is_fixed: bool
) -> list[list[str]]:
    """Each may be run again. `is_fixed` says that the template serves only one of the loaders."""
    name, manifest = request.name, f"{request.name}.manifest"
    commands = [["enclavelab", "encrypt", name]] if plan else []
    if plan and plan.has_key and not no_sgx:
        commands.append(provisioning.certificate_command(name, request.env))
    flags = [f"-Ddirect={int(no_sgx)}"] if plan and not is_fixed else []
    if request.root.is_image:
        commands.append(["enclavelab", "extract", name])
        flags.append(f"-D{ROOT}={name}.root")
    commands.append(["gramine-manifest", *flags, f"{manifest}.template", manifest])
    if not no_sgx:
        commands.append(["sh", "-c", _SIGNING_KEY])
        commands.append(["gramine-sgx-sign", "--manifest", manifest, "--output", f"{manifest}.sgx"])
        commands.append(["enclavelab", "pack", name])
    arguments = redact_command(program.argv)[1:] if "argv" in request.insecure else []
    return [*commands, ["gramine-direct" if no_sgx else "gramine-sgx", name, *arguments]]


def on_host(request: Request, start: Sequence[str]) -> list[list[str]]:
    """From the folder that NAME.host was sent to."""
    home = os.path.realpath(request.directory or ".")
    return [["python3", f"{request.name}.host/{SCRIPT}"], ["cd", home], [*start]]


def host_step(request: Request, start: Sequence[str]) -> Step:
    when = f"Then copy only {request.name}.host to the machine with SGX, and run these there"
    return Step(when=when, commands=on_host(request, start))


def key_steps(request: Request) -> Iterator[Step]:
    server = provisioning.key_server(request.env)
    yield provisioning.server_step(request.name, server)
    if server.is_local:
        yield provisioning.tunnel_step(server)


def other_steps(name: str, plan: DataPlan | None, no_sgx: bool) -> Iterator[Step]:
    if plan and (plan.has_key or no_sgx):
        yield Step(
            when="Later, to get the data back as plain files in a new folder",
            commands=[["enclavelab", "decrypt", name]],
        )
