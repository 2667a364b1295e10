"""Getting an image from a registry or Podman's store with skopeo, and from Docker with its client.

Those tools find the user's credentials themselves, so none passes through here.
"""

import re
import shutil
import subprocess
from pathlib import Path

from enclavelab.core.secrets import redact_text
from enclavelab.jobs.images.documents import (
    Manifest,
    Refused,
    digest_of,
    for_this_platform,
    parse,
    verified,
)
from enclavelab.jobs.images.layouts import MOST_HOPS, check_layers
from enclavelab.jobs.images.references import Reference

INSTALL_SKOPEO = "Install skopeo, as with 'sudo apt install skopeo' or 'sudo dnf install skopeo'."
_SAVE = "Or save the image with 'docker save NAME -o FILE' or 'podman save', and give that file."
_ANSWER_SECONDS = 120
_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?/")
_FIXES = {
    "unauthorized|authentication required|denied: |invalid username": (
        "Check the name. If the image is private, use 'skopeo login' or 'docker login' first."
    ),
    "x509|HTTP response to HTTPS": (
        "Put the registry's certificate in ~/.config/containers/certs.d/HOST:PORT/, or mark the "
        "registry as insecure in ~/.config/containers/registries.conf."
    ),
    "manifest unknown|name unknown|no such image": "Check the image's name and tag.",
    "not resolve to an image": "Give the name from 'podman images', as in localhost/NAME:TAG.",
    "docker daemon|docker API": f"Start Docker, and check that you may use it. {_SAVE}",
    "dial tcp": (
        "Check the registry's address, and the network. An image that is cached needs no "
        "network if you name it as docker://NAME@DIGEST."
    ),
}


def identify(reference: Reference) -> str:
    """A digest that changes whenever the image does. It is cheap to get."""
    if reference.transport == "docker-daemon":
        said = _run(["docker", "image", "inspect", "--format", "{{.Id}}", reference.name])
        return said.decode(errors="replace").strip()
    if reference.transport == "docker" and "@" in reference.name:
        return reference.name.partition("@")[2]
    return digest_of(_manifest(reference))


def fetch(reference: Reference, identity: str, folder: Path) -> Path:
    """Copy the image that `identify` saw into `folder`, and say where it is."""
    copy = folder / "image"
    if reference.transport == "docker-daemon":
        _run(["docker", "image", "save", "--output", str(copy), identity], patient=True)
        return copy
    if reference.transport == "docker":
        reference = _for_this_platform(reference, identity)
    options = ["--quiet", "--remove-signatures", *_plain_http(reference, "--src-tls-verify")]
    platform = ["--override-os", "linux", "--override-arch", "amd64"]
    command = ["skopeo", *platform, "--tmpdir", str(folder), "copy", *options]
    _run([*command, str(reference), f"dir:{copy}"], patient=True)
    return copy


def _for_this_platform(reference: Reference, digest: str) -> Reference:
    repository = re.sub(r":[^:/]*$", "", reference.name.partition("@")[0])
    for _ in range(MOST_HOPS):
        pinned = Reference("docker", f"{repository}@{digest}")
        manifest = parse(Manifest, verified(_manifest(pinned), digest), "manifest")
        if manifest.config:
            check_layers(manifest)
            if any(part.urls for part in (manifest.config, *manifest.layers)):
                raise Refused(
                    "it asks for a layer to be fetched from outside its registry",
                    "If you trust it, fetch it with 'skopeo copy', and give the copy.",
                )
            return pinned
        digest = for_this_platform(manifest.manifests).digest
    raise Refused("its indexes are nested too deeply")


def _manifest(reference: Reference) -> bytes:
    options = _plain_http(reference, "--tls-verify")
    return _run(["skopeo", "inspect", "--raw", *options, str(reference)])


def _plain_http(reference: Reference, flag: str) -> list[str]:
    """As with Docker, a registry on this machine needs no certificate."""
    local = reference.transport == "docker" and _LOOPBACK.match(reference.name)
    return [f"{flag}=false"] if local else []


def _run(command: list[str], *, patient: bool = False) -> bytes:
    tool = command[0]
    if not shutil.which(tool):
        install = INSTALL_SKOPEO if tool == "skopeo" else "Install Docker's command-line client."
        raise Refused(f"fetching it needs {tool}, which is not on the PATH", f"{install} {_SAVE}")
    timeout = None if patient else _ANSWER_SECONDS
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"{tool} got no answer in {timeout} s", "Check the network.") from None
    if done.returncode == 0:
        return done.stdout
    said = _complaint(done.stderr.decode(errors="replace")) or f"status {done.returncode}"
    fixes = (fix for pattern, fix in _FIXES.items() if re.search(pattern, said, re.IGNORECASE))
    raise Refused(f"{tool} failed ({said})", next(fixes, f"Check that {tool} can read it. {_SAVE}"))


def _complaint(output: str) -> str:
    last = output.strip().rpartition("\n")[2]
    if logged := re.search(r'msg="(.*)"', last):
        last = logged[1].replace('\\"', '"')
    # The query of an address may hold an account's name, or a signature that grants access.
    return redact_text(re.sub(r"(://[^\s?\"]*)\?[^\s\"]*", r"\1", last))[:600]
