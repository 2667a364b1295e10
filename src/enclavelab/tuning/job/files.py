"""Finding the files that a job runs and reads, so that a study notices when they change.

These are watched:

- the job's programs with their libraries, its standard input and its build's inputs;
- files and folders that the commands, `env` values and templates of the target and the load name,
  also inside `sh -c`, and those that its scripts and configuration files name in turn;
- on a real runtime, every file that the start's recording read.

These are not: a file whose name the program works out for itself, the job's folder as a whole, a
folder's files beyond the first 20,000, a file that only a cluster's nodes have, and the variables
that the job inherits.
"""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from enclavelab.core.cache import cache_folder
from enclavelab.core.errors import BadInput
from enclavelab.core.files import under
from enclavelab.jobs import Job, Load, Target
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import is_kernel_path
from enclavelab.runtimes.elf import SYSTEM_LIBRARIES, dependencies
from enclavelab.tuning.search.space import dimension

Stamp = tuple[int, int]
"""A file's size, and when it was last written."""

_WORD = re.compile(r"""[^\s"'`=,:;|&<>()\[\]{}@$?*\0]+""")
_QUOTED = re.compile(r"""["']([^"'\n\0]+)["']""")
_SCRIPTS = {".sh", ".py", ".pl", ".rb", ".js", ".mjs", ".php", ".lua", ".jar", ".R"}
_NAME_FILES = _SCRIPTS | {".conf", ".cnf", ".cfg", ".ini", ".yaml", ".yml", ".properties", ".sql"}
_LONGEST_TEXT = 1 << 16
_MOST_VALUES = 100
_MOST_IN_A_FOLDER = 20_000
_INTERPRETER = re.compile(r"((ba|da|z|k)?sh|python|pypy|perl|ruby|node|php|lua|java|Rscript)[\d.]*")
_SOURCES = {".c", ".h", ".cc", ".cpp", ".hpp", ".S", ".rs", ".go", ".java", ".mk", "Makefile"}


class NamedFiles:
    """What its commands, variables and templates name, and what scripts among those name in turn.

    A file below the job's folder goes by its relative name, so that a study can move with it.
    The `study` does not count, nor its journal and locks.
    """

    def __init__(self, job: Job, study: str = "") -> None:
        self.home = os.path.abspath(job.folder)
        database = re.escape(os.path.abspath(os.path.expanduser(study)))
        self._study = re.compile(rf"{database}(-journal|\.\w+\.lock)?")
        self._source, self._cache = str(job.source), str(cache_folder())
        self._paths: set[str] = set()
        self._folders: set[str] = set()
        for each in _variants(job):
            self._add_job(each, job)

    def scan(self, more: Iterable[str] = ()) -> dict[str, Stamp]:
        """Each that has any content now, with the files named in `more`."""
        paths = self._paths | {os.path.join(self.home, name) for name in more}
        for folder in self._folders:
            paths.update(islice(_walk(folder), _MOST_IN_A_FOLDER))
        found = {}
        for path in filter(self._counts, paths):
            with suppress(OSError, ValueError):
                if stat.S_ISREG((status := os.stat(path)).st_mode) and status.st_size:
                    found[self.name(path)] = status.st_size, status.st_mtime_ns
        return found

    def name(self, path: str) -> str:
        return os.path.relpath(path, self.home) if under(path, self.home) else path

    def folders_of(self, name: str) -> set[str]:
        """The named folders that a file is in."""
        path = os.path.join(self.home, name)
        return {self.name(folder) for folder in self._folders if under(path, folder)}

    def _counts(self, path: str) -> bool:
        ours = path == self._source or self._study.fullmatch(path) or under(path, self._cache)
        return not (ours or is_kernel_path(path))

    def _add_job(self, plain: Job, job: Job) -> None:
        templates = [plain.expand(job.template_text(name)) for name in job.templates]
        programs: list[Target | Load] = [] if plain.target.image else [plain.target]
        programs += [plain.load] if plain.load else []
        if plain.target.image:  # Its own files go by its digest.
            for path in filter(None, (*(each.source for each in plain.volumes()), plain.stdin())):
                self._add(str(path), self.home, {}, named=True)
        for program in programs:
            with suppress(BadInput):  # only the nodes have its folder
                cwd, env = os.path.abspath(plain.cwd(program)), plain.environment(program)
                words = plain.command(program.command)
                if prepare := getattr(program, "prepare", None):
                    words += plain.command(prepare)
                values = [*plain.variables().values(), *map(plain.expand, program.env.values())]
                for word in [*words, *values]:
                    for name in {word, *_names(word)}:
                        self._add(name, cwd, env, is_command=word in words, named=word in words)
                for name in {name for text in templates for name in _names(text)}:
                    self._add(name, cwd, env)
                if program is plain.target and (stdin := plain.stdin()):
                    self._add(str(stdin), cwd, env)

    def _add(
        self,
        name: str,
        cwd: str,
        env: dict[str, str],
        is_command: bool = False,
        named: bool = False,
    ) -> None:
        """A folder beyond the job's own counts only if it is `named` in a command."""
        if is_command and "/" not in name and (found := shutil.which(name, path=env.get("PATH"))):
            self._add(os.path.abspath(found), cwd, env)
        path = os.path.normpath(os.path.join(cwd, name))
        if os.path.isdir(path):
            # The job's own folder and those like /tmp hold much that is none of its data.
            shared = under(self.home, path) or os.stat(path).st_mode & stat.S_ISVTX
            if (named or under(path, self.home)) and not shared and self._counts(path):
                self._folders.add(path)
        elif path not in self._paths and self._counts(path):
            self._paths.add(path)
            if os.path.isfile(path):
                self._follow(path, cwd, env)

    def _follow(self, path: str, cwd: str, env: dict[str, str]) -> None:
        try:
            with open(path, "rb") as file:
                start = file.read(_LONGEST_TEXT)
        except OSError:
            return
        folder, suffix = os.path.dirname(path), os.path.splitext(path)[1]
        if start.startswith(b"\x7fELF"):
            given = filter(None, env.get("LD_LIBRARY_PATH", "").split(":"))
            search = [*(os.path.join(cwd, each) for each in given), *SYSTEM_LIBRARIES]
            self._paths |= dependencies([os.path.realpath(path)], search)
        elif suffix in _NAME_FILES or start.startswith(b"#!"):
            is_shell = suffix == ".sh" or bool(re.match(rb"#!.*sh\b", start))
            # A script of the system's names all manner of files that this job never reads.
            if under(path, self.home) or under(path, cwd) or suffix in _NAME_FILES:
                for name in _names(os.fsdecode(start)):
                    self._add(name, cwd, env, is_command=is_shell)
                    for beside in (name, name.replace(".", "/") + suffix, name + suffix):
                        if os.path.isfile(module := os.path.join(folder, beside)):
                            self._add(module, cwd, env)


def recorded_reads(profile: Profile) -> tuple[str, ...]:
    """The host's files that a recorded run read and left alone."""
    root = profile.root
    return tuple(
        root.host(use.path)
        for use in profile.files
        if os.path.isabs(use.path) and (use.bytes_read or use.mapped or use.executed)
        if not (use.written or use.created or use.removed)
        if use.path != "/etc/ld.so.cache"  # it changes with any library on the machine
        if not root.is_image or root.volume_of(use.path)
    )


def _variants(job: Job) -> Iterator[Job]:
    yield (plain := as_written(job))
    used = job.names_used()
    for name, parameter in job.parameters.items():
        if parameter.varies and (name in used or parameter.env):
            for value in dimension(name, parameter).values[:_MOST_VALUES]:
                yield plain.with_parameters({name: value})


def _names(text: str) -> set[str]:
    """With what follows a short option, as in -fFILE."""
    words = {*_WORD.findall(text), *_QUOTED.findall(text)}
    return words | {word[2:] for word in words if re.match(r"-\w.", word)}


def _walk(root: str) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - {".git", "__pycache__"})
        yield from (os.path.join(folder, name) for name in sorted(names))


def as_written(job: Job) -> Job:
    """With {build} and its templates left in braces, so that nothing is made."""
    return job.model_copy(update={"build": None, "templates": {}})


def program_digests(job: Job) -> dict[str, str]:
    """A digest of each program, script, standard input and build input that this machine has.

    Data files are left to `ChangedFiles`, since one may be a database or an output of the job.
    """
    jobs = [job] + [
        job.with_parameters({name: choice})
        for name, parameter in job.parameters.items()
        for choice in parameter.choices or ()
        if isinstance(choice, str)
    ]
    files = {name: path for each in jobs for name, path in _program_files(each)}
    # Without the path, which `content_digest` counts: a study may move with its folder.
    found = {name: digest for name, path in sorted(files.items()) if (digest := file_digest(path))}
    image = job.image()
    return found | ({"the image": image.digest} if image else {})


def file_digest(path: Path | str) -> str:
    """Empty unless it is a regular file that can be read."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _program_files(job: Job) -> Iterator[tuple[str, Path]]:
    plain = as_written(job)
    if stdin := plain.stdin():
        yield "standard input", stdin
    on_host = (None if job.target.image else job.target, job.load)
    commands = [(each, each.command) for each in on_host if each]
    if job.load and job.load.prepare:
        commands.append((job.load, job.load.prepare))
    for program, command in commands:
        with suppress(BadInput):  # it is built, or only the nodes have it
            words, cwd = plain.command(command), plain.cwd(program)
            yield from ((word, cwd / word) for word in _scripts(words, cwd))
            yield words[0], plain.find(words[0], program)
    if job.build:
        cwd = job.folder / plain.expand(job.build.cwd)
        yield from ((word, cwd / word) for word in map(plain.expand, job.build.command))
        for name in map(plain.expand, job.build.inputs or ()):
            yield from _under(name, cwd / name, job)


def _scripts(words: Sequence[str], cwd: Path) -> Iterator[str]:
    """An interpreter's first operand or, if that is no file, the first named like a script."""
    for index, word in enumerate(words):
        if _INTERPRETER.fullmatch(os.path.basename(word)):
            rest = list(words[index + 1 :])
            end = next((i for i, each in enumerate(rest) if each in ("-c", "-m")), len(rest))
            operands = [each for each in rest[:end] if not each.startswith("-")]
            if not (operands and os.path.isfile(cwd / operands[0])):
                operands = [each for each in operands if Path(each).suffix in _SCRIPTS]
            yield from operands[:1]
            return


def _under(name: str, path: Path, job: Job) -> Iterator[tuple[str, Path]]:
    yield name, path
    # The job's own folder also holds the study and what the runs write.
    mixed = job.folder.resolve().is_relative_to(path.resolve())
    for file in path.rglob("*") if os.path.isdir(path) else ():
        if not mixed or (file.suffix or file.name) in _SOURCES:
            yield os.path.join(name, file.relative_to(path)), file
