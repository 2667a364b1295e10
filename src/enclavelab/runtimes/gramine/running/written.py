"""Trying a template that `configure` wrote, with nothing else from its folder.

A checkout holds the template, but not the key, the encrypted data or the start script. So the job's
own files are encrypted with the throw-away key, no key is fetched, and the manifest's shell runs a
script made from the job. The file lists and every other mount and key stay as they are.
"""

import re
from pathlib import Path

from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text
from enclavelab.jobs import Job
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.data.extracting import TOP
from enclavelab.runtimes.gramine.data.pf_crypt import THROWAWAY_KEY
from enclavelab.runtimes.gramine.keys import is_encrypted
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.running.document import Document, allow, get, host_path, put
from enclavelab.runtimes.gramine.writing.files import FINISHED_MARK, SEALING_KEY
from enclavelab.runtimes.gramine.writing.program import (
    START_SCRIPT,
    program_of,
    script_text,
    scripted_variables,
)
from enclavelab.runtimes.gramine.writing.provisioning import KEY_NAME, LIBRARY
from enclavelab.runtimes.gramine.writing.template import literal

_COPY = re.compile(r"file:/.*?\.encrypted/files(/.*)", re.DOTALL)
_KEY = re.compile(r"\{\{[^{}]*\bkey_file\b[^{}]*\}\}")
_CERTIFICATE = re.compile(r'"file:/(?:[^"\\\n]|\\.)*\.key-server\.crt"')
_KEY_NAMES = (KEY_NAME, SEALING_KEY, "throwaway")
# The script's text comes in this variable, so that no file holds its secrets.
_TEXT = "ENCLAVELAB_START"
_STAND_IN = f'set -- "${_TEXT}"; unset {_TEXT}; eval "$1"\n'


def can_stand_alone(manifest: Manifest) -> bool:
    """Whether it is such a template, and has encrypted data."""
    mounts = [mount for mount in manifest.get("fs.mounts") or () if isinstance(mount, dict)]
    return manifest.path.suffix == ".template" and any(
        mount.get("path") == FINISHED_MARK for mount in mounts
    )


def renderable(path: Path) -> str:
    """Rendering reads the key and hashes the key server's certificate, so each gets a stand-in."""
    text = _KEY.sub(THROWAWAY_KEY.hex(), read_text(path, "manifest"))
    return _CERTIFICATE.sub(lambda _: literal(f"file:{path}"), text)


def use_the_jobs_own(document: Document, job: Job, profile: Profile) -> dict[str, str]:
    """Point the encrypted mounts at the plain originals. Returns variables for the launch."""
    mounts = [mount for mount in get(document, "fs.mounts") if mount["path"] != FINISHED_MARK]
    put(document, "fs.mounts", mounts)
    for mount in filter(is_encrypted, mounts):
        name = mount.get("key_name")
        if name not in _KEY_NAMES:
            raise BadInput(
                f"The mount {mount['path']} has a key that configure does not provide: {name}.",
                f'Give it key_name = "{KEY_NAME}".',
            )
        if mount["path"] == START_SCRIPT:
            mount.clear()
            mount |= {"path": START_SCRIPT, "uri": f"file:{_stand_in()}"}
            allow(document, mount["uri"])
        elif copy := _COPY.fullmatch(mount["uri"]):
            mount["uri"] = f"file:{TOP * bool(job.target.image)}{copy[1]}"
    if not job.target.image:
        _anchor(document, job.cwd())
    fixed, argv = get(document, "loader.env", {}), get(document, "loader.argv", [])
    if fixed.pop("SECRET_PROVISION_CONSTRUCTOR", None):
        fixed["LD_PRELOAD"] = fixed.get("LD_PRELOAD", "").removeprefix(LIBRARY).removeprefix(":")
    if START_SCRIPT not in argv:
        return {}
    put(document, f"loader.env.{_TEXT}", {"passthrough": True})
    variables = scripted_variables(argv, job.variables())
    return {_TEXT: script_text(program_of([profile]), variables, argv[0] == "bash")}


def _stand_in() -> Path:
    def make(folder: Path) -> list[Path]:
        (folder / "start").write_text(_STAND_IN, encoding="utf-8")
        return [folder / "start"]

    return cached("scripts", _STAND_IN, make) / "start"


def _anchor(document: Document, cwd: Path) -> None:
    """Make relative URIs absolute, since the run starts in the folder of its encrypted copy."""

    def anchored(uri: str) -> str:
        if not uri.startswith("file:") or uri.startswith("file:/"):
            return uri
        return f"file:{host_path(uri, cwd)}{'/' * uri.endswith('/')}"

    put(document, "fs.root.uri", anchored(get(document, "fs.root.uri", "file:.")))
    for key in ("fs.mounts", "sgx.trusted_files", "sgx.allowed_files"):
        entries = get(document, key, [])
        for index, entry in enumerate(entries):
            if isinstance(entry, str):
                entries[index] = anchored(entry)
            elif "uri" in entry:
                entry["uri"] = anchored(entry["uri"])
