"""Which of Gramine's C libraries suit the programs of an image."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

from enclavelab.jobs.root import Root
from enclavelab.profiles import Profile
from enclavelab.results.finding import Finding, seen
from enclavelab.runtimes.elf import linking
from enclavelab.runtimes.finding_ids import VerdictId
from enclavelab.runtimes.gramine.manifest.files import C_LIBRARY

LOADER = re.compile(r"/ld-(linux-x86-64\.so\.2|musl-x86_64\.so\.1)$")
# Those that Gramine 1.9 builds, from its subprojects folder.
_RELEASES = {"glibc": (2, 40), "musl": (1, 2, 5)}
_RELEASE = {
    "glibc": re.compile(rb"release version (2\.\d+)"),
    "musl": re.compile(rb"\0(1\.\d\.\d+)\0"),
}
_REPLACED = re.compile(rf"{C_LIBRARY.pattern}|{LOADER.pattern}|/libnss_(files|dns|compat)\.so")
_MOST_BYTES, _MOST_EVIDENCE = 4 << 20, 3


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...] = ()
    """'glibc', 'musl' or both. Empty if every program is static, or if none suits."""
    finding: Finding | None = None


def choose(profiles: Sequence[Profile], further: Iterable[str] = ()) -> Choice:
    """For every program that ran, since an entry script may be static where its server is not."""
    root = profiles[0].root
    ran = {each.files[one.executable].path for each in profiles for one in each.processes}
    ran.update(file.path for each in profiles for file in each.files if file.executed)
    code = sorted(path for path in ran.union(further) if not _REPLACED.search(path))
    loaders = {links.loader: p for p in code if (links := linking(p, root)) and links.loader}
    kinds = {"musl" if "musl" in path else "glibc": path for path in loaders if LOADER.search(path)}
    names = tuple(sorted(kinds))
    if odd := {loaders[path]: path for path in loaders if not LOADER.search(path)}:
        return Choice(names, _unsuited("a program's loader is neither glibc's nor musl's", odd))
    wanted = code if "glibc" in kinds else []
    if newer := {path: name for path in wanted for name in _versions(path, root) if _lacks(name)}:
        why = f"the image's programs need a newer glibc than {_dotted(_RELEASES['glibc'])}"
        return Choice(names[1:], _unsuited(why, newer))
    glibc = next((path for path in ran if path.endswith("/libc.so.6")), "")
    libraries = kinds | {"glibc": glibc}
    for name in names:
        if (release := _release(name, libraries[name], root)) > _RELEASES[name]:
            return Choice(names, _older(name, release))
    return Choice(names)


def _unsuited(why: str, needs: dict[str, str]) -> Finding:
    return Finding(
        id=VerdictId.C_LIBRARY,
        severity="warning",
        message=f"No C library of Gramine 1.9's suits, since {why}. The manifest keeps the "
        "image's own, so each syscall traps, and the program will be slower than predicted.",
        fix=f"Build the image on a base with glibc {_dotted(_RELEASES['glibc'])} or older, such "
        "as Debian 12 or Ubuntu 24.04, or with musl.",
        evidence=[seen("file", path, f"needs {needs[path]}") for path in needs][:_MOST_EVIDENCE],
    )


def _older(name: str, release: tuple[int, ...]) -> Finding:
    return Finding(
        id=VerdictId.C_LIBRARY,
        severity="note",
        message=f"The image has {name} {_dotted(release)}, and Gramine 1.9 puts its own "
        f"{_dotted(_RELEASES[name])} in its place. Code that calls a newer function will not load.",
        fix="Try all that the program does under gramine-direct, or build on an older base.",
    )


def _versions(path: str, root: Root) -> Iterator[str]:
    """The versions of symbols that a file asks its libraries for."""
    with suppress(OSError, ELFError, ValueError), root.open(path) as file:
        for section in ELFFile(file).iter_sections("SHT_GNU_verneed"):
            assert isinstance(section, GNUVerNeedSection)
            yield from (each.name for _, needed in section.iter_versions() for each in needed)


def _lacks(version: str) -> bool:
    if number := re.fullmatch(r"GLIBC_(\d+)\.(\d+)[\d.]*", version):
        return (int(number[1]), int(number[2])) > _RELEASES["glibc"]
    return version.startswith("GLIBC_ABI_") and version != "GLIBC_ABI_DT_RELR"


def _release(name: str, library: str, root: Root) -> tuple[int, ...]:
    """From the text that it prints when it is run."""
    with suppress(OSError), root.open(library) as file:
        if found := _RELEASE[name].search(file.read(_MOST_BYTES)):
            return tuple(map(int, found[1].split(b".")))
    return ()


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))
