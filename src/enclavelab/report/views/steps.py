"""The commands that follow `configure`, each with the machine and the programs that it needs."""

import shutil
from collections.abc import Iterator, Sequence

from enclavelab.core.sgx import this_sgx
from enclavelab.core.units import first_few
from enclavelab.report.notes import Note
from enclavelab.report.text import shell_line
from enclavelab.results.configuration import Configuration
from enclavelab.runtimes.registry import runtime_named

Commands = Sequence[Sequence[str]]
# The shell's own, this program, and what no runtime brings with it.
_NOT_A_RUNTIMES = ("cd", ".", "sh", "enclavelab", "openssl")


def steps(configuration: Configuration, here: bool) -> Iterator[Note]:
    """With `here` they are for this machine as it is now. A page may be read on any."""
    if commands := configuration.next_commands:
        install = []
        if here and (missing := _missing(commands)):
            runtime = runtime_named(configuration.runtime).place
            text = f"First install {runtime}: {missing[0]} is not on your PATH, and"
            install = [Note("", f"{text} 'enclavelab doctor' says how to get it. Then:")]
        elsewhere = configuration.starts_enclave and not (here and this_sgx().usable)
        first = [["cd", configuration.directory], *commands[: -1 if elsewhere else None]]
        yield Note("Next", more=[*install, *_lines(first)])
        if configuration.trial_command:
            yield _step("Then, to try it without SGX", [configuration.trial_command])
        if host := configuration.host_step:
            yield _step(host.when, host.commands)
        elif elsewhere:
            yield _step("On a machine with SGX" + " (not this one)" * here, commands[-1:])
    for step in configuration.other_steps:
        lacked = first_few(_missing(step.commands)) if here else ""
        yield _step(step.when + f" (install {lacked} first)" * bool(lacked), step.commands)


def _missing(commands: Commands) -> list[str]:
    names = dict.fromkeys(command[0] for command in commands if "/" not in command[0])
    return [name for name in names if name not in _NOT_A_RUNTIMES and not shutil.which(name)]


def _step(when: str, commands: Commands) -> Note:
    return Note("", f"{when}:", more=_lines(commands))


def _lines(commands: Commands) -> list[Note]:
    return [Note("", code=[f"  {shell_line(command)}" for command in commands])]
