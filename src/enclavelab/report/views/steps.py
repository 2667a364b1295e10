"""The commands that follow `configure`, each with the machine and the programs that it needs."""

import shutil
from collections.abc import Iterator, Sequence

from enclavelab.core.sgx import this_sgx
from enclavelab.core.units import first_few
from enclavelab.report.notes import Note
from enclavelab.report.text import shell_line
from enclavelab.results.configuration import Configuration, Step
from enclavelab.runtimes.registry import runtime_named

Commands = Sequence[Sequence[str]]
# The shell's own, this program, and what no runtime brings with it.
_NOT_A_RUNTIMES = ("cd", ".", "sh", "enclavelab", "openssl")


def steps(configuration: Configuration, here: bool) -> Iterator[Note]:
    """With `here` they are for this machine as it is now. A page may be read on any."""
    if contained := configuration.container_steps:
        yield Note("Next", more=[Note("", "Follow the steps of either A or B.")])
        yield from _plain(configuration, here, Note("", "A. Either run it without a container."))
        first, *rest = contained
        commands = [["cd", configuration.directory], *first.commands]
        yield _step(f"B. Or run it in a container. {_when(first, here)}", commands)
        yield from (_step(step.when, step.commands) for step in rest)
    elif configuration.next_commands:
        yield from _plain(configuration, here, Note("Next"))
    yield from (_step(_when(step, here), step.commands) for step in configuration.other_steps)


def _plain(configuration: Configuration, here: bool, heading: Note) -> Iterator[Note]:
    commands, install = configuration.next_commands, []
    if here and (missing := _missing(commands)):
        runtime = runtime_named(configuration.runtime).place
        text = f"First install {runtime}: {missing[0]} is not on your PATH, and"
        install = [Note("", f"{text} 'enclavelab doctor' says how to get it. Then:")]
    elsewhere = configuration.starts_enclave and not (here and this_sgx().usable)
    waits = elsewhere or bool(configuration.key_steps)
    first = [["cd", configuration.directory], *commands[: -1 if waits else None]]
    yield heading._replace(more=[*install, *_lines(first)])
    if configuration.trial_command:
        yield _step("To try it here without SGX", [configuration.trial_command])
    yield from (_step(step.when, step.commands) for step in configuration.key_steps)
    if host := configuration.host_step:
        yield _step(host.when, host.commands)
    elif elsewhere:
        yield _step("On a machine with SGX" + " (not this one)" * here, commands[-1:])
    if waits and not elsewhere:
        yield _step("Or, to run it on this machine, skip the tunnel and the copy", commands[-1:])


def _when(step: Step, here: bool) -> str:
    lacked = first_few(_missing(step.commands)) if here else ""
    return step.when + f" (install {lacked} first)" * bool(lacked)


def _missing(commands: Commands) -> list[str]:
    names = dict.fromkeys(command[0] for command in commands if "/" not in command[0])
    return [name for name in names if name not in _NOT_A_RUNTIMES and not shutil.which(name)]


def _step(when: str, commands: Commands) -> Note:
    return Note("", f"{when}:", more=_lines(commands))


def _lines(commands: Commands) -> list[Note]:
    return [Note("", code=[f"  {shell_line(command)}" for command in commands])]
