"""What is known about particular programs and libraries under a runtime.

Each has one file, known/NAME.toml in the runtime's folder, with the fields of `Known`. Its
`[[fix]]`, `[[obstacle]]` and `[[caution]]` tables count only where their `when` holds and their
`unless` does not. Patterns are Python's regular expressions.
"""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from io import TextIOWrapper
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from enclavelab.core.shared_folders import is_shared
from enclavelab.core.units import GIB, MIB, parse_size
from enclavelab.profiles import Profile, RecordedRun
from enclavelab.profiles.summary import is_kernel_path


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Condition(_Table):
    """All that is given must hold, in one profile."""

    command: str = ""
    """A pattern for part of the command, as a shell would spell it."""
    files: str = ""
    """A pattern for part of the path of a file that was found."""
    settings: str = ""
    """A pattern for part of one of the program's `settings_files`."""
    calls: tuple[str, ...] = ()
    """Any of these syscalls was made."""
    variables: str = ""
    """A pattern for the whole name of a variable of the recorded environment."""
    forks: bool = False
    processes: int = 0
    """At least so many were alive at once."""
    maps: str = ""
    """One mapping had at least this size."""

    def holds(self, profile: Profile, texts: Sequence[str]) -> bool:
        sizes = (each.bytes for process in profile.processes for each in process.mappings)
        names = profile.run.environment_names
        return bool(
            re.search(self.command, shlex.join(profile.run.command))
            and (not self.files or _any_path(self.files, profile))
            and (not self.settings or any(re.search(self.settings, text) for text in texts))
            and (not self.calls or any(use.name in self.calls for use in profile.whole.by_syscall))
            and (not self.variables or any(re.fullmatch(self.variables, name) for name in names))
            and (not self.forks or len(profile.processes) > 1)
            and profile.sizing.peak_processes >= self.processes
            and (not self.maps or max(sizes, default=0) >= parse_size(self.maps))
        )


class _Case(_Table):
    why: str
    """A sentence for the user, on what would go wrong."""
    when: Condition = Condition()
    unless: Condition | None = None


class Fix(_Case):
    """What `configure` and `run` apply. It gives up no protection. The user's own values win."""

    arguments: tuple[str, ...] = ()
    """They are left out if the command has the first of them, with any value."""
    first: bool = False
    """Whether they go straight after the program's name, and not at the end."""
    env: dict[str, str] = {}
    keys: dict[str, bool | int | str] = {}
    mocked: tuple[str, ...] = ()
    """Syscalls that are to do nothing, and answer 0."""
    mounts: dict[str, Literal["encrypted", "tmpfs", "trusted"]] = {}
    folders: tuple[str, ...] = ()
    """Any file below these may be read, whether or not the recording did."""
    folders_from: str = ""
    """A pattern whose one group finds more of those in the `settings_files`."""
    frees: str = ""
    """With the fix, no mapping of this size or more is made, so it needs no room in the enclave."""
    reserves: int = 0
    """The bytes that take their place. It is worked out where an argument has {heap} for it."""
    reserves_from: str = ""
    """A pattern whose one group finds a larger size for that, in the command or the settings."""

    def words(self) -> str:
        """What it does, to follow a colon."""
        done = [f"added {shlex.join(self.arguments)}"] if self.arguments else []
        done += (f"set {name}={value}" for name, value in self.env.items())
        done += (f"set {key} = {str(value).lower()}" for key, value in self.keys.items())
        done += (f"made {name} do nothing" for name in self.mocked)
        done += (f"mounted {path} as {kind}" for path, kind in self.mounts.items())
        done += (f"took in all of {path}" for path in self.folders)
        return ", ".join(done)


class Obstacle(_Case):
    """What `configure` cannot put right."""

    fix: str
    """What the user must change, or where to turn."""
    verdict: Literal["needs-changes", "cannot-run"] = "needs-changes"


class Known(_Table):
    name: str
    """The file's, without .toml."""
    title: str
    programs: str = ""
    """It is recognised if this pattern is the whole name of a program that ran, or of `-m NAME`."""
    files: str = ""
    """Or if this one is in the path of a file that was found, as for a library."""
    settings_files: str = ""
    """A pattern for part of the paths of its configuration files."""
    tolerates: tuple[str, ...] = ()
    """The ids of refusals that it was seen to survive, with the fixes in place."""
    spares_memory: bool = False
    """Whether its own processes do without the anonymous memory that they share across a fork."""
    spares_files: str = ""
    """A pattern for part of the paths of files that it maps shared, and does without."""
    fix: tuple[Fix, ...] = ()
    obstacle: tuple[Obstacle, ...] = ()
    caution: tuple[_Case, ...] = ()
    """What the job did not meet, but a longer run will."""

    def notes(self) -> Iterator[str]:
        yield from (f"For {self.title}: {fix.words()}. {fix.why}" for fix in self.fix)
        yield from (case.why for case in self.caution)


@cache
def all_known(folder: Path) -> list[Known]:
    return [
        Known(name=path.stem, **tomllib.loads(path.read_text(encoding="utf-8")))
        for path in sorted(folder.glob("*.toml"))
    ]


def recognised(folder: Path, profiles: Sequence[Profile]) -> list[Known]:
    """Each with only the fixes and obstacles that bear on these recordings."""
    names = {
        os.path.basename(use.path) for each in profiles for use in each.files if use.executed
    }.union(*map(_started, profiles))
    return [
        _narrowed(known, profiles)
        for known in all_known(folder)
        if any(re.fullmatch(known.programs, name) for name in names if name)
        or (known.files and any(_any_path(known.files, each) for each in profiles))
    ]


def fixed_command(command: Sequence[str], known: Sequence[Known]) -> list[str]:
    words = list(command)
    for fix in (fix for each in known for fix in each.fix):
        place = 1 if fix.first else words.index("--") if "--" in words else len(words)
        words[place:place] = fix.arguments
    return words


def _narrowed(known: Known, profiles: Sequence[Profile]) -> Known:
    texts, run = dict(_settings(known, profiles)), profiles[0].run

    def bears(case: _Case) -> bool:
        return any(
            case.when.holds(each, [*texts.values()])
            and not (case.unless and case.unless.holds(each, [*texts.values()]))
            for each in profiles
        )

    fixes, obstacles, left_out = [], list(filter(bears, known.obstacle)), list[str]()
    is_started = any(re.fullmatch(known.programs, name) for name in _started(profiles[0]))
    for fix in filter(bears, known.fix):
        if fix.arguments and _option(fix.arguments[0]) in map(_option, run.command[1:]):
            fix = fix.model_copy(update={"arguments": (), "frees": ""})
        if fix.arguments and not is_started:
            change = f"Add {shlex.join(fix.arguments)} where the job starts {known.title}."
            obstacles.append(Obstacle(why=fix.why, fix=change))
            fix = fix.model_copy(update={"arguments": (), "frees": ""})
        if any("{heap}" in word for word in fix.arguments):
            heap = _heap_bytes(profiles)
            words = tuple(word.replace("{heap}", f"{heap // GIB}G") for word in fix.arguments)
            fix = fix.model_copy(update={"arguments": words, "reserves": heap})
        if fix.reserves_from:
            given = re.findall(fix.reserves_from, "\n".join([*run.command, *texts.values()]))
            fix = fix.model_copy(update={"reserves": max([fix.reserves, *map(parse_size, given)])})
        folders = _folders(fix, texts, run)
        left_out += (folder for folder in folders if is_shared(folder, run.root))
        kept = tuple(folder for folder in folders if folder not in left_out)
        fixes.append(fix.model_copy(update={"folders": kept}))
    update = {"fix": tuple(filter(Fix.words, fixes)), "obstacle": tuple(obstacles)}
    cautions = () if obstacles else tuple(filter(bears, known.caution))
    for folder in left_out:
        why = (
            f"Other programs use {folder} too, so {known.title} can read only what the recording "
            f"read there. For the rest, give --mount {folder}=trusted."
        )
        cautions += (_Case(why=why),)
    return known.model_copy(update={**update, "caution": cautions})


def _folders(fix: Fix, texts: Mapping[str, str], run: RecordedRun) -> list[str]:
    """A relative one starts from the first that has it: a folder that the command names, the
    working folder, or that of a settings file."""
    pattern = fix.folders_from
    named = (name for text in texts.values() if pattern for name in re.findall(pattern, text))
    starts = [os.path.join(run.cwd, word) for word in run.command[1:]]
    starts = [*filter(run.root.isdir, starts), run.cwd, *map(os.path.dirname, texts)]
    found = []
    for name in (*fix.folders, *named):
        paths = (os.path.normpath(os.path.join(start, name)) for start in starts)
        found += [path for path in paths if run.root.isdir(path) and not is_kernel_path(path)][:1]
    return list(dict.fromkeys(found))


def _heap_bytes(profiles: Sequence[Profile]) -> int:
    """Four times all the memory that a process touched, in whole GiB."""
    touched = max(process.working_set_bytes for each in profiles for process in each.processes)
    return (4 * touched // GIB + 1) * GIB


def _option(word: str) -> str:
    return word.partition("=")[0].replace("_", "-")


def _started(profile: Profile) -> set[str]:
    """The names of the program that takes the command's arguments."""
    command = profile.run.command
    module = command[command.index("-m") + 1 :][:1] if "-m" in command[1:3] else []
    paths = (profile.run.executable, profile.root.realpath(profile.run.executable), *command[:1])
    return {*map(os.path.basename, paths), *module}


def _any_path(pattern: str, profile: Profile) -> bool:
    search = re.compile(pattern).search
    return any(use.found and search(use.path) for use in profile.files)


def _settings(known: Known, profiles: Sequence[Profile]) -> Iterator[tuple[str, str]]:
    """The path and text of each, without its lines of comment."""
    for each, use in ((one, use) for one in profiles if known.settings_files for use in one.files):
        is_read = use.opened and not (use.written or is_kernel_path(use.path))
        if is_read and re.search(known.settings_files, use.path):
            with (
                suppress(OSError),
                TextIOWrapper(each.root.open(use.path), errors="replace") as file,
            ):
                yield use.path, re.sub(r"(?m)^\s*#.*", "", file.read(MIB))
