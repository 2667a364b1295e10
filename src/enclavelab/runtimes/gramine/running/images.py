"""Running an image's program on the host, from a copy of its files that lasts for one run.

Their URIs are relative to the run's folder, so one signature serves any number of runs at once.
"""

import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path

from enclavelab.core.cache import cache_folder
from enclavelab.core.errors import BadInput
from enclavelab.core.nesting import leaves
from enclavelab.jobs import Job
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.data.extracting import TOP, copy_listed, in_image
from enclavelab.runtimes.gramine.manifest.reading import parse_manifest, read_manifest
from enclavelab.runtimes.gramine.running.document import Document, render
from enclavelab.runtimes.gramine.writing.images import expected_folders
from enclavelab.runtimes.gramine.writing.template import ROOT
from enclavelab.runtimes.gramine.writing.usage import used_paths


def work_folder(job: Job) -> Path:
    """Where Gramine's tools run. The working directory of an image is not on the host."""
    return cache_folder() if job.target.image else job.cwd()


def require_root(path: Path, defines: Mapping[str, str]) -> None:
    """Any other manifest would run the host's files, and not the image's."""
    table = read_manifest(path, {**defines, ROOT: TOP}).table
    if not any(in_image(value) for _, value in leaves(table)):
        raise BadInput(
            f"{path} names the files of this machine, and the job's are in an image.",
            f"Give a template whose URIs start with file:{{{{ {ROOT} }}}}/, as configure writes.",
        )


def rendered(tool: Path, text: str, job: Job, defines: Mapping[str, str], fix: str) -> Document:
    defines = {**defines, ROOT: TOP}
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache_folder()) as folder:
        table = parse_manifest(text, Path(folder, "app.manifest.template"), defines).table
        fill(Path(folder), table, job, None)
        return tomllib.loads(render(tool, text, Path(folder), defines, fix))


def fill(folder: Path, document: Document, job: Job, profile: Profile | None) -> None:
    root = job.root()
    folders = expected_folders(used_paths([profile]), root) if profile else []
    copy_listed(document, root, str(folder / TOP), folders)
