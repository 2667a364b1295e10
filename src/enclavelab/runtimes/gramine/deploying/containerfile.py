"""The Containerfile, the script that it runs, and the commands that build it."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

from enclavelab.runtimes.gramine.deploying.builder import HOME, IMAGE, INPUT, KEY, OUT
from enclavelab.runtimes.gramine.deploying.service import Mount, Service
from enclavelab.runtimes.gramine.writing.images import HOSTS_COPY, HOSTS_TEXT

_GRAMINE_IMAGE = "gramineproject/gramine:stable-noble"
_SECRET = os.path.basename(KEY)
# SGX demands this size and exponent.
_MAKE_KEY = 'umask 077; test -e "$0" || { mkdir -p "${0%/*}" && openssl genrsa -3 -out "$0" 3072; }'


def engine(service: Service) -> str:
    only_podman = shutil.which("podman") and not shutil.which("docker")
    is_podmans = service.base.reference.startswith("containers-storage:")
    return "podman" if only_podman or is_podmans else "docker"


def base_name(service: Service) -> tuple[str, list[list[str]]]:
    """What FROM can name, and the commands that make it so."""
    reference, digest = service.base.reference, service.base.digest
    if service.pinned:
        return f"{reference.removeprefix('docker://').partition('@')[0]}@{service.pinned}", []
    # FROM takes no digest but a registry's, so the tag stands for it.
    name = f"localhost/{service.label}-base:{digest.partition(':')[2][:12]}"
    store = "containers-storage" if engine(service) == "podman" else "docker-daemon"
    return name, [["skopeo", "copy", reference, f"{store}:{name}"]]


def containerfile(
    service: Service, copied: Sequence[str], arguments: Sequence[str], has_direct: bool
) -> str:
    """`copied` are further files beside it that go into the image."""
    name = service.name
    lines = [
        "# Adds Gramine to the program's image and signs it. Written by enclavelab.",
        "# Build with --no-cache: a cached layer keeps its signature when the key has changed.",
        "",
        "# Any image with Gramine 1.8 or later will do. The enclave runs its code, so pin it.",
        "# Podman and Buildah need its full name, unless they are set to search Docker Hub.",
        f"ARG GRAMINE_IMAGE={_GRAMINE_IMAGE}",
        f"ARG APP_IMAGE={base_name(service)[0]}",
        "",
        "# Nothing is run in the program's image, so it needs no shell.",
        "FROM ${APP_IMAGE} AS app",
        "",
        "FROM ${GRAMINE_IMAGE} AS tools",
        "USER 0",
        f"COPY {name}.build.py {INPUT}/build.py",
        f"COPY {name}.manifest.template {INPUT}/template",
        *(f"COPY {each} {INPUT}/{each}" for each in copied),
    ]
    for loader in ["direct"] * has_direct + ["sgx"]:
        lines += ["", *_stages(service, loader), f"CMD {json.dumps([*arguments])}"]
    return "\n".join(lines) + "\n"


def _stages(service: Service, loader: str) -> Iterator[str]:
    mounts = [f"type=bind,from=app,target={IMAGE}"]
    for context, mount in _hashed(service).items():
        mounts.append(f"type=bind,from={context}{_part(mount)},target=/{context}")
    start = [f"{HOME}/loader", f"{HOME}/libpal.so", "init", f"{HOME}/app"]
    if loader == "direct":
        yield "# With --target direct: for trying it without SGX, and with no protection."
        yield "# It needs --security-opt seccomp=FILE, with Gramine's docker_seccomp_aug_2022.json."
    else:
        yield "# The key is there only while this one step runs, and so is in no layer."
        mounts.append(f"type=secret,id={_SECRET},required=true")
        # In ENV, these would reach a health check or a shell, which have the image's libraries.
        variables = ["-u", "LD_PRELOAD", f"LD_LIBRARY_PATH={HOME}/lib"]
        start[:0] = [f"{HOME}/ld.so", "--library-path", f"{HOME}/lib", f"{HOME}/env", *variables]
    yield f"FROM tools AS for-{loader}"
    flags = "".join(f"--mount={mount} \\\n    " for mount in mounts)
    yield f"RUN {flags}{json.dumps(['python3', f'{INPUT}/build.py', loader])}"
    yield ""
    yield f"FROM app AS {loader}"
    yield f"COPY --from=for-{loader} {OUT}{HOME} {HOME}"
    yield "STOPSIGNAL SIGTERM"
    yield f"ENTRYPOINT {json.dumps(start)}"


def _hashed(service: Service) -> dict[str, Mount]:
    """By the name of the build context that brings it."""
    hashed = (mount for mount in service.mounts if mount.is_hashed)
    return {f"volume{number}": mount for number, mount in enumerate(hashed, 1)}


def _part(mount: Mount) -> str:
    """A context is a folder. Only the one file is taken from it, if its name needs no quoting."""
    name = os.path.basename(mount.volume.source)
    return f",source={name}" if mount.is_file and re.fullmatch(r"[\w.+-]+", name, re.ASCII) else ""


def build_script(service: Service, libcs: Sequence[str], copied: Mapping[str, str]) -> str:
    """The user's paths are here, as Python's literals, so the Containerfile expands none."""
    volumes = {}
    for context, mount in _hashed(service).items():
        below = mount.is_file and not _part(mount)
        name = os.path.basename(mount.volume.source)
        volumes[mount.volume.target] = f"/{context}/{name}" if below else f"/{context}"
    given = ([*libcs], volumes, dict(copied), {HOSTS_COPY: HOSTS_TEXT})
    call = f"build(sys.argv[1], {', '.join(map(ascii, given))})"
    return f"{files(__package__).joinpath('builder.py').read_text()}\n\n{call}\n"


def ignore_file(service: Service, copied: Sequence[str]) -> str:
    kept = [f"{service.name}.build.py", f"{service.name}.manifest.template", *copied]
    heading = "# Keys and data beside the Containerfile are not sent to the builder.\n*\n"
    return heading + "".join(f"!{name}\n" for name in kept)


def build_commands(service: Service) -> list[list[str]]:
    """The key is the one that gramine-sgx-sign uses, since sealed data depends on it."""
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    key = os.path.abspath(f"{folder}/gramine/enclave-key.pem")
    build = [engine(service), "build", "--no-cache", "-f", f"{service.name}.Containerfile"]
    for context, mount in _hashed(service).items():
        source = mount.volume.source
        source = os.path.dirname(source) if mount.is_file else source
        build += ["--build-context", f"{context}={source}"]
    build += ["--secret", f"id={_SECRET},src={key}", "-t", service.tag, "."]
    return [*base_name(service)[1], ["sh", "-c", _MAKE_KEY, key], build]


def signature_command(service: Service) -> list[str]:
    """The key server reads NAME.sig to know which enclave may have the key."""
    script = f'c=$("$0" create "$1") && "$0" cp "$c:{HOME}/app.sig" "$2" && "$0" rm "$c"'
    return ["sh", "-c", script, engine(service), service.tag, f"{service.name}.sig"]
