"""The list of an image's files, in the form that Occlum's `copy_bom` reads."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from enclavelab.core.files import under
from enclavelab.core.locales import LOCALE_NAMES
from enclavelab.runtimes.configuring.image import Image

GLIBC = "/opt/occlum/glibc"
"""The prefix of Occlum's glibc, under which it looks for everything that it loads later."""
# Occlum has its own builds of these, which copy_bom puts in their place.
_LIBC = re.compile(
    r"ld-(linux-x86-64|musl-x86_64|2\.\d+)\.so.*|libc\.so|libc\.musl-.*"
    r"|lib(c|m|dl|rt|pthread|util|resolv|nss_(files|dns|compat))(\.so\.\d+|-2\.\d+\.so)"
)
# glibc loads these to look up a host or a user, so copy_bom does not find them. A recording
# need not show them either: from 2.34 on they are part of the host's libc.
_NAME_SERVICE = ("libnss_files.so.2", "libnss_dns.so.2", "libnss_compat.so.2", "libresolv.so.2")
_CHARACTER_SETS = re.compile(r"(/usr)?/lib(64|/x86_64-linux-gnu)?/gconv(/.*)?")
_LOCAL_TIME, _ZONES, _LOCALES = "/etc/localtime", "/usr/share/zoneinfo", "/usr/lib/locale"
_DATA = {_ZONES: "share", _LOCALES: "lib", "/usr/share/locale": "share"}
"""The host's folders, and the one under `GLIBC` in which each is looked for."""
_IN_A_NEW_IMAGE = {
    *("bin", "dev", "etc", "ext2", "host", "lib", "lib64", "opt", "proc", "root", "sbin", "tmp")
}


def bom_text(image: Image, cwd: str, variables: Collection[str] = ()) -> str:
    """`variables` are those that may have other values than in the recording."""
    whole = [_ZONES] * ("TZ" in variables)
    whole += [_LOCALES] * any(name in variables for name in LOCALE_NAMES)
    whole = list(filter(os.path.isdir, whole))
    files = [
        path
        for path in filter(_is_plain, image.files)
        if not (_LIBC.fullmatch(os.path.basename(path)) or _CHARACTER_SETS.fullmatch(path))
        and not any(under(path, folder) for folder in whole)
    ]
    folders = list(filter(_is_plain, image.folders))
    lines = ["# What the program used, for copy_bom, which adds Occlum's own libc.", "targets:"]
    lines += ["  - target: /", f"    mkdirs: {_quoted([folder[1:] for folder in folders])}"]
    if links := [link for link in _links(image, cwd) if _is_plain(link)]:
        lines += ["    # A program starts in /, so these keep its relative paths working."]
        lines += _linked(links)
    by_folder = defaultdict(list)
    for path in files:
        by_folder[os.path.dirname(path)].append(path)
    for folder, paths in by_folder.items():
        lines += _copied(folder, "files", paths)
    for folder in whole:
        lines += _copied(os.path.dirname(folder), "dirs", [folder])
    if image.glibc:
        lines += _for_glibc([*image.files, *whole], _LOCALES in whole)
    return "\n".join(lines) + "\n"


def further_commands(image: Image, cwd: str, root: str) -> list[list[str]]:
    """For the names that copy_bom would not take as they are, such as those with a '$'."""
    files = [path for path in image.files if not _is_plain(path)]
    folders = {*map(os.path.dirname, files), *(f for f in image.folders if not _is_plain(f))}
    links = (link for link in _links(image, cwd) if not _is_plain(link))
    return [
        *(["mkdir", "-p", root + folder] for folder in sorted(folders)),
        *(["cp", "-pL", path, root + path] for path in files),
        *(["ln", "-s", link, f"{root}/{os.path.basename(link)}"] for link in links),
    ]


def _for_glibc(paths: list[str], any_locale: bool) -> Iterator[str]:
    yield "  # What Occlum's glibc loads on demand, and looks for under its own prefix."
    yield from _copied(f"{GLIBC}/lib", "files", [f"{GLIBC}/lib/{name}" for name in _NAME_SERVICE])
    if any_locale or any(map(_CHARACTER_SETS.fullmatch, paths)):
        yield from _copied(f"{GLIBC}/lib", "dirs", [f"{GLIBC}/lib/gconv"])
    if _LOCAL_TIME in paths:
        yield from _copied(f"{GLIBC}/etc", "files", [_LOCAL_TIME])
    for folder, place in _DATA.items():
        if any(under(path, folder) for path in paths):
            yield f"  - target: {_quoted(f'{GLIBC}/{place}')}"
            yield from _linked([folder])


def _copied(target: str, kind: str, paths: list[str]) -> list[str]:
    start = [f"  - target: {_quoted(target)}", "    copy:", f"      - {kind}:"]
    return start + [f"          - {_quoted(path)}" for path in paths]


def _linked(paths: list[str]) -> list[str]:
    links = ({"src": path, "linkname": os.path.basename(path)} for path in paths)
    return ["    createlinks:", *(f"      - {_quoted(link)}" for link in links)]


def _links(image: Image, cwd: str) -> list[str]:
    """The paths in the working folder whose names the root of the image does not have already."""
    paths = [*image.files, *image.folders]
    inside = (PurePosixPath(path) for path in paths if path.startswith(f"{cwd}/"))
    taken = _IN_A_NEW_IMAGE | {PurePosixPath(path).parts[1] for path in paths}
    names = {path.relative_to(cwd).parts[0] for path in inside} - taken
    return [f"{cwd}/{name}" for name in sorted(names)]


def _is_plain(path: str) -> bool:
    return "$" not in path and path.isprintable()


def _quoted(data: object) -> str:
    """JSON is also YAML."""
    return json.dumps(data, ensure_ascii=False)
