"""Whether a manifest starts the job's program, with the job's arguments.

The first argument, which is the program's name, is not compared. Nor are the values of secrets, or
what a fix for a known program adds. No finding quotes the manifest's side, which may hold secrets.
"""

import filecmp
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from posixpath import basename, join, normpath

from enclavelab.core.errors import BadInput
from enclavelab.core.secret_rules import MASK
from enclavelab.core.secrets import redact_command
from enclavelab.profiles import Profile
from enclavelab.results.finding import Finding, Severity
from enclavelab.runtimes.elf import linking
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine import RUNTIME, known
from enclavelab.runtimes.gramine.checking.start import ENTRYPOINT, host_file
from enclavelab.runtimes.gramine.manifest.files import FileRules
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.writing.program import START_SCRIPT, program_of
from enclavelab.runtimes.known import all_known
from enclavelab.runtimes.reading.configuration import shown
from enclavelab.runtimes.subject import Subject

_ARGV = "loader.argv"
_STARTERS = ("sh", "bash", "dash", "busybox", "env")
_FIX = (
    "Run configure again with --force, or correct the manifest. If you mean them to differ, review "
    "it with a job that has the manifest's command."
)


class _CannotTell(Exception):
    """Its text says why."""


def check(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    """Of several recordings, any one may have the manifest's command."""
    found, doubts = [], []
    for profile in subject.profiles:
        rules = FileRules(manifest, profile.run.cwd, profile.root)
        try:
            if not (difference := _Comparison(manifest, profile, rules).difference()):
                return
            found.append(difference)
        except _CannotTell as why:
            doubts.append(f"Whether it starts the job's command, since {why}.")
    if doubts:
        subject.unchecked.append(doubts[0])
    else:
        id, key, message = found[0]
        # A deployment may well have its own address or options, and still run.
        severity: Severity = "warning" if id == ReviewId.ARGUMENTS else "error"
        yield subject.remark(id, severity, key, message, _FIX)


@dataclass
class _Comparison:
    manifest: Manifest
    profile: Profile
    rules: FileRules

    def difference(self) -> tuple[ReviewId, str, str] | None:
        """A finding's id, key and message."""
        run, argv = self.profile.run, self.manifest.get(_ARGV) or []
        if not run.root.isfile(run.executable):
            raise _CannotTell("the job's program is not on this machine")
        try:
            program = program_of([self.profile])
        except BadInput:
            raise _CannotTell("that is not UTF-8 text") from None
        if START_SCRIPT in argv:
            name, *arguments = _started_by_script(self.manifest.path)
            # A shell other than bash is given the name that the job used.
            name = program.entrypoint if name == program.argv[0] else name
        else:
            name, arguments = self.manifest.get(ENTRYPOINT), argv[1:]
        path = name and host_file(self.rules, normpath(join(self.rules.start, name)))
        if not path:
            raise _CannotTell("the manifest's program could not be read")
        # A script may be started by its interpreter, or by its own name.
        if self._is_copy(path, program.entrypoint):
            own = program.argv
        elif self._is_copy(path, run.executable):
            own = run.command
        elif self._is_wrapped(path):
            raise _CannotTell(f"it starts {name} and the job {run.executable}")
        else:
            message = f"It starts {name}, but the job's program is {run.executable}."
            return ReviewId.ENTRYPOINT, ENTRYPOINT, message
        if not (clause := self._first_other(own, arguments)):
            return None
        return ReviewId.ARGUMENTS, _ARGV, f"The arguments are not those of the job, {clause}."

    def _first_other(self, own: Sequence[str], arguments: Sequence[str]) -> str | None:
        manifest = self.manifest
        if from_host := manifest.flag("loader.insecure__use_cmdline_argv"):
            return None
        if manifest.written("loader.argv_src_file"):
            raise _CannotTell("it takes its arguments from a file")
        is_unknown = from_host is None or manifest.get(_ARGV, []) is None
        if is_unknown or any(type(word) is not str for word in arguments):
            raise _CannotTell("its arguments are not all known")
        kept = [word for word in arguments if word in own or not self._is_added(word)]
        words = zip_longest(own[1:], redact_command(own)[1:], kept)
        for place, (word, masked, theirs) in enumerate(words, 1):
            if word is None:
                return "which has fewer"
            if theirs is None or not self._is_alike(word, masked, theirs):
                return f"whose argument {place} is {shown(masked)}"
        return None

    def _is_alike(self, word: str, masked: str, theirs: str) -> bool:
        """The same but for a secret, or the same file under its name in the enclave."""
        pattern = re.escape(word) if masked == word else _wild(masked, MASK, ".*")
        if re.fullmatch(pattern, theirs, re.DOTALL):
            return True
        (option, _, path), (their_option, _, inside) = word.rpartition("="), theirs.rpartition("=")
        real = self.rules.root.realpath
        sources = map(real, self.rules.sources(normpath(join(self.rules.start, inside))))
        return option == their_option and real(join(self.profile.run.cwd, path)) in sources

    def _is_added(self, word: str) -> bool:
        """By any fix for these programs, since which apply may differ between recordings."""
        names = {each.name for each in RUNTIME.known([self.profile])}
        programs = (each for each in all_known(Path(known.__path__[0])) if each.name in names)
        added = (one for each in programs for fix in each.fix for one in fix.arguments)
        return any(re.fullmatch(_wild(one, "{heap}", r"\d+G"), word) for one in added)

    def _is_copy(self, one: str, other: str) -> bool:
        root = self.rules.root
        with suppress(OSError):
            return filecmp.cmp(root.host(one), root.host(other))
        return False

    def _is_wrapped(self, path: str) -> bool:
        """Whether the job goes on to run this program, or this one may go on to run the job's."""
        root = self.rules.root
        ran = (use.path for use in self.profile.files if use.executed)
        is_starter = basename(path) in _STARTERS or not linking(path, root)
        return is_starter or any(self._is_copy(path, each) for each in ran)


def _wild(text: str, part: str, pattern: str) -> str:
    return pattern.join(map(re.escape, text.split(part)))


def _started_by_script(manifest: Path) -> list[str]:
    """The program and its arguments, from the plain script that `configure` leaves beside it."""
    script = manifest.with_name(f"{manifest.name.rpartition('.manifest')[0]}.start")
    with suppress(OSError, ValueError):
        words = shlex.split(script.read_text(encoding="utf-8", errors="surrogateescape"))
        words = words[words.index("exec") + 1 :]
        if words := words[2:] if words[:1] == ["-a"] else words:
            return words
    raise _CannotTell(f"that is in the encrypted script, and {script.name} could not be read")
