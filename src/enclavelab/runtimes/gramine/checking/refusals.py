"""Why Gramine would refuse to render, sign or start a manifest, given this machine's files."""

import os
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from posixpath import dirname, join, normpath

from enclavelab.core.nesting import Key
from enclavelab.core.units import format_size
from enclavelab.jobs.root import HOST, Root
from enclavelab.profiles.sizing import SLOT_BYTES
from enclavelab.results.finding import Finding
from enclavelab.runtimes.elf import linking
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine import keys
from enclavelab.runtimes.gramine.checking import start
from enclavelab.runtimes.gramine.manifest.files import FileRules, Found, find_in
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.manifest.schema import READ_AT_START, items, uri_key
from enclavelab.runtimes.gramine.writing.images import HOSTS_COPY
from enclavelab.runtimes.reading.schema import require

_LIBOS, _, _VARIABLES = READ_AT_START
_PATHS = ("fs", "sgx.trusted_files", "sgx.allowed_files")


def refusals(manifest: Manifest, cwd: str | None, root: Root = HOST) -> list[Finding]:
    """`cwd` is the job's folder, if the job is on this machine."""
    manifest = replace(
        manifest,
        problems=list(manifest.problems),
        lines=dict(manifest.lines),
        refused=set(manifest.refused),
    )
    if not (manifest.is_partial or manifest.skipped_lines):
        require(manifest, ("libos", "entrypoint"), "/usr/bin/app")
        require(manifest, ("fs", "mounts"), [])
    if manifest.path.is_file() and manifest.path.suffix in (".template", ".manifest"):
        with manifest.path.open("rb") as file:
            if file.read(len(BOM_UTF8)) == BOM_UTF8:
                message = "It starts with a byte order mark."
                manifest.report(ReviewId.BAD_VALUE, (), message, "Save it without one.")
    _check_room(manifest)
    if not why_elsewhere(manifest, cwd):
        rules = FileRules(manifest, cwd or os.getcwd(), root)
        _check_trusted(manifest, rules)
        _check_mounts(manifest, rules)
        _check_loader(manifest, rules)
        # A wrong mount or list would only be reported again, as a file that cannot be found.
        if not any(one.breaks and one.key.startswith(_PATHS) for one in manifest.problems):
            start.check(manifest, rules)
    return [problem for problem in manifest.problems if problem.breaks]


def why_elsewhere(manifest: Manifest, cwd: str | None) -> str | None:
    """The reason to think that the manifest's files are on another machine."""
    if manifest.is_partial:
        return "it has no libos.entrypoint, and is taken as the part that GSC completes"
    uris = (manifest.written((*key, "uri")) for key in items(manifest, "fs.mounts"))
    if not cwd and f"file:{HOSTS_COPY}" in uris:
        return "they are in a container image"
    if cwd or not (name := manifest.get(start.ENTRYPOINT)):
        return None
    rules = FileRules(manifest, os.getcwd())
    path = normpath(join(rules.start, name))
    cover = rules.cover_inside(path)
    # A slip in one place leaves the program's entry in the lists leading to a file.
    if cover and cover.kind in ("trusted", "allowed") and rules.find(path) == "absent":
        uri = manifest.written(uri_key(manifest, cover.key))
        if (
            cover.key[1] != "file_check_policy"
            and find_in(rules.root, rules.on_host(uri)) == "absent"
        ):
            return f"its program, {rules.sources(path)[0]}, is not on this machine"
    return None


def _check_room(manifest: Manifest) -> None:
    size = manifest.enclave_bytes
    parts = {
        keys.BRK.name: manifest.number(keys.BRK),
        keys.STACK.name: manifest.number(keys.STACK),
        keys.SLOTS.name: (manifest.max_threads or 0) * SLOT_BYTES,
    }
    for key, part in parts.items():
        if size and part and part >= size:
            message = f"It takes {format_size(part)} out of an enclave of {format_size(size)}."
            manifest.report(ReviewId.CONFLICT, key, message, "Lower it, or raise sgx.enclave_size.")


def _found(manifest: Manifest, rules: FileRules, key: Key) -> Found:
    uri = manifest.written(key)
    known = isinstance(uri, str) and uri.startswith(("file:", "dev:"))
    return (
        find_in(rules.root, rules.on_host(uri))
        if known and key not in manifest.refused
        else "unknown"
    )


def _absent(manifest: Manifest, key: Key, fix: str = "Make it, or correct the URI.") -> None:
    manifest.report(ReviewId.ABSENT_FILE, key, f"There is nothing at {manifest.written(key)}.", fix)


def _check_trusted(manifest: Manifest, rules: FileRules) -> None:
    hashes: dict[str, str] = {}
    for item in items(manifest, "sgx.trusted_files"):
        key, digest = uri_key(manifest, item), manifest.get((*item, "sha256"))
        uri, found = manifest.written(key), _found(manifest, rules, key)
        if not isinstance(uri, str):
            continue
        if digest and uri.endswith("/"):
            manifest.report(ReviewId.CONFLICT, key, "A folder has no sha256.", "Remove the sha256.")
        elif digest and hashes.setdefault(uri, digest) != digest:
            manifest.report(
                ReviewId.CONFLICT, key, "It is listed with two hashes.", "Keep one entry."
            )
        elif found == "folder" and not uri.endswith("/"):
            manifest.refuse(key, "is a folder", "End it with /.")
        elif found == "file" and uri.endswith("/"):
            manifest.refuse(key, "is not a folder", "Remove the last /.")
        elif found == "absent" and not (key != item and manifest.written((*item, "sha256"))):
            _absent(manifest, key)


def _check_mounts(manifest: Manifest, rules: FileRules) -> None:
    for key in [("fs", "root"), *items(manifest, "fs.mounts")]:
        path = "/" if key == ("fs", "root") else manifest.get((*key, "path"))
        kind, found = manifest.get((*key, "type"), "chroot"), _found(manifest, rules, (*key, "uri"))
        if found == "absent" and (kind in ("chroot", "untrusted_shm") or (kind and path == "/")):
            if kind != "tmpfs":
                _absent(manifest, (*key, "uri"))
        elif found == "file" and kind == "chroot" and path and path.endswith("/"):
            manifest.refuse((*key, "uri"), f"is a file, so it cannot be {path}", "Mount a folder.")
        if not path or path == "/":
            continue
        for above in map(str, PurePosixPath(path).parents):
            if rules.find(above, before=key) == "file":
                manifest.refuse((*key, "path"), f"is below the file {above}", "Choose another.")
        if normpath(path) == "/dev" and rules.find("/dev/tty") == "absent":
            manifest.refuse(
                (*key, "path"), "hides /dev/tty, which Gramine opens", "Mount below it."
            )
    if manifest.get("fs.start_dir") == "" or (
        rules.start != "/" and rules.find(rules.start) in ("absent", "file")
    ):
        manifest.refuse("fs.start_dir", "is no folder in the enclave", "Mount one there.")


def _check_loader(manifest: Manifest, rules: FileRules) -> None:
    for key in READ_AT_START:
        if (found := _found(manifest, rules, key)) == "absent":
            _absent(manifest, key)
        elif found == "folder":
            manifest.refuse(key, "is a folder", "Name a file.")
        elif found == "file":
            path = next(filter(rules.root.exists, rules.on_host(manifest.written(key))), "")
            with suppress(OSError):
                _check_contents(manifest, key, Path(rules.root.host(path)))
    log = manifest.get("loader.log_file")
    if log is not None and manifest.get("loader.log_level", "error") not in ("none", None):
        paths = rules.on_host(f"./{log}" if log.startswith(("file:", "dev:")) else log)
        if any(map(os.path.isdir, paths)) or not any(map(os.path.isdir, map(dirname, paths))):
            manifest.refuse(
                "loader.log_file", "cannot be made", "Name a file in a folder that exists."
            )


def _check_contents(manifest: Manifest, key: Key, path: Path) -> None:
    if not path.is_file():
        return
    if key == _LIBOS:
        if not linking(str(path)):
            manifest.refuse(key, "is not a library OS", "Remove it: Gramine's is the default.")
        return
    *words, rest = path.read_bytes().split(b"\0")
    if rest or (key == _VARIABLES and not all(b"=" in word for word in words)):
        form = "NAME=VALUE" if key == _VARIABLES else "arguments"
        fix = "Write it with gramine-argv-serializer."
        manifest.refuse(key, f"does not hold {form}, each ending in a zero byte", fix)
