"""Locales, character sets and time zones, which Gramine's glibc seeks where it was installed.

It finds none there, and falls back to ASCII and UTC without a word. Where glibc has a variable
for a folder, that names the host's. The rest is mounted at the path that glibc was built with.
"""

import os
from collections.abc import Collection, Mapping

from enclavelab.core.files import under
from enclavelab.core.locales import LOCALE_NAMES
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.elf import SYSTEM_LIBRARIES
from enclavelab.runtimes.gramine.writing import on_demand
from enclavelab.runtimes.gramine.writing.on_demand import LOCAL_TIME, LOCALES, ZONES
from enclavelab.runtimes.gramine.writing.template import Item, Jinja
from enclavelab.runtimes.gramine.writing.usage import Use

ARCHIVE = f"{LOCALES}/locale-archive"
_MESSAGES = "/usr/share/locale"
# Gramine's build gives glibc its own prefix, and PREFIX/LIBDIR/gramine/runtime/glibc as libdir.
_LIBDIR = "{{ gramine.pkglibdir }}/runtime/glibc"
_PREFIX = "{{ gramine.pkglibdir.as_posix().rsplit('/lib', 1)[0] }}"
_HAS_OWN = "has_libc and gramine.pkglibdir is defined"
_ELSEWHERE = "Gramine's C library would look for {} where Gramine is installed."


def with_locale_data(
    uses: Mapping[str, Use], request: Request, given: Mapping[str, str]
) -> dict[str, Use]:
    """With the files that another locale or time zone than the recording's will need."""
    recorded = request.profiles[0].run.locale_variables or {}
    changed = {name for name, value in given.items() if recorded.get(name) != value}
    changed.update(request.pass_env)
    paths = [ZONES] if "TZ" in changed else []
    if changed.intersection(LOCALE_NAMES):
        paths += (os.path.join(LOCALES, name) for name in _names_in(LOCALES))
        paths += [path for f in SYSTEM_LIBRARIES if os.path.isdir(path := f"{f}/gconv")][:1]
    further = (path for path in paths if path not in uses and os.path.exists(path))
    return {**uses, **{path: Use(directory=os.path.isdir(path)) for path in further}}


def search_variables(uses: Mapping[str, Use], own: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Each with its reason. `own` has the program's values, which come first, as on Linux."""
    whole = on_demand.directories(uses)
    # With LOCPATH set, glibc does not read the archive.
    has_locales = ARCHIVE not in uses and any(under(folder, LOCALES) for folder in whole)
    character_sets = [folder for folder, reason in whole.items() if reason == on_demand.GCONV]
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


def data_mounts(listed: Collection[str]) -> list[Item]:
    """For those of the trusted and allowed paths that no variable can lead to."""
    folders = tuple(path for path in listed if path.endswith("/"))
    return [
        Item(
            {"path": Jinja(inside), "uri": f"file:{source}"},
            f"Where Gramine's C library looks for {what}.",
            _HAS_OWN,
        )
        for what, inside, source, needed in (
            ("the locale archive", f"{_LIBDIR}/locale", LOCALES, ARCHIVE),
            ("the local time zone", f"{_PREFIX}/etc/localtime", LOCAL_TIME, LOCAL_TIME),
            ("translations and locale aliases", f"{_PREFIX}/share/locale", _MESSAGES, _MESSAGES),
        )
        if os.path.exists(needed)
        and (needed.startswith(folders) or any(under(path, needed) for path in listed))
    ]


def _names_in(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []
