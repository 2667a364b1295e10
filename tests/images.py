"""Small container images, made of this machine's files. Tests get them from `images`."""

import hashlib
import io
import json
import os
import re
import socket
import subprocess
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support import eventually, find_free_port, need

SOURCES = Path(__file__).parent / "image_sources"
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
_USERS = {
    "etc/passwd": b"root:x:0:0::/root:/bin/sh\napp:x:101:101::/srv:/bin/false\n"
    b"nonroot:x:65532:65532::/home/nonroot:/bin/false\n",
    "etc/group": b"root:x:0:\napp:x:101:\nnonroot:x:65532:\n",
}
_ENTRY = b"""#!/bin/sh
set -e
if [ "$(id -u)" = 0 ]; then
    chown app:app /srv
    exec su-exec app "$@"
fi
exec "$@"
"""
_UNUSED_MODULES = re.compile(
    r"test|idlelib|tkinter|turtle.*|lib2to3|ensurepip|distutils|pydoc.*|config-.*|unittest|venv"
    r"|xml.*|asyncio|multiprocessing|sitecustomize.*|.*\.opt-\d\.pyc"
)
_EXTENSIONS = ("_hashlib", "_json", "_bz2", "_lzma", "_queue", "_typing", "mmap", "resource")


def entry(kind=tarfile.REGTYPE, data=b"", **fields):
    """A layer's entry, with any fields of a TarInfo."""
    return {"type": kind, "mode": 0o644, "mtime": 1_700_000_000, "data": data} | fields


def folder(mode=0o755):
    return entry(tarfile.DIRTYPE, mode=mode)


def symlink(target):
    return entry(tarfile.SYMTYPE, linkname=str(target), mode=0o777)


def hardlink(target):
    return entry(tarfile.LNKTYPE, linkname=str(target))


def script(text):
    return entry(data=text, mode=0o755)


def layer(entries) -> bytes:
    """A tar of names, each with bytes, a file of this machine or an `entry`. Pairs may repeat."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, what in entries.items() if isinstance(entries, dict) else entries:
            if isinstance(what, Path):
                status = what.stat()
                mode, mtime = status.st_mode & 0o777, int(status.st_mtime)
                what = entry(data=what.read_bytes(), mode=mode, mtime=mtime)
            fields = entry(data=what) if isinstance(what, bytes) else dict(what)
            data, info = fields.pop("data"), tarfile.TarInfo(name)
            for field, value in (fields | {"size": len(data)}).items():
                setattr(info, field, value)
            tar.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def write_blob(layout: Path, content, media_type: str) -> dict:
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    path = layout / "blobs" / digest_of(data).replace(":", "/")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def write_manifest(layout: Path, layers, *, architecture="amd64", compress=None, **config) -> dict:
    """`config` has the image's own keys, such as Cmd. `compress` is a name and a function."""
    suffix, pack = (f"+{compress[0]}", compress[1]) if compress else ("", bytes)
    described = {
        "architecture": architecture,
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [digest_of(each) for each in layers]},
    }
    media_type = f"application/vnd.oci.image.layer.v1.tar{suffix}"
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": write_blob(layout, described, "application/vnd.oci.image.config.v1+json"),
        "layers": [write_blob(layout, pack(each), media_type) for each in layers],
    }
    return write_blob(layout, manifest, MANIFEST)


def write_tags(layout: Path, **tags: dict) -> None:
    named = [
        descriptor | {"annotations": {"org.opencontainers.image.ref.name": tag}}
        for tag, descriptor in tags.items()
    ]
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": named}))


def write_layout(layout: Path, layers, **options) -> str:
    """Write an OCI layout of one image, and return its reference."""
    write_tags(layout, latest=write_manifest(layout, layers, **options))
    return f"oci:{layout}:latest"


def skopeo(command: str, *arguments: str) -> bytes:
    options = ["--quiet", "--dest-tls-verify=false"] if command == "copy" else []
    return subprocess.check_output([need("skopeo", "skopeo"), command, *options, *arguments])


@contextmanager
def registry(home: Path, **settings):
    """Serve an empty registry on loopback, and give its HOST:PORT."""
    port = find_free_port()
    storage = {"filesystem": {"rootdirectory": str(home / "registry")}}
    settings |= {"version": "0.1", "storage": storage, "http": {"addr": f"127.0.0.1:{port}"}}
    (home / "registry.yml").write_text(json.dumps(settings))
    command = [need("docker-registry", "docker-registry"), "serve", home / "registry.yml"]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    # It would take variables such as REGISTRY_AUTH_FILE for settings of its own.
    with (
        (home / "registry.log").open("w") as log,
        subprocess.Popen(command, env={}, stdout=log, stderr=log) as server,
    ):
        try:
            assert eventually(lambda: server.poll() is not None or listening())
            assert server.returncode is None, (home / "registry.log").read_text()
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


def busybox() -> dict:
    program = Path(need("busybox", "busybox-static"))
    names = subprocess.check_output([program, "--list"], text=True).split()
    links = {f"bin/{name}": symlink("/bin/busybox") for name in names}
    return links | {"bin/busybox": program, "tmp": folder(0o1777)} | _USERS


def glibc(*programs: Path) -> dict:
    """The libraries that these programs load, laid out as on Debian."""
    listed = subprocess.check_output(["ldd", *programs], text=True)
    found = sorted(set(re.findall(r"=> (/\S+)", listed)))
    loader = "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"
    return {
        "lib": symlink("usr/lib"),
        "lib64": symlink("usr/lib64"),
        f"usr/{loader}": Path("/", loader),
        "usr/lib64/ld-linux-x86-64.so.2": symlink(f"/{loader}"),
        "etc/os-release": Path("/etc/os-release"),
        "tmp": folder(0o1777),
        **{f"usr/lib/x86_64-linux-gnu/{Path(path).name}": Path(path) for path in found},
        **_USERS,
    }


@dataclass(frozen=True)
class Built:
    reference: str
    layout: Path
    port: int
    """Where it serves HTTP, on loopback. The image exposes it."""
    outside: list[str]
    """The command that runs the same program with no image."""


class Images:
    """Each is built when it is first asked for."""

    def __init__(self, home: Path):
        self.home = home

    @cached_property
    def shell(self) -> Built:
        reference = write_layout(self.home / "shell", [layer(busybox())], Cmd=["sh"], Env=[PATH])
        return Built(reference, self.home / "shell", 0, [need("busybox", "busybox-static"), "sh"])

    @cached_property
    def python(self) -> Built:
        python = Path(need("/usr/bin/python3", "python3")).resolve()
        library = Path("/usr/lib", python.name)
        extensions = [
            path for name in _EXTENSIONS for path in library.glob(f"lib-dynload/{name}.*.so")
        ]
        files = [python, *extensions]
        for parent, folders, names in os.walk(library):
            folders[:] = sorted(name for name in folders if not _UNUSED_MODULES.fullmatch(name))
            wanted = (name for name in sorted(names) if not _UNUSED_MODULES.fullmatch(name))
            files += [Path(parent, name) for name in wanted if name.endswith((".py", ".pyc"))]
        runtime = {str(path)[1:]: path for path in files}
        runtime["usr/bin/python3"] = symlink(python.name)
        layers = [glibc(python, *extensions), runtime, {"app/server.py": SOURCES / "server.py"}]
        port = find_free_port()
        outside = ["/usr/bin/python3", str(SOURCES / "server.py"), str(port)]
        command = ["python3", "server.py", str(port)]
        config = {"Cmd": command, "WorkingDir": "/app", "Env": [PATH, "LANG=C.UTF-8"]}
        return self._server("python", layers, port, outside, **config)

    @cached_property
    def musl(self) -> Built:
        compiler = need("musl-gcc", "musl-tools")
        server = self._compile(compiler, "server.c", "musl-server")
        base = busybox() | {
            "lib/ld-musl-x86_64.so.1": Path("/lib/ld-musl-x86_64.so.1"),
            "lib/libc.musl-x86_64.so.1": symlink("ld-musl-x86_64.so.1"),
            "etc/os-release": b'NAME="Alpine Linux"\nID=alpine\nVERSION_ID=3.20.0\n',
            "sbin/su-exec": self._compile(compiler, "become.c", "su-exec"),
        }
        own = {"usr/bin/server": server, "entry.sh": script(_ENTRY), "srv/index.html": self._page}
        port = find_free_port()
        config = {"Entrypoint": ["/entry.sh"], "Cmd": ["server", str(port)], "Env": [PATH]}
        return self._server("musl", [base, own], port, [server, port, self._page], **config)

    @cached_property
    def go(self) -> Built:
        server, source = self.home / "go-server", SOURCES.parent / "services/go/server.go"
        command = [need("go", "golang-go"), "build", "-o", server, source]
        subprocess.run(command, check=True, env=os.environ | {"CGO_ENABLED": "0"})
        port = find_free_port()
        config = {"Entrypoint": ["/server"], "Cmd": [str(port)]}
        return self._server("go", [{"server": server}], port, [server, port], **config)

    @cached_property
    def distroless(self) -> Built:
        server = self._compile(need("gcc", "gcc"), "server.c", "glibc-server")
        layers = [glibc(server), {"app/server": server, "srv/index.html": self._page}]
        port = find_free_port()
        config = {"Entrypoint": ["/app/server", str(port)], "User": "nonroot", "Env": [PATH]}
        return self._server("distroless", layers, port, [server, port, self._page], **config)

    @cached_property
    def _page(self) -> Path:
        (self.home / "index.html").write_text("Hello from an image.\n")
        return self.home / "index.html"

    def _compile(self, compiler: str, source: str, name: str) -> Path:
        subprocess.run([compiler, "-O1", "-o", self.home / name, SOURCES / source], check=True)
        return self.home / name

    def _server(self, name, layers, port, outside, **config) -> Built:
        packed, exposed = [layer(each) for each in layers], {f"{port}/tcp": {}}
        reference = write_layout(self.home / name, packed, ExposedPorts=exposed, **config)
        return Built(reference, self.home / name, port, [str(word) for word in outside])
