"""Run by the Containerfile, in the stage that has Gramine and sees the program's image at /image.

It renders the manifest, hashes the trusted files, signs, and leaves in /out what is to be added to
the image. It needs only Python 3.8 and Gramine's own modules.
"""

from __future__ import annotations

import datetime
import hashlib
import importlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

IMAGE, INPUT, OUT, KEY = "/image", "/input", "/out", "/run/secrets/signing-key"
HOME = "/gramine/host"
"""Where Gramine is in the new image."""
MOST_LINKS = 40


class Tree:
    """The files that the container will have. `places` says where each part of it is now."""

    def __init__(self, places: dict[str, str]) -> None:
        self.places = places

    def placed(self, real: str) -> str:
        top = max((top for top in self.places if f"{real}/".startswith(f"{top}/")), key=len)
        return self.places[top] + real[len(top) :]

    def find(self, path: str, follow: bool = True) -> str:
        """Links are followed inside the tree, never to this stage's own files."""
        real, left, links = "", path.split("/")[::-1], 0
        while left:
            name = left.pop()
            if name == "..":
                real = real.rpartition("/")[0]
            elif name not in ("", "."):
                place = self.placed(f"{real}/{name}")
                if not ((left or follow) and os.path.islink(place)):
                    real = f"{real}/{name}"
                elif (links := links + 1) > MOST_LINKS:
                    return ""
                else:
                    target = os.readlink(place)
                    real = "" if target.startswith("/") else real
                    left += target.split("/")[::-1]
        return self.placed(real)

    def files(self, path: str) -> Iterator[str]:
        """Those that an entry of sgx.trusted_files stands for.

        Gramine's own --chroot drops absolute links, and renames what is below a linked folder.
        """
        if not path.endswith("/"):
            yield path
            return
        found = self.find(path)
        names = set(os.listdir(found) if os.path.isdir(found) else ())
        names |= {top[len(path) :].split("/")[0] for top in self.places if top.startswith(path)}
        for inner in sorted(path + name for name in names):
            if os.path.isfile(self.find(inner)):
                yield inner
            elif not os.path.islink(self.find(inner, follow=False)):
                yield from self.files(f"{inner}/")

    def digest(self, path: str) -> str:
        if not os.path.isfile(found := self.find(path)):
            sys.exit(f"{path} is trusted, but is not in the image or its volumes. Configure again.")
        digest = hashlib.sha256()
        with open(found, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()


def add(source: str, name: str) -> str:
    """Copy a file or folder into the new image, and give its path there."""
    target = f"{OUT}{HOME}/{name}"
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.isdir(source):
        # Links may lead out of the folder, so their files are copied. These are for linkers only.
        unused = shutil.ignore_patterns("*.a", "*.o")
        shutil.copytree(source, target, ignore=unused, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)
        os.chmod(target, 0o755)
    return f"{HOME}/{name}"


def add_with_libraries(program: str, name: str) -> None:
    """The image may have another C library or none, so the program brings this stage's.

    The loader starts each child as /proc/self/exe, so the file itself must name the new ld.so.
    """
    listing = subprocess.run(["ldd", program], check=True, stdout=subprocess.PIPE, text=True).stdout
    for library, path in re.findall(r"(\S+) => (/\S+)", listing):
        add(path, f"lib/{os.path.basename(library)}")
    [interpreter] = re.findall(r"^\s*(/\S+)", listing, re.MULTILINE)
    old, new = interpreter.encode() + b"\0", add(interpreter, "ld.so").encode() + b"\0"
    with open(OUT + add(program, name), "r+b") as file:
        start = file.read().find(old)
        if start < 0 or len(new) > len(old):
            sys.exit(f"Cannot give {program} another ld.so. Choose another GRAMINE_IMAGE.")
        file.seek(start)
        file.write(new.ljust(len(old), b"\0"))


def relocate(manifest: Any, tree: Tree, installed: str, added: dict[str, str]) -> None:
    """Add what the manifest names outside the image, have it name the copies, and hash."""
    trusted = manifest["sgx"]["trusted_files"]
    for entry in (manifest["loader"]["entrypoint"], *manifest["fs"]["mounts"], *trusted):
        path = entry.get("uri", "")[len("file:") :]
        if path.startswith(f"{installed}/"):
            entry["uri"] = "file:" + add(path, path[len(installed) + 1 :])
        elif path in added:
            entry["uri"] = "file:" + add(f"{INPUT}/{added[path]}", added[path])
    paths = dict.fromkeys(p for entry in trusted for p in tree.files(entry["uri"][len("file:") :]))
    trusted[:] = [{"uri": f"file:{path}", "sha256": tree.digest(path)} for path in paths]


def build(
    loader: str,
    libcs: list[str],
    volumes: dict[str, str],
    copied: dict[str, str],
    texts: dict[str, str],
) -> None:
    """`loader` is sgx or direct. The tables are by paths in the manifest, and give where each
    volume is mounted, the names of further files in /input, and the text of files to make."""
    graminelibos = importlib.import_module("graminelibos")  # Only that stage has it.
    os.umask(0o022)
    installed = os.path.realpath(graminelibos._CONFIG_PKGLIBDIR)
    for libc in libcs:
        if not os.path.isdir(f"{installed}/runtime/{libc}"):
            print(
                f"WARNING: this Gramine has no {libc}, so the program keeps its own and every "
                f"syscall will trap. Give a GRAMINE_IMAGE that was built with -Dlibc={libc}."
            )
    with open(f"{INPUT}/template", encoding="utf-8") as file:
        variables = {"direct": int(loader == "direct")}
        manifest = graminelibos.Manifest.from_template(file.read(), variables)
    entrypoint = manifest["loader"]["entrypoint"]
    entrypoint["uri"] = "file:" + os.path.realpath(entrypoint["uri"][len("file:") :])
    tree = Tree({"": IMAGE, HOME: OUT + HOME, **volumes})
    for path, text in texts.items():
        copied[path] = os.path.basename(path)
        with open(f"{INPUT}/{copied[path]}", "w", encoding="utf-8") as file:
            file.write(text)
    relocate(manifest, tree, installed, copied)
    manifest.check()
    libpal = OUT + add(f"{installed}/{loader}/libpal.so", "libpal.so")
    name = f"{OUT}{HOME}/app.manifest" + ".sgx" * (loader == "sgx")
    with open(name, "wb") as output:
        manifest.dump(output)
    if loader == "direct":
        add(f"{installed}/direct/loader", "loader")
        return
    add_with_libraries(f"{installed}/sgx/loader", "loader")
    add_with_libraries(shutil.which("env") or "env", "env")
    signature = graminelibos.get_tbssigstruct(name, datetime.date.today(), libpal, verbose=True)
    signature.sign(graminelibos.sign_with_local_key, KEY)
    with open(f"{OUT}{HOME}/app.sig", "wb") as output:
        output.write(signature.to_bytes())
