"""The entry point, its arguments and environment, and the encrypted script that hides secrets."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from enclavelab.core.errors import BadInput
from enclavelab.core.secrets import (
    marked,
    redact_prose,
    secret_positions,
    secrets_among,
    secrets_in,
)
from enclavelab.jobs.root import Root
from enclavelab.profiles import Profile
from enclavelab.runtimes.configuring.public import recorded_variables
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.elf import SYSTEM_LIBRARIES, dependencies, linking
from enclavelab.runtimes.gramine.writing import images
from enclavelab.runtimes.gramine.writing.libc import LOADER, choose
from enclavelab.runtimes.gramine.writing.on_demand import search_variables
from enclavelab.runtimes.gramine.writing.template import KeyEntry, key_part, refuse_garbled_command
from enclavelab.runtimes.gramine.writing.usage import Use, is_library, normal

RUNTIME_MOUNTS = ("/gramine/lib", "/gramine/second-lib")
"""An image may run programs of two C libraries."""
# Linux's limits.
_MOST_INTERPRETERS = 4
_FIRST_LINE_BYTES = 256
START_SCRIPT = "/gramine/start"
_SHELL = "/bin/bash"  # sh cannot choose argv[0], by which redis and busybox know what to be.


@dataclass(frozen=True)
class Program:
    entrypoint: str
    argv: list[str]
    files: list[str]
    """The scripts, interpreters and loader that start it."""
    libc: str | None
    """'glibc' or 'musl'; None if it is linked statically."""
    is_script: bool
    supplied: tuple[str, ...]
    """Which of Gramine's C libraries to mount."""


def program_of(profiles: Sequence[Profile]) -> Program:
    """A script is replaced by its interpreter, with the arguments that Linux gives that."""
    run, root = profiles[0].run, profiles[0].root
    refuse_garbled_command(run)
    path, argv = run.executable, list(run.command)
    files: list[str] = []
    while (interpreter := _interpreter(path, root)) and len(files) < _MOST_INTERPRETERS:
        files.append(normal(path))
        argv = [*interpreter, path, *argv[1:]]
        path = os.path.join(run.cwd, interpreter[0])
    is_script = bool(files)
    # $ORIGIN and /proc/self/exe start from the real file, and Gramine resolves no link.
    entrypoint = root.realpath(path)
    files += [normal(path), entrypoint]
    libc: str | None = "glibc"
    if links := linking(entrypoint, root):
        libc = links.loader and ("musl" if "musl" in links.loader else "glibc")
        files += [normal(links.loader)] if links.loader else []
    supplied = choose(profiles).names if root.is_image else (libc,) if libc else ()
    return Program(entrypoint, argv, files, libc, is_script, supplied)


def library_path(uses: Mapping[str, Use], root: Root) -> list[str]:
    """Gramine's loader does not read the host's cache, so every folder must be named."""
    loaded = (
        os.path.dirname(path)
        for path, use in uses.items()
        if use.executed and is_library(path) and os.path.basename(path).startswith("lib")
    )
    # Python's wheels find their own libraries, and two may hold different ones of one name.
    folders = [f for f in dict.fromkeys(loaded) if not re.search(r"[:;]|-packages(/|$)", f)]
    if not set(folders) & set(SYSTEM_LIBRARIES):
        folders += [f for f in SYSTEM_LIBRARIES if root.isfile(f"{f}/libc.so.6")][:1]
    if root.is_image:  # Gramine seeks the loader here too, should the image's own be needed.
        folders += (os.path.dirname(path) for path in uses if LOADER.search(path))
    return list(dict.fromkeys(folders))


def start_entries(request: Request, program: Program) -> list[KeyEntry]:
    what = "The script's interpreter" if program.is_script else "The recorded program"
    arguments = KeyEntry("loader.argv", program.argv, "The host cannot change these arguments.")
    if START_SCRIPT in program.argv:
        what = "The shell that starts the program"
        reason = "The shell runs an encrypted script, which holds the program's own arguments."
        reason += " It sets the variables named here." * (program.argv[-1] != START_SCRIPT)
        arguments = KeyEntry("loader.argv", program.argv, reason)
    if "argv" in request.insecure:
        reason = "The host chooses the arguments, as you asked."
        arguments = KeyEntry("loader.insecure__use_cmdline_argv", True, reason, insecure=True)
    called = os.path.basename(program.argv[0])
    if called != os.path.basename(program.entrypoint) and "argv" not in request.insecure:
        what += (
            f". {called} is a link to this file, and Gramine needs the file itself. The program "
            f"is still told that its name is {called}, so it behaves the same"
        )
    entries = [
        KeyEntry("libos.entrypoint", program.entrypoint, f"{what}."),
        arguments,
        KeyEntry("fs.start_dir", normal(request.profiles[0].run.cwd), "The working directory."),
        KeyEntry("loader.log_level", "error", "More logging is slow, and can leak data."),
    ]
    (user, group), whose = (os.getuid(), os.getgid()), "Your"
    if image := request.profiles[0].run.image:
        (user, group), whose = images.user_of(image), "The image's"
    if user or (group and image):
        entries += [
            KeyEntry("loader.uid", user, f"{whose} user. Without it, the program would be root."),
            KeyEntry("loader.gid", group, f"{whose} group."),
        ]
    return entries


def environment_entries(
    request: Request,
    start: "Start",
    uses: Mapping[str, Use],
    fixed: Mapping[str, tuple[str, str]],
) -> list[KeyEntry]:
    """`fixed` holds values of ours, with their reasons."""
    given, root, supplied = start.public_variables, request.root, start.program.supplied
    for name in request.pass_env:
        if name.startswith("LD_") or name == "GLIBC_TUNABLES":
            raise BadInput(
                f"With {name}, the host would choose how the enclave's code is loaded.",
                f"Give it a fixed value with --env {name}=VALUE.",
            )
    recorded = images.variables_of(request) | recorded_variables(request.profiles[0].run)
    chosen = {name: value for name, (value, _) in recorded.items()} | dict(given)
    own = filter(None, chosen.get("LD_LIBRARY_PATH", "").split(":"))
    folders = [*RUNTIME_MOUNTS[: len(supplied) or 1], *own, *library_path(uses, root)]
    secret = [] if "env" in request.insecure else images.secret_variables(request)
    values: dict[str, tuple[object, str]] = {
        "PATH": (
            _program_path(uses, root),
            "The folders of the programs that ran, then the system's.",
        ),
        **recorded,
        **fixed,
        **{name: (value, "As you gave it.") for name, value in given.items()},
        **search_variables(uses, chosen, root),
        **dict.fromkeys(
            secret, ({"passthrough": True}, "It may be a secret, so the host sets it.")
        ),
        **dict.fromkeys(
            request.pass_env, ({"passthrough": True}, "As you asked, the host sets it.")
        ),
        "LD_LIBRARY_PATH": (
            ":".join(dict.fromkeys(folders)),
            "Gramine's own C library must come first, since syscalls are much slower through any "
            "other. The rest are the folders of the libraries that the program loaded.",
        ),
    }
    # A value in the manifest would win over the host's, which has not those of an image.
    if "env" in request.insecure and not root.is_image:
        values = {name: pair for name, pair in values.items() if pair != recorded.get(name)}
    entries = [KeyEntry(f"loader.env.{key_part(name)}", *pair) for name, pair in values.items()]
    if "env" in request.insecure:
        if request.pass_env:
            raise BadInput("--insecure env passes every variable.", "Leave out --pass-env.")
        reason = "As you asked, the host sets every other variable, even LD_PRELOAD."
        entries.append(KeyEntry("loader.insecure__use_host_env", True, reason, insecure=True))
    return entries


def _program_path(uses: Mapping[str, Use], root: Root) -> str:
    ran = (
        os.path.dirname(path)
        for path, use in uses.items()
        if not is_library(path)
        and (
            use.executed or (use.opened and root.access(path, os.X_OK) and _interpreter(path, root))
        )
    )
    return ":".join(
        folder for folder in dict.fromkeys([*ran, "/usr/bin", "/bin"]) if ":" not in folder
    )


def _interpreter(path: str, root: Root) -> list[str]:
    """What follows #!: a program, and at most one argument."""
    if not (root.isfile(path) and root.access(path, os.R_OK)):
        return []
    with root.open(path) as file:
        line = file.readline(_FIRST_LINE_BYTES)
    return [os.fsdecode(word) for word in line[2:].strip().split(None, 1) if line[:2] == b"#!"]


@dataclass(frozen=True)
class Start:
    program: Program
    """The one that the manifest starts."""
    public_variables: Mapping[str, str]
    hidden: tuple[str, ...] = ()
    """What the script keeps out of the manifest, by name."""
    script: bytes = b""

    def with_files(self, uses: Mapping[str, Use]) -> dict[str, Use]:
        """With the shell's, whose libraries must be on the library path too."""
        files = self.program.files if self.script else ()
        return {**uses, **{path: Use(executed=True) for path in files if path not in uses}}


def start_of(request: Request, program: Program) -> Start:
    """Through the script, if an argument or a variable holds a secret.

    Gramine reads loader.argv_src_file and loader.env_src_file before it has any key, so neither
    can be encrypted.
    """
    command, given = request.profiles[0].run.command, request.env
    known = secrets_in(command) | secrets_among(given)
    names = [
        name
        for name, value in given.items()
        if secrets_among({name: value}) or redact_prose(value, known) != value
    ]
    names += request.private_env
    places = [] if "argv" in request.insecure else secret_positions(marked(command, known))
    if not (names or places):
        return Start(program, given)
    hidden = (*(f"argument {place}" for place in places), *names)
    return replace(scripted(request, program, names), hidden=hidden)


def scripted(request: Request, program: Program, names: list[str]) -> Start:
    """`names` are the variables that the script sets."""
    why = (
        "A program with secrets or a target.env, or a static one that needs your key, starts from "
        f"a {'shell' if request.root.is_image else 'bash'} script"
    )
    if "argv" in request.insecure:
        raise BadInput(f"{why}, which --insecure argv would let the host replace.", "Leave it out.")
    root = request.root
    is_bash = not root.is_image or root.isfile(_SHELL)
    shell = root.realpath(_SHELL if is_bash else "/bin/sh")
    links = linking(shell, root)
    if root.is_image and not links:
        raise BadInput(
            f"{why}, and the image has no shell.",
            "Build it on a base that has one. Or give a variable that is no secret with --env, "
            "and try the rest without SGX, with --on gramine-direct.",
        )
    if not (links and (links.loader or root.is_image)):
        raise BadInput(f"{why}, and there is no dynamically linked {_SHELL}.", "Install bash.")
    libc = ("musl" if "musl" in links.loader else "glibc") if links.loader else program.libc
    if program.libc not in (None, libc) and not root.is_image:
        raise BadInput(
            f"{why}, but {_SHELL} uses {libc} and the program {program.libc}.",
            "Have the program read its secret from a file, and give that to --secret.",
        )
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise BadInput(f"{why}, which cannot set {name!r}.", "Use letters, digits and '_'.")
    given = {**request.env, **request.private_env}
    libraries = sorted(dependencies([shell], [*SYSTEM_LIBRARIES, "/lib", "/usr/lib"], root))
    files = [*program.files, shell, *filter(None, [links.loader]), *libraries]
    supplied = choose(request.profiles, files).names if root.is_image else (str(libc),)
    # With -p it reads no start-up file, and takes no function from the environment.
    argv = ["bash", "-p", START_SCRIPT] if is_bash else ["sh", START_SCRIPT]
    argv += names  # The script ignores them. They tell a reader, and `check`, what it sets.
    starter = Program(shell, argv, files, libc if links.loader else None, True, supplied)
    public = {name: value for name, value in given.items() if name not in names}
    script = script_text(program, {name: given[name] for name in names}, is_bash)
    return Start(starter, public, script=os.fsencode(script))


def script_text(program: Program, variables: Mapping[str, str], is_bash: bool) -> str:
    # Another shell finds the program as the image's entry point did, so that it keeps its name.
    named = ["-a", program.argv[0], program.entrypoint] if is_bash else program.argv[:1]
    lines = [
        # bash has its own unsetenv, so Gramine's library cannot take this one out itself.
        "unset SECRET_PROVISION_CONSTRUCTOR",
        *(f"export {name}={shlex.quote(text)}" for name, text in variables.items()),
        shlex.join(["exec", *named, *program.argv[1:]]),
    ]
    return "\n".join(lines) + "\n"


def scripted_variables(argv: Sequence[object], variables: Mapping[str, str]) -> dict[str, str]:
    """Those of `variables` that the script sets, in a manifest with this loader.argv."""
    names = argv[argv.index(START_SCRIPT) + 1 :] if START_SCRIPT in argv else ()
    return {name: text for name, text in variables.items() if name in names}
