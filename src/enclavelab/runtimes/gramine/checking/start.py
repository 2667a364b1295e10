"""What must be found before the program runs: its entry point, loader, libc and locale."""

import os
import re
from collections.abc import Iterator
from posixpath import basename, join, normpath

from enclavelab.core.locales import LOCALE_NAMES
from enclavelab.profiles import Profile
from enclavelab.results import Evidence
from enclavelab.results.finding import Finding
from enclavelab.runtimes.elf import linking
from enclavelab.runtimes.gramine.manifest.files import FileRules
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.writing.on_demand import ARCHIVE, LOCALES, ZONES
from enclavelab.runtimes.gramine.writing.template import literal
from enclavelab.runtimes.subject import Subject

C_LIBRARY = re.compile(r"/lib(c|m|mvec|dl|rt|pthread|util|anl|resolv|nsl)\.so[.\d]*$")
"""Gramine has its own build of these."""
_ENTRYPOINT = "libos.entrypoint"
_LIST_IT = (
    "Mount and trust Gramine's C library, {{ gramine.runtimedir() }}, in a folder of "
    "loader.env.LD_LIBRARY_PATH. Or add the host's to fs.mounts and sgx.trusted_files."
)
_ENV = "loader.env"


def check(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    profile = subject.profiles[0]
    rules = FileRules(manifest, profile.run.cwd)
    program = manifest.get(_ENTRYPOINT)
    # Old releases took a URI, which no mount translates.
    if not isinstance(program, str) or program.startswith("file:"):
        return
    starts = ("/", str(manifest.get("fs.start_dir") or "/"))
    paths = [normpath(join(start, program)) for start in starts]
    sources = [source for path in paths for source in rules.sources(path)]
    found = next(filter(os.path.isfile, sources), None)
    if not any(map(rules.is_uncertain, [*paths, *sources])):
        fix = f"Give the program's path in the enclave. The recording ran {profile.run.executable}."
        if not any(map(rules.cover_inside, paths)):
            message = f"No mount and list covers {program}, so Gramine cannot start."
            fix += " It needs a mount in fs.mounts, and its URI in sgx.trusted_files."
            yield subject.remark("entrypoint", "error", _ENTRYPOINT, message, fix)
        elif _files_are_here(profile) and not any(map(_may_exist, sources)):
            message = f"The mounts lead {program} to no file, so Gramine cannot start."
            yield subject.remark("entrypoint", "error", _ENTRYPOINT, message, fix)
    if rules.mounts_gramine_libc:
        return
    if missing := sorted(set(_unloadable(subject, manifest, rules, found))):
        message = (
            f"The program cannot start without {', '.join(map(basename, missing))}. Gramine's own "
            "C library is not mounted, and the host's is not both covered and on the library path."
        )
        evidence = [Evidence(kind="file", name=path, detail="run") for path in missing]
        yield subject.remark("no-libc", "error", "sgx.trusted_files", message, _LIST_IT, evidence)


def _files_are_here(profile: Profile) -> bool:
    return os.path.isfile(profile.run.executable)


def _may_exist(source: str) -> bool:
    return "{{" in source or os.path.isfile(source)


def _unloadable(
    subject: Subject, manifest: Manifest, rules: FileRules, program: str | None
) -> Iterator[str]:
    given = manifest.variable("LD_LIBRARY_PATH")
    if given is None and manifest.written("loader.env.LD_LIBRARY_PATH") is not None:
        subject.unchecked.append("The loader and C library, for want of LD_LIBRARY_PATH's value.")
        return
    folders = [f for f in (given or "/lib:/lib64").split(":") if f.startswith("/")]

    def present(path: str) -> list[str]:
        candidates = (normpath(join(folder, basename(path))) for folder in folders)
        return [one for one in candidates if any(map(_may_exist, rules.sources(one)))]

    needed = []
    if program and (links := linking(program)) and links.loader:
        # Gramine takes the first of that name on the library path, even if it may not open it.
        first = present(links.loader)[:1]
        needed += [] if any(map(rules.cover_inside, first)) else first or [links.loader]
    for file in (file for profile in subject.profiles for file in profile.files):
        if file.executed and C_LIBRARY.search(file.path) and not rules.cover(file.path):
            needed += [] if any(map(rules.cover_inside, present(file.path))) else [file.path]
    yield from (path for path in needed if not rules.is_uncertain(path))


def check_locale(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    profile = subject.profiles[0]
    if manifest.get("loader.insecure__use_host_env") or manifest.get("loader.env_src_file"):
        return
    read = [file.path for file in profile.files if file.found and file.opened]
    has_locale = any(path.startswith(f"{LOCALES}/") for path in read)
    has_zone = any(path.startswith(f"{ZONES}/") for path in read)
    recorded = profile.run.locale_variables or {}

    def lacks(*names: str) -> bool:
        return all(manifest.written(f"{_ENV}.{name}") is None for name in names)

    wanted = {"TZ": recorded["TZ"]} if "TZ" in recorded and lacks("TZ") else {}
    if has_locale and lacks(*LOCALE_NAMES):
        wanted |= {name: recorded[name] for name in LOCALE_NAMES if name in recorded}
    if FileRules(manifest, profile.run.cwd).mounts_gramine_libc:
        # Its C library looks where Gramine is installed, and reads no archive if LOCPATH is set.
        folders = {"LOCPATH": LOCALES} if has_locale and ARCHIVE not in read else {}
        folders |= {"TZDIR": ZONES} if has_zone else {}
        for folder, _, name in (path.rpartition("/") for path in read):
            if folder.endswith("/gconv") and name.endswith(".so"):
                folders["GCONV_PATH"] = folder
        wanted |= {name: folder for name, folder in folders.items() if lacks(name)}
    if wanted:
        message = (
            "The recording used a locale, character set or time zone that the program may not find "
            "here. The C library then turns to ASCII and UTC, with no error."
        )
        keys = ", ".join(f"{_ENV}.{name} = {literal(value)}" for name, value in wanted.items())
        yield subject.remark("lost-locale", "warning", _ENV, message, f"Set {keys}.")
