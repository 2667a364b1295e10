"""Trying a template that `configure` wrote, with nothing else from its folder.

A checkout holds the template, but not the key, the encrypted data or the start script. So the job's
own files are encrypted with the throw-away key, and the program is started without the script or
a key server. The mounts, the file lists and every other key stay as they are.
"""

import re
from pathlib import Path

from enclavelab.core.files import read_text
from enclavelab.jobs import Job
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.data.extracting import TOP
from enclavelab.runtimes.gramine.data.pf_crypt import THROWAWAY_KEY
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.manifest.start_script import scripted_variables
from enclavelab.runtimes.gramine.running import environment
from enclavelab.runtimes.gramine.running.document import Document, get, host_path, put
from enclavelab.runtimes.gramine.writing.program import START_SCRIPT, program_of
from enclavelab.runtimes.gramine.writing.template import literal

_MARK = "/gramine/encrypted"
_COPY = re.compile(r"file:/.*?\.encrypted/files(/.*)", re.DOTALL)
_KEY = re.compile(r"\{\{[^{}]*\bkey_file\b[^{}]*\}\}")
_CERTIFICATE = re.compile(r'"file:/(?:[^"\\\n]|\\.)*\.key-server\.crt"')
_KEY_LIBRARY = re.compile(r"^libsecret_prov_attest\.so:?")


def can_stand_alone(manifest: Manifest) -> bool:
    """Whether it is such a template, and has encrypted data."""
    mounts = (mount for mount in manifest.get("fs.mounts") or () if isinstance(mount, dict))
    return manifest.path.suffix == ".template" and any(m.get("path") == _MARK for m in mounts)


def renderable(path: Path) -> str:
    """Rendering reads the key and hashes the key server's certificate, so each gets a stand-in."""
    text = _KEY.sub(THROWAWAY_KEY.hex(), read_text(path, "manifest"))
    return _CERTIFICATE.sub(lambda _: literal(f"file:{path}"), text)


def use_the_jobs_own(document: Document, path: Path, job: Job, profile: Profile) -> None:
    """Point the encrypted mounts at the plain originals, and do what the start script would."""
    mounts = [m for m in get(document, "fs.mounts") if m["path"] not in (_MARK, START_SCRIPT)]
    for mount in mounts:
        if copy := _COPY.fullmatch(mount.get("uri", "")):
            mount["uri"] = f"file:{TOP * bool(job.target.image)}{copy[1]}"
    put(document, "fs.mounts", mounts)
    if not job.target.image:
        _anchor(document, job.cwd())
    fixed = get(document, "loader.env", {})
    if fixed.pop("SECRET_PROVISION_CONSTRUCTOR", None):
        fixed["LD_PRELOAD"] = _KEY_LIBRARY.sub("", fixed.get("LD_PRELOAD", ""))
    if START_SCRIPT in get(document, "loader.argv", []):
        program, variables = program_of([profile]), scripted_variables(path, job)
        put(document, "libos.entrypoint", program.entrypoint)
        put(document, "loader.argv", program.argv)
        variables = {name: text for name, text in variables.items() if name not in fixed}
        fixed |= environment.for_image(variables)
        environment.pass_only(document, variables)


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
