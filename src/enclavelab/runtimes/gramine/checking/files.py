"""A manifest's mounts and lists, against the files that the program used."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from enclavelab.core.nesting import Key
from enclavelab.core.units import counted
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import FileUse
from enclavelab.results import Evidence
from enclavelab.results.finding import Finding, Severity
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine.manifest.files import C_LIBRARY, FileRules, is_host_file
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.subject import Subject

# The loader and C library have a check of their own, and the caches only save time.
_NOT_NEEDED = re.compile(
    rf"{C_LIBRARY.pattern}|/(ld-linux-x86-64|libnss_\w+)\.so[.\d]*$"
    r"|/ld\.so\.cache$|/gconv-modules\.cache$|/__pycache__/"
)
# Libraries look for these, and mostly have a default.
_OFTEN_OPTIONAL = re.compile(r"/etc/|/usr/(lib|share)/(locale|zoneinfo|ssl)/")
_DNS_FILE, _DNS_KEY = "/etc/resolv.conf", "sys.enable_extra_runtime_domain_names_conf"
_LIST_IT = (
    "Each needs a mount in fs.mounts, and its URI in sgx.trusted_files. "
    "Gramine compares paths as text, so a link needs entries of its own. "
    'Files that are written need a mount with type = "encrypted" or "tmpfs" instead.'
)
_TEXTS: dict[str, tuple[Severity, str, str]] = {
    ReviewId.UNCOVERED_FILES: (
        "error",
        "The enclave could not open {} that the program used.",
        _LIST_IT,
    ),
    ReviewId.UNCOVERED_SYSTEM_FILES: (
        "warning",
        "The enclave could not open {} that the program read from the system's folders. Many "
        "programs work without such files, but some fail.",
        "Try it with 'enclavelab check --manifest', or mount each and add it to sgx.trusted_files.",
    ),
    ReviewId.WRITTEN_TRUSTED: (
        "error",
        "Trusted files cannot be written, and this covers {} that the program opens to write.",
        'Put them in a mount with type = "encrypted" or "tmpfs".',
    ),
    ReviewId.HIDDEN_BY_TMPFS: (
        "warning",
        "A tmpfs starts empty, and this one hides {} that the program expects to find.",
        "Mount them on their own, after it.",
    ),
}


def check(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    found: defaultdict[tuple[ReviewId, Key], dict[str, Evidence]] = defaultdict(dict)
    uncertain = set()
    for profile in subject.profiles:
        rules = FileRules(manifest, profile.run.cwd, profile.root)
        program = profile.root.realpath(profile.run.executable)
        for file in filter(is_needed, _as_named(profile)):
            sought = profile.root.realpath(file.path) == program
            cover = rules.cover(file.path, made=file.created, sought=sought)
            key = ("sgx", "trusted_files")
            if cover is None and rules.is_uncertain(file.path):
                uncertain.add(file.path)
            elif cover is None and not (file.path == _DNS_FILE and manifest.flag(_DNS_KEY)):
                optional = _OFTEN_OPTIONAL.match(file.path) and not _changes(file)
                id = ReviewId.UNCOVERED_SYSTEM_FILES if optional else ReviewId.UNCOVERED_FILES
                found[id, key][file.path] = _evidence(file)
            elif cover and cover.kind == "trusted" and _changes(file):
                found[ReviewId.WRITTEN_TRUSTED, cover.key][file.path] = _evidence(file)
            elif cover and cover.kind == "tmpfs" and not _changes(file):
                found[ReviewId.HIDDEN_BY_TMPFS, cover.key][file.path] = _evidence(file)
    for (id, where), files in found.items():
        severity, message, fix = _TEXTS[id]
        message = message.format(counted(len(files), "file"))
        yield subject.remark(id, severity, where, message, fix, list(files.values()))
    if uncertain:
        subject.unchecked.append(
            f"{counted(len(uncertain), 'file')} that only an entry with an unknown value could "
            f"cover, such as {min(uncertain)}."
        )


def _as_named(profile: Profile) -> Iterator[FileUse]:
    """A program that is run through a link is needed by the link's name, and not by its own."""
    names = {profile.files[process.executable].path for process in profile.processes}
    behind_links = set(map(profile.root.realpath, names)) - names
    for file in profile.files:
        if file.path in names:
            yield replace(file, executed=True)
        elif file.opened or file.path not in behind_links:
            yield file


def is_needed(file: FileUse) -> bool:
    used = (file.found or file.created) and (file.opened or file.executed) and not file.directory
    return used and is_host_file(file.path) and not _NOT_NEEDED.search(file.path)


def _changes(file: FileUse) -> bool:
    return file.writable or file.written or file.created


def _evidence(file: FileUse) -> Evidence:
    detail = "written" if _changes(file) else "run" if file.executed else "read"
    return Evidence(kind="file", name=file.path, detail=detail)
