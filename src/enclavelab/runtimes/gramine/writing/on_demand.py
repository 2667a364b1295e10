"""What a program loads only when it comes to need it, which one run cannot show in full."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from enclavelab.runtimes.elf import dependencies
from enclavelab.runtimes.gramine.writing.template import fault, unnameable_file
from enclavelab.runtimes.gramine.writing.usage import Use, is_library

PYTHON = "Python imports modules on demand."
GCONV = "The C library loads character sets on demand."
LOCALES, ZONES, LOCAL_TIME = "/usr/lib/locale", "/usr/share/zoneinfo", "/etc/localtime"
_DIRECTORIES = {
    r".*?/lib(64)?/python\d[\d.]*t?": PYTHON,
    r".*?/(site|dist)-packages": PYTHON,
    r"/.*/gconv": GCONV,
    rf"{LOCALES}/[^/]+": "The C library loads each part of a locale on demand.",
    ZONES: "Time zones are loaded on demand.",
    r".*/(apache2|httpd|nginx)/modules|/usr/lib(64)?/lighttpd": "The server's modules.",
    r".*/(ossl-modules|engines-[\d.]+)": "OpenSSL loads providers on demand.",
    r"/usr/(lib|share)(/[^/]+)?/(perl5?|perl-base|ruby|php)": "Modules are loaded on demand.",
    r".*?/node_modules": "Node.js loads modules on demand.",
    r"/usr/lib/jvm/[^/]+/(lib|conf)": "Java loads classes and libraries on demand.",
}
_NAME_FILES = ("nsswitch.conf", "passwd", "group", "hosts", "host.conf", "gai.conf", "services")
_NSS = "The C library loads these when it looks up a user or a host."


def directories(uses: Mapping[str, Use]) -> dict[str, str]:
    """Those to trust whole, each with the reason."""
    patterns = [(re.compile(f"({p})/", re.DOTALL), reason) for p, reason in _DIRECTORIES.items()]
    folders = {path if use.directory else os.path.dirname(path) for path, use in uses.items()}
    found = {
        match[1]: reason
        for folder in folders
        for pattern, reason in patterns
        if (match := pattern.match(f"{folder}/"))
    }
    if PYTHON in found.values():
        found[f"{LOCALES}/C.utf8"] = "Python turns to this locale when none is set."
    if LOCAL_TIME in uses:  # A zone that it cannot read is taken for UTC, with no error.
        found[ZONES] = _DIRECTORIES[ZONES]
    return {
        folder: reason
        for folder, reason in sorted(found.items())
        if os.path.isdir(folder)
        and not any(str(up) in found for up in PurePosixPath(folder).parents)
    }


def files(
    uses: Mapping[str, Use], whole: Mapping[str, str], search: Sequence[str]
) -> dict[str, str]:
    """Single files that no recording used but a later run may, each with the reason."""
    found: dict[str, str] = {}
    if "/etc/nsswitch.conf" in uses or any(reason == PYTHON for reason in whole.values()):
        modules = (glob.glob(f"{glob.escape(folder)}/libnss_*.so.2") for folder in search)
        names = [*next(filter(None, modules), []), *(f"/etc/{name}" for name in _NAME_FILES)]
        found |= dict.fromkeys(filter(os.path.isfile, names), _NSS)
    unwinders = filter(os.path.isfile, (f"{folder}/libgcc_s.so.1" for folder in search))
    if unwinder := next(unwinders, None):
        found[unwinder] = "The C library loads this when a thread exits early or is cancelled."
    plugins = [
        path
        for folder, reason in whole.items()
        if reason != GCONV  # Its hundreds of modules need only each other.
        for path in files_below(folder)
        if is_library(path)
    ]
    needed = dependencies([*plugins, *filter(is_library, found)], search)
    return dict.fromkeys(needed, "Libraries of the modules that are loaded on demand.") | found


def files_below(folder: str) -> Iterator[str]:
    """As gramine-manifest finds them: links to directories are not followed."""
    for path in (os.path.join(root, name) for root, _, names in os.walk(folder) for name in names):
        if fault(path) and os.path.isfile(path):
            raise unnameable_file(path)
        yield path
