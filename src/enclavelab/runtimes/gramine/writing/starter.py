"""Starting a program from an encrypted script, so that its secrets stay out of the manifest.

Gramine reads loader.argv_src_file and loader.env_src_file before it has any key, so neither can
be encrypted.
"""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

from enclavelab.core.errors import BadInput
from enclavelab.core.secrets import (
    marked,
    redact_prose,
    secret_positions,
    secrets_among,
    secrets_in,
)
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.elf import SYSTEM_LIBRARIES, dependencies, linking
from enclavelab.runtimes.gramine.writing.program import START_SCRIPT, Program
from enclavelab.runtimes.gramine.writing.usage import Use

_SHELL = "/bin/bash"  # sh cannot choose argv[0], by which redis and busybox know what to be.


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


def start_of(request: Request, program: Program, given: Mapping[str, str]) -> Start:
    """Through the script, if an argument or a variable holds a secret."""
    command = request.profiles[0].run.command
    known = secrets_in(command) | secrets_among(given)
    names = [
        name
        for name, value in given.items()
        if secrets_among({name: value}) or redact_prose(value, known) != value
    ]
    names, given = [*names, *request.private_env], {**given, **request.private_env}
    places = [] if "argv" in request.insecure else secret_positions(marked(command, known))
    if not (names or places):
        return Start(program, given)
    hidden = (*(f"argument {place}" for place in places), *names)
    return replace(scripted(request, program, given, names), hidden=hidden)


def scripted(
    request: Request, program: Program, given: Mapping[str, str], names: list[str]
) -> Start:
    """`names` are the variables that the script sets."""
    why = (
        "A program with secrets or a target.env, or a static one that needs your key, starts from "
        "a bash script"
    )
    if "argv" in request.insecure:
        raise BadInput(f"{why}, which --insecure argv would let the host replace.", "Leave it out.")
    shell = os.path.realpath(_SHELL)
    if not (links := linking(shell)) or not links.loader:
        raise BadInput(f"{why}, and there is no dynamically linked {_SHELL}.", "Install bash.")
    libc = "musl" if "musl" in links.loader else "glibc"
    if program.libc not in (None, libc):
        raise BadInput(
            f"{why}, but {_SHELL} uses {libc} and the program {program.libc}.",
            "Have the program read its secret from a file, and give that to --secret.",
        )
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise BadInput(f"{why}, which cannot set {name!r}.", "Use letters, digits and '_'.")
    lines = [
        # bash has its own unsetenv, so Gramine's library cannot take this one out itself.
        "unset SECRET_PROVISION_CONSTRUCTOR",
        *(f"export {name}={shlex.quote(given[name])}" for name in names),
        shlex.join(["exec", "-a", program.argv[0], program.entrypoint, *program.argv[1:]]),
    ]
    libraries = sorted(dependencies([shell], [*SYSTEM_LIBRARIES, "/lib", "/usr/lib"]))
    files = [*program.files, shell, links.loader, *libraries]
    # With -p it reads no start-up file, and takes no function from the environment.
    starter = Program(shell, ["bash", "-p", START_SCRIPT], files, libc, is_script=True)
    public = {name: value for name, value in given.items() if name not in names}
    return Start(starter, public, script=os.fsencode("\n".join(lines) + "\n"))
