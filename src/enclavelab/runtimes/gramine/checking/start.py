"""What Gramine must load before the program runs: its entry point, loader and libraries."""

import hashlib
import os
import re
from posixpath import basename, join, normpath

from enclavelab.core.files import under
from enclavelab.runtimes.elf import SYSTEM_LIBRARIES, Linking, linking
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine.manifest.files import C_LIBRARY, FileRules
from enclavelab.runtimes.gramine.manifest.reading import GRAMINE_LIBC, Manifest

ENTRYPOINT = "libos.entrypoint"
_LIBRARY_PATH = "loader.env.LD_LIBRARY_PATH"
_MOST_INTERPRETERS = 5
_LIST_IT = "It needs a mount in fs.mounts, and its URI in sgx.trusted_files."
_ADD_LIBC = (
    "Mount and trust Gramine's C library, {{ gramine.runtimedir() }}, in a folder of "
    f"{_LIBRARY_PATH}. Or add the host's to fs.mounts and sgx.trusted_files."
)


def check(manifest: Manifest, rules: FileRules) -> None:
    """Reports to `manifest`."""
    if (name := manifest.get(ENTRYPOINT)) is None:
        return None
    for _ in range(_MOST_INTERPRETERS + 1):
        path = normpath(join(rules.start, name))
        why, source = _why_unreadable(manifest, rules, path), host_file(rules, path)
        if not (why or source):
            return None
        if not why and not rules.root.stat(source).st_mode & 0o100:
            why = "its owner may not execute it", "Run chmod u+x on it."
        if why:
            break
        if links := linking(source, rules.root):
            return _check_libraries(manifest, rules, links)
        with rules.root.open(source) as file:
            if not (script := re.match(rb"#![ \t]*([^\s\0]+)", file.read(256))):
                why = "it is neither an ELF file nor a script", "Name the program."
                break
        name = os.fsdecode(script[1])
    cause, fix = why or ("its interpreters never end", "Name the program.")
    return manifest.report(
        ReviewId.ENTRYPOINT, ENTRYPOINT, f"Gramine cannot run {path}: {cause}.", fix
    )


def host_file(rules: FileRules, path: str) -> str:
    """The host's file, if it can be known and is there to be read."""
    cover = rules.cover_inside(path)
    if rules.is_uncertain(path) or (cover and cover.kind == "encrypted"):
        return ""
    files = filter(rules.root.isfile, rules.sources(path))
    return next((file for file in files if rules.root.access(file, os.R_OK)), "")


def _why_unreadable(manifest: Manifest, rules: FileRules, path: str) -> tuple[str, str] | None:
    """With a fix."""
    found = rules.find(path)
    if found in ("absent", "folder") or (under(path, "/proc") and not rules.is_uncertain(path)):
        return "the mounts lead it to no file", f"Give its path in the enclave. {_LIST_IT}"
    if found == "unknown" or any(map(rules.is_uncertain, rules.sources(path))):
        return None
    if not (cover := rules.cover_inside(path)):
        return "no list covers it", f"{_LIST_IT} The two must spell its path in the same way."
    if (listed := manifest.get((*cover.key, "sha256"))) and (source := host_file(rules, path)):
        with open(rules.root.host(source), "rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != listed.lower():
                return "it does not have its listed sha256", "Render the manifest again."
    return None


def _check_libraries(manifest: Manifest, rules: FileRules, program: Linking) -> None:
    given = manifest.variable("LD_LIBRARY_PATH")
    outside = manifest.get("loader.env_src_file") or manifest.flag("loader.insecure__use_host_env")
    if not program.loader or (given is None and (outside or manifest.written(_LIBRARY_PATH))):
        return None

    def first(name: str, folders: list[str]) -> str | None:
        paths = (normpath(join(rules.start, folder, name)) for folder in folders)
        return next((path for path in paths if rules.find(path) != "absent"), None)

    def report(name: str, path: str | None) -> None:
        why = _why_unreadable(manifest, rules, path) if path else None
        cause = f"it is at {path}, but {why[0]}" if why else "it is not on the library path"
        is_libc = name == program.loader or C_LIBRARY.search(f"/{name}")
        id, fix = (ReviewId.NO_LIBC, _ADD_LIBC) if is_libc else (ReviewId.NO_LIBRARY, _LIST_IT)
        key = "sgx.trusted_files" if why else _LIBRARY_PATH
        manifest.report(id, key, f"The program needs {basename(name)}, and {cause}.", fix)

    # Gramine takes the first loader of that name on the library path, even if it may not open it.
    folders = given.split(":") if given else []
    loader = first(basename(program.loader), ["/lib", "/lib64"] if given is None else folders)
    if not loader or _why_unreadable(manifest, rules, loader):
        return report(program.loader, loader)
    if (limit := manifest.get("sys.fds.limit")) is not None and limit <= 3:
        message = "It leaves the loader no descriptor with which to open a library."
        manifest.report(ReviewId.DESCRIPTORS, "sys.fds.limit", message, "Remove it.")
    # Its own loader looks last where Gramine is installed, which a mount of / makes visible.
    if rules.sources("/usr") == ["/usr"] or not GRAMINE_LIBC.search(str(rules.sources(loader))):
        folders += [*SYSTEM_LIBRARIES, "/lib", "/usr/lib"]
    if rules.find("/etc/ld.so.cache") != "absent" and rules.cover_inside("/etc/ld.so.cache"):
        return None
    waiting, seen = [program], {basename(program.loader)}
    run_path: list[str] = []
    for links in waiting:
        run_path += links.run_path
        for name in [name for name in links.needed if name not in seen]:
            seen.add(name)
            paths = [path for folder in folders if (path := first(name, [folder]))]
            usable = [path for path in paths if not _why_unreadable(manifest, rules, path)]
            if usable:
                waiting += filter(None, [linking(host_file(rules, usable[0]), rules.root)])
            elif not any(
                rules.cover(join(folder, name))
                for folder in run_path
                if rules.root.exists(join(folder, name))
            ):
                report(name, next(iter(paths), None))
    return None
