"""The list of an image's files, in the form that Occlum's `copy_bom` reads."""

import json
import os
import re
from collections import defaultdict
from pathlib import PurePosixPath

from enclavelab.configure.image import Image

# Occlum has its own builds of these, which copy_bom puts in their place.
_LIBC = re.compile(
    r"ld-(linux-x86-64|musl-x86_64|2\.\d+)\.so.*|libc\.so|libc\.musl-.*"
    r"|lib(c|m|dl|rt|pthread|util|resolv|nss_files|nss_dns)(\.so\.\d+|-2\.\d+\.so)"
)
_IN_A_NEW_IMAGE = {
    *("bin", "dev", "etc", "ext2", "host", "lib", "lib64", "opt", "proc", "root", "sbin", "tmp")
}


def bom_text(image: Image, cwd: str) -> tuple[str, list[str]]:
    """The list, and the paths left out of it because copy_bom would not take them as they are."""
    left_out = [path for path in (*image.files, *image.folders) if not _is_plain(path)]
    files = [f for f in image.files if _is_plain(f) and not _LIBC.fullmatch(os.path.basename(f))]
    folders = list(filter(_is_plain, image.folders))
    lines = ["# What the program used, for copy_bom, which adds Occlum's own libc.", "targets:"]
    lines += ["  - target: /", f"    mkdirs: {_quoted([folder[1:] for folder in folders])}"]
    if links := _links([*files, *folders], cwd):
        lines += ["    # A program starts in /, so these keep its relative paths working."]
        lines += ["    createlinks:"]
        lines += [f"      - {_quoted({'src': f'{cwd}/{n}', 'linkname': n})}" for n in links]
    by_folder = defaultdict(list)
    for path in files:
        by_folder[os.path.dirname(path)].append(path)
    for folder, paths in by_folder.items():
        lines += [f"  - target: {_quoted(folder)}", "    copy:", "      - files:"]
        lines += [f"          - {_quoted(path)}" for path in paths]
    return "\n".join(lines) + "\n", left_out


def _links(paths: list[str], cwd: str) -> list[str]:
    """The names in the working folder that the root of the image does not have already."""
    inside = (PurePosixPath(path) for path in paths if path.startswith(f"{cwd}/"))
    taken = _IN_A_NEW_IMAGE | {PurePosixPath(path).parts[1] for path in paths}
    return sorted({path.relative_to(cwd).parts[0] for path in inside} - taken)


def _is_plain(path: str) -> bool:
    return "$" not in path and path.isprintable()


def _quoted(data: object) -> str:
    """JSON is also YAML."""
    return json.dumps(data, ensure_ascii=False)
