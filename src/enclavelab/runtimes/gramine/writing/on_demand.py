"""What a program loads only when it comes to need it, which one run cannot show in full.

That includes locales, character sets and time zones. Gramine's glibc seeks those where it was
installed, finds none, and falls back to ASCII and UTC without a word. Where glibc has a variable
for a folder, that names the host's. The rest is mounted at the path that glibc was built with.
All time zones are trusted once the program asks for one, but of the translations only those that
the recording read.
"""

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from enclavelab.core.files import under
from enclavelab.core.locales import LOCALE_NAMES
from enclavelab.jobs.root import HOST, Root
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.elf import SYSTEM_LIBRARIES, dependencies
from enclavelab.runtimes.gramine.writing.python_packages import unused_folders
from enclavelab.runtimes.gramine.writing.template import Item, Jinja, fault, unnameable_file, uri
from enclavelab.runtimes.gramine.writing.usage import Use, is_library

PYTHON = (
    "Python imports modules on demand. These are its standard library, the packages that were "
    "imported, and those that they require."
)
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
ARCHIVE = f"{LOCALES}/locale-archive"
_MESSAGES = "/usr/share/locale"
# Gramine's build gives glibc its own prefix, and PREFIX/LIBDIR/gramine/runtime/glibc as libdir.
_LIBDIR = "{{ gramine.pkglibdir }}/runtime/glibc"
_PREFIX = "{{ gramine.pkglibdir.as_posix().rsplit('/lib', 1)[0] }}"
_HAS_OWN = "has_libc and gramine.pkglibdir is defined"
_ELSEWHERE = "Without this, Gramine's C library would find no {}, and would not say so."


def recorded_directories(uses: Mapping[str, Use]) -> dict[str, str]:
    """Those to trust whole that the paths show, even if they are not on this machine."""
    patterns = [(re.compile(f"({p})/", re.DOTALL), reason) for p, reason in _DIRECTORIES.items()]
    folders = {path if use.directory else os.path.dirname(path) for path, use in uses.items()}
    return {
        match[1]: reason
        for folder in folders
        for pattern, reason in patterns
        if (match := pattern.match(f"{folder}/"))
    }


def directories(uses: Mapping[str, Use], root: Root) -> dict[str, str]:
    """Those to trust whole, each with the reason."""
    found = recorded_directories(uses)
    if PYTHON in found.values():
        found[f"{LOCALES}/C.utf8"] = "Python turns to this locale when none is set."
    if LOCAL_TIME in uses:  # A zone that it cannot read is taken for UTC, with no error.
        found[ZONES] = _DIRECTORIES[ZONES]
    return {
        folder: reason
        for folder, reason in sorted(found.items())
        if root.isdir(folder) and not any(str(up) in found for up in PurePosixPath(folder).parents)
    }


def unused(uses: Mapping[str, Use], whole: Mapping[str, str], root: Root) -> set[str]:
    """The folders to leave out of those."""
    return unused_folders(
        [folder for folder, reason in whole.items() if reason == PYTHON], uses, root
    )


def files(
    uses: Mapping[str, Use],
    whole: Mapping[str, str],
    search: Sequence[str],
    apart: Collection[str],
    root: Root,
) -> dict[str, str]:
    """Single files that no recording used but a later run may, each with the reason."""
    found: dict[str, str] = {}
    if "/etc/nsswitch.conf" in uses or any(reason == PYTHON for reason in whole.values()):
        modules = (root.glob(f"{glob.escape(folder)}/libnss_*.so.2") for folder in search)
        names = [*next(filter(None, modules), []), *(f"/etc/{name}" for name in _NAME_FILES)]
        found |= dict.fromkeys(filter(root.isfile, names), _NSS)
    unwinders = filter(root.isfile, (f"{folder}/libgcc_s.so.1" for folder in search))
    if unwinder := next(unwinders, None):
        found[unwinder] = "The C library loads this when a thread exits early or is cancelled."
    plugins = [
        path
        for folder, reason in whole.items()
        if reason != GCONV  # Its hundreds of modules need only each other.
        for path in files_below(folder, root, apart)
        if is_library(path)
    ]
    needed = dependencies([*plugins, *filter(is_library, found)], search, root)
    return dict.fromkeys(needed, "Libraries of the modules that are loaded on demand.") | found


def files_below(folder: str, root: Root, apart: Collection[str] = ()) -> Iterator[str]:
    """As gramine-manifest finds them: links to directories are not followed."""
    for at, folders, names in (root.walk if root.is_image else os.walk)(folder):
        folders[:] = (name for name in folders if f"{at}/{name}" not in apart)
        for path in (os.path.join(at, name) for name in names):
            if fault(path) and root.isfile(path):
                raise unnameable_file(path)
            yield path


def with_locale_data(uses: Mapping[str, Use], request: Request) -> dict[str, Use]:
    """With the files that another locale or time zone than the recording's will need."""
    root, recorded = request.root, request.profiles[0].run.locale_variables or {}
    changed = {name for name, value in request.env.items() if recorded.get(name) != value}
    changed.update(request.pass_env)
    paths = [ZONES] if "TZ" in changed else []
    if changed.intersection(LOCALE_NAMES):
        paths += (os.path.join(LOCALES, name) for name in _names_in(LOCALES, root))
        paths += [path for f in SYSTEM_LIBRARIES if root.isdir(path := f"{f}/gconv")][:1]
    further = (path for path in paths if path not in uses and root.exists(path))
    return {**uses, **{path: Use(directory=root.isdir(path)) for path in further}}


def search_variables(
    uses: Mapping[str, Use], own: Mapping[str, str], root: Root = HOST
) -> dict[str, tuple[str, str]]:
    """Each with its reason. `own` has the program's values, which come first, as on Linux."""
    whole = directories(uses, root)
    # With LOCPATH set, glibc does not read the archive.
    has_locales = ARCHIVE not in uses and any(under(folder, LOCALES) for folder in whole)
    character_sets = [folder for folder, reason in whole.items() if reason == GCONV]
    found = {}
    for name, what, folders in (
        ("LOCPATH", "locales", [LOCALES] * has_locales),
        ("GCONV_PATH", "character sets", character_sets),
    ):
        if folders:
            search = dict.fromkeys([*filter(None, own.get(name, "").split(":")), *folders])
            found[name] = (":".join(search), _ELSEWHERE.format(what))
    if ZONES in whole and not own.get("TZDIR"):
        found["TZDIR"] = (ZONES, _ELSEWHERE.format("time zones"))
    return found


def data_mounts(listed: Collection[str], root: Root = HOST) -> list[Item]:
    """For those of the trusted and allowed paths that no variable can lead to."""
    folders = tuple(path for path in listed if path.endswith("/"))
    return [
        Item(
            {"path": Jinja(inside), "uri": uri(source, root)},
            f"Where Gramine's C library looks for {what}.",
            _HAS_OWN,
        )
        for what, inside, source, needed in (
            ("the locale archive", f"{_LIBDIR}/locale", LOCALES, ARCHIVE),
            ("the local time zone", f"{_PREFIX}/etc/localtime", LOCAL_TIME, LOCAL_TIME),
            ("translations and locale aliases", f"{_PREFIX}/share/locale", _MESSAGES, _MESSAGES),
        )
        if root.exists(needed)
        and (needed.startswith(folders) or any(under(path, needed) for path in listed))
    ]


def _names_in(folder: str, root: Root) -> list[str]:
    return sorted(root.listdir(folder)) if root.isdir(folder) else []
