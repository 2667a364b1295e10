"""The locale and time zone that the recording used, against what the manifest passes on."""

from collections.abc import Iterator

from enclavelab.core.locales import LOCALE_NAMES
from enclavelab.results.finding import Finding
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine.manifest.files import FileRules
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.writing.on_demand import ARCHIVE, LOCALES, ZONES
from enclavelab.runtimes.gramine.writing.template import literal
from enclavelab.runtimes.subject import Subject

_ENV = "loader.env"


def check(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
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
    if FileRules(manifest, profile.run.cwd, profile.root).mounts_gramine_libc:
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
        yield subject.remark(ReviewId.LOST_LOCALE, "warning", _ENV, message, f"Set {keys}.")
