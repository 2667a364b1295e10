"""What a manifest takes from an image besides its files, and what it cannot take."""

import re
from collections.abc import Iterator, Mapping, Sequence

from enclavelab.core.secrets import secrets_among
from enclavelab.core.units import first_few
from enclavelab.jobs.accounts import account_in
from enclavelab.jobs.contained import image_environment
from enclavelab.jobs.root import ImageRoot, ImageUse, Root
from enclavelab.profiles.summary import is_kernel_path
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.writing.usage import Use

HOSTS, HOSTS_COPY = "/etc/hosts", "/etc/hosts.gramine"
HOSTS_TEXT = "127.0.0.1 localhost\n::1 localhost\n"
_HOSTNAME = "/etc/hostname"
_FIRST_USER_PORT = 1024
NULL_DEVICE = "dev:/dev/null"
_OUTPUT = re.compile(r"/dev/(stdout|stderr|null)|/(dev|proc/self|proc/1)/fd/[12]")


def engine_files(root: Root) -> list[str]:
    """Those that a container engine writes at each start, so that no hash would hold."""
    return [path for path in (HOSTS, _HOSTNAME) if root.is_image and not root.volume_of(path)]


def linked_logs(uses: Mapping[str, Use], root: Root) -> list[str]:
    """Links to the output. That is mostly a pipe, and Gramine opens none of the host's by name."""
    opened = (path for path, use in uses.items() if root.is_image and use.opened)
    links = (path for path in opened if not is_kernel_path(path) and root.islink(path))
    return [path for path in links if _OUTPUT.fullmatch(root.realpath(path))]


def lost_logs(uses: Mapping[str, Use], root: Root) -> Iterator[str]:
    if logs := [path for path in linked_logs(uses, root) if root.realpath(path) != "/dev/null"]:
        yield (
            f"The image links {first_few(logs)} to its output. Gramine cannot do that, so what is "
            "written there is discarded. To keep it, have the program write to /dev/stdout or "
            "/dev/stderr by those names."
        )


def expected_folders(uses: Mapping[str, Use], root: Root) -> list[str]:
    return sorted(path for path, use in uses.items() if use.directory and root.isdir(path))


def user_of(image: ImageUse) -> tuple[int, int]:
    opened = image.opened()
    account = account_in(ImageRoot(opened.root), opened.user)
    return account.uid, account.gid


def variables_of(request: Request) -> dict[str, tuple[str, str]]:
    """The image's, but for those that the user sets. Each has its reason."""
    secret = secret_variables(request)
    found = _environment(request).items()
    return {name: (text, "As in the image.") for name, text in found if name not in secret}


def secret_variables(request: Request) -> list[str]:
    """The host has the image, so these cannot be hidden from it. They stay out of our files."""
    found = _environment(request).items()
    return [name for name, text in found if secrets_among({name: text}) and not _steers(name)]


def _steers(name: str) -> bool:
    return name.startswith("LD_") or name == "GLIBC_TUNABLES"


def _environment(request: Request) -> dict[str, str]:
    if not (image := request.profiles[0].run.image):
        return {}
    found = image_environment(image.opened())
    given = {*request.env, *request.pass_env, *request.private_env}
    return {name: text for name, text in found.items() if name not in given}


def notes(request: Request, uses: Mapping[str, Use], secrets: Sequence[str]) -> Iterator[str]:
    root = request.root
    if not root.is_image:
        return
    if exposed := secret_variables(request):
        yield (
            f"The image's {first_few(exposed)} may be secret, so the manifest takes the value from "
            "the host. A container has it. Elsewhere, export it before the start."
        )
    exposed += (path for path in secrets if not root.volume_of(path))
    if exposed:
        yield (
            f"Whoever has the image can read {first_few(exposed)} in it. Take a secret out of the "
            "image, and bring it in with --volume or a job's target.env."
        )
    yield from lost_logs(uses, root)
    if (port := request.profiles[0].run.port) and port < _FIRST_USER_PORT:
        yield (
            f"Outside a container, only root may listen on port {port}. To start it as another "
            f"user, first run `sudo sysctl net.ipv4.ip_unprivileged_port_start={port}`, or record "
            f"it on a port from {_FIRST_USER_PORT} up."
        )
    if HOSTS in uses and HOSTS in engine_files(root):
        yield (
            f"In the enclave, {HOSTS} names only localhost. To add hosts, list them all in a file, "
            f"and give --volume FILE:{HOSTS}."
        )
    if _HOSTNAME in uses and _HOSTNAME in engine_files(root):
        yield (
            f"The enclave cannot read {_HOSTNAME}. If the program needs it, put the name in a "
            f"file, and give --volume FILE:{_HOSTNAME}."
        )
