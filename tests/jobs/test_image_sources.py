"""Where images come from, and their cache. Servers are the test's own, on loopback."""

import base64
import gzip
import json
import os
import stat
import subprocess
import sys
import tarfile
from contextlib import contextmanager

import pytest

from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.jobs.images import absolute_reference, cache, cached_image, open_image, opening
from images import (
    INDEX,
    digest_of,
    entry,
    folder,
    layer,
    registry,
    skopeo,
    symlink,
    write_blob,
    write_layout,
    write_manifest,
    write_tags,
)
from support import need
from users import AS_NOBODY

ONE, TWO = [layer({"version": b"1"})], [layer({"version": b"2"})]


@pytest.fixture(autouse=True)
def _alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    monkeypatch.chdir(tmp_path)


def version(reference, digest=None):
    return (open_image(reference, digest).root / "version").read_text()


def several_platforms(layout, *architectures):
    builds = [
        write_manifest(layout, [layer({"version": name.encode()})], architecture=name)
        | {"platform": {"os": "linux", "architecture": name}}
        for name in architectures
    ]
    index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": builds}
    write_tags(layout, latest=write_blob(layout, index, INDEX))
    return f"oci:{layout}:latest"


def test_the_configuration_is_read(tmp_path):
    ports = {"8080/tcp": {}, "53/udp": {}, "80": {}}
    config = {"Entrypoint": None, "Cmd": ["a", "b"], "Env": ["A=b=c", "B"], "User": "7:8"}
    image = open_image(
        write_layout(tmp_path, ONE, ExposedPorts=ports, WorkingDir="../x/", **config)
    )
    assert (image.entrypoint, image.command, image.env) == ((), ("a", "b"), {"A": "b=c"})
    assert (image.workdir, image.user, image.ports) == ("/x", "7:8", (80, 8080))


@pytest.mark.parametrize(
    ("copy", "options"),
    [
        ("oci-archive:{}:v1", []),
        ("docker-archive:{}:svc:v1", []),
        ("dir:{}", []),
        ("oci:{}:v1", ["--dest-compress-format", "zstd"]),
    ],
)
def test_what_skopeo_writes_opens_by_its_spelling_and_by_its_path(tmp_path, copy, options):
    source = write_layout(tmp_path / "layout", ONE, Cmd=["x"])
    skopeo("copy", *options, source, copy.format("svc.tar"))
    assert version("svc.tar") == "1"
    image = open_image(copy.format("svc.tar"))
    assert (image.reference, image.command) == (copy.format(tmp_path / "svc.tar"), ("x",))
    assert image.digest == digest_of(skopeo("inspect", "--config", "--raw", image.reference))
    assert open_image("svc.tar").reference == f"{copy.partition(':')[0]}:{tmp_path}/svc.tar"


def saved(**tags):
    """What `docker save` writes. The second layer repeats the first, and so is a link."""
    files, listed = {}, []
    for tag, (content,) in tags.items():
        rootfs = {"type": "layers", "diff_ids": [digest_of(content)] * 2}
        config = json.dumps({"architecture": "amd64", "os": "linux", "rootfs": rootfs}).encode()
        name, layers = f"{digest_of(config)[7:]}.json", [f"{tag}{n}/layer.tar" for n in (1, 2)]
        files |= {name: config, layers[0]: content, layers[1]: symlink(f"../{layers[0]}")}
        listed.append({"Config": name, "RepoTags": [f"svc:{tag}"], "Layers": layers})
    return layer(files | {"manifest.json": json.dumps(listed).encode()})


def test_one_of_several_images_must_be_named(tmp_path):
    (tmp_path / "svc.tar").write_bytes(saved(latest=ONE, two=TWO))
    names = ["svc", "svc:two", "docker.io/library/svc:two", "@0"]
    assert [version(f"docker-archive:svc.tar:{name}") for name in names] == ["1", "2", "2", "1"]
    assert open_image("svc.tar:svc:two").name == "svc:two"
    with pytest.raises(BadInput, match="that you want: svc:latest, svc:two"):
        open_image("svc.tar")
    write_tags(tmp_path, one=write_manifest(tmp_path, ONE), two=write_manifest(tmp_path, TWO))
    assert version("oci:.:two") == "2"
    with pytest.raises(BadInput, match="that you want: one, two"):
        open_image("oci:.")
    with pytest.raises(BadInput, match="Did you mean 'two'"):
        open_image("oci:.:twoo")


def test_a_compressed_archive_is_read_again_only_once_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "_SETTLED_SECONDS", -1)
    (tmp_path / "svc.tgz").write_bytes(gzip.compress(saved(a=ONE)))
    assert version("svc.tgz") == "1"
    with monkeypatch.context() as patch:
        patch.delattr(opening, "_from_compressed")
        assert version("svc.tgz") == "1"
    (tmp_path / "svc.tgz").write_bytes(gzip.compress(saved(a=TWO), 0))
    assert version("svc.tgz") == "2"


def test_only_amd64_is_taken(tmp_path):
    assert version(several_platforms(tmp_path, "arm64", "amd64")) == "amd64"
    with pytest.raises(BadInput, match="built for linux/arm64, linux/s390x, not linux/amd64"):
        open_image(several_platforms(tmp_path, "arm64", "s390x"))
    with pytest.raises(BadInput, match="built for linux/arm64, not"):
        open_image(write_layout(tmp_path, ONE, architecture="arm64"))


@pytest.mark.parametrize("part", range(3))
def test_every_part_is_checked_against_its_digest(tmp_path, part):
    reference = write_layout(tmp_path, ONE, compress=("gzip", gzip.compress))
    blob = sorted(tmp_path.glob("blobs/*/*"))[part]
    data = blob.read_bytes()
    blob.write_bytes(data + b" " if data.startswith(b"{") else data[:4] + b"time" + data[8:])
    with pytest.raises(BadInput, match=f"does not match its digest, sha256:{blob.name}"):
        open_image(reference)


def test_other_content_cannot_be_cached_under_an_images_digest(tmp_path):
    with pytest.raises(BadInput, match="does not match its digest"):
        open_image(write_layout(tmp_path, ONE, compress=("gzip", lambda _: gzip.compress(TWO[0]))))


def test_a_layout_cannot_name_a_file_outside_itself(tmp_path):
    write_layout(tmp_path / "layout", ONE)
    (tmp_path / "layout/blobs").rename(tmp_path / "elsewhere")
    (tmp_path / "layout/blobs").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(BadInput, match="leads outside its folder"):
        open_image("layout")
    write_tags(tmp_path / "layout", latest={"digest": "sha256:../../../canary"})
    with pytest.raises(BadInput, match="its index is not valid"):
        open_image("layout")


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("nginx:1.27", "docker://nginx:1.27 for a registry, docker-daemon:nginx:1.27"),
        ("docker:nginx", "docker://nginx for a registry"),
        ("https://example.org/svc", "docker://example.org/svc for"),
        ("oci-archiv:x.tar", "Did you mean 'oci-archive:x.tar'"),
        ("docker-daemon:--help", "does not say where"),
        ("missing.tar", "No such file"),
        ("text", "not a tar archive"),
        ("exported.tar", "docker export"),
        ("short.tar", "cut short"),
        ("pipe", "not a regular file"),
        ("", "empty"),
    ],
)
def test_a_wrong_name_gets_its_fix(tmp_path, reference, words):
    (tmp_path / "text").write_text("hello")
    (tmp_path / "exported.tar").write_bytes(ONE[0])
    (tmp_path / "short.tar").write_bytes(saved(a=ONE)[:3000])
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BadInput, match=words):
        open_image(reference)


def test_a_path_starts_from_the_folder_given(tmp_path):
    (base := tmp_path / "a:b").mkdir()
    write_layout(base / "layout", ONE)
    assert version(absolute_reference("oci:layout:latest", base)) == "1"
    assert absolute_reference("docker://host/svc:1", base) == "docker://host/svc:1"


def test_a_password_in_a_name_is_refused_and_not_repeated():
    with pytest.raises(BadInput, match="skopeo login") as caught:
        open_image("docker://me:hunter2@127.0.0.1:1/svc")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("reference", "tool"), [("docker://127.0.0.1:1/a", "skopeo"), ("docker-daemon:a:1", "docker")]
)
def test_a_missing_tool_is_named(tmp_path, monkeypatch, reference, tool):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match=f"needs {tool}, which is not on the PATH.\nInstall"):
        open_image(reference)


def test_a_registry(tmp_path):
    with registry(tmp_path) as host:
        name = f"docker://{host}/svc:v1"
        skopeo("copy", write_layout(tmp_path / "layout", ONE), name)
        first = open_image(name)
        assert (version(name), first.name) == ("1", f"{host}/svc:v1")
        skopeo("copy", "--all", several_platforms(tmp_path / "layout", "arm64", "amd64"), name)
        assert version(name) == "amd64"
        with pytest.raises(BadInput, match="name and tag"):
            open_image(f"docker://{host}/svc:v2")
    assert open_image(name, first.digest) == first
    assert version(f"{name}@{first.repo_digest}") == "1"
    with pytest.raises(BadInput, match="Check the registry's address"):
        open_image(name)


def test_a_registrys_password_is_used_and_kept_nowhere(tmp_path):
    users = subprocess.check_output([need("htpasswd", "apache2-utils"), "-nbBC4", "me", "hunter2"])
    (tmp_path / "users").write_bytes(users)
    with registry(tmp_path, auth={"htpasswd": {"realm": "x", "path": f"{tmp_path}/users"}}) as host:
        name = f"docker://{host}/svc:v1"
        skopeo("copy", "--dest-creds=me:hunter2", write_layout(tmp_path / "layout", ONE), name)
        with pytest.raises(BadInput, match="skopeo login"):
            open_image(name)
        token = base64.b64encode(b"me:hunter2").decode()
        (tmp_path / "auth.json").write_text(json.dumps({"auths": {host: {"auth": token}}}))
        kept = repr(open_image(name))
    kept += "".join(path.read_text() for path in cache.images_folder().rglob("*.json"))
    assert name in kept
    assert "hunter2" not in kept
    assert token not in kept


@pytest.mark.skipif(os.geteuid() != 0, reason="writing to a store needs subordinate ids")
def test_podmans_store(tmp_path):
    name = f"containers-storage:[vfs@{tmp_path}/store+{tmp_path}/run]localhost/svc:v1"
    for layers, expected in [(ONE, "1"), (TWO, "2")]:
        skopeo("copy", write_layout(tmp_path / "layout", layers), name)
        assert version(name) == expected
    assert open_image(name).name == "localhost/svc:v1"


def test_dockers_store_is_saved_from_only_when_the_tag_has_moved(tmp_path, monkeypatch):
    """The client is a stand-in, which answers the two commands that Docker documents."""
    (tmp_path / "docker").write_text(
        '#!/bin/sh\ncase "$1 $2 $3" in\n'
        '"image inspect --format") echo "sha256:$(sha256sum < held | cut -c-64)";;\n'
        '"image save --output") cp held "$4"; echo >> saves;;\nesac\n'
    )
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for layers, expected in [(ONE, "1"), (ONE, "1"), (TWO, "2")]:
        (tmp_path / "held").write_bytes(saved(v1=layers))
        assert version("docker-daemon:svc:v1") == expected
    assert (tmp_path / "saves").read_text() == "\n\n"


def test_a_moved_tag_is_noticed_and_a_digest_holds(tmp_path):
    first = open_image(reference := write_layout(tmp_path, ONE))
    write_layout(tmp_path, TWO)
    assert (version(reference), version(reference, first.digest)) == ("2", "1")
    assert cache.remove(first.digest)
    assert cached_image(first.digest) is None
    with pytest.raises(BadInput, match="is now another image"):
        open_image(reference, first.digest)


def test_a_cached_image_is_private_and_needs_no_layer(tmp_path):
    first = open_image(reference := write_layout(tmp_path, ONE))
    (tmp_path / "blobs" / digest_of(ONE[0]).replace(":", "/")).unlink()
    assert open_image(reference) == first
    assert stat.S_IMODE(cache.images_folder().stat().st_mode) == 0o700


OPENER = """
import sys
from enclavelab.jobs.images import open_image, unpacking
def finish(tree):
    print("unpacking", flush=True)
    input()
unpacking.Tree.finish = finish
print((open_image(sys.argv[1]).root / "version").read_text(), flush=True)
input()
"""


@contextmanager
def opener(reference):
    """A process that waits for a line in the middle of unpacking, and then holds the image."""
    command = [sys.executable, "-c", OPENER, reference]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as process:
        try:
            yield process
        finally:
            process.kill()


def test_processes_share_one_unpacking_and_survive_a_killed_one(tmp_path, capsys):
    reference = write_layout(tmp_path, ONE)
    with opener(reference) as killed:
        assert killed.stdout.readline() == "unpacking\n"
    assert not cache.entries()
    with opener(reference) as first:
        assert first.stdout.readline() == "unpacking\n"
        with opener(reference) as second:
            assert run(["images", "--clear"]) == 0
            assert len(list(cache.images_folder().glob("scratch-*"))) == 1
            first.stdin.write("\n")
            assert (first.stdout.readline(), second.stdout.readline()) == ("1\n", "1\n")
            assert run(["images", "--clear"]) == 0
            assert "which a running command is using" in capsys.readouterr().out
    assert version(reference) == "1"


def test_the_command_lists_and_clears(tmp_path, capsys):
    one, two = (open_image(write_layout(tmp_path / n, v)) for n, v in [("a", ONE), ("b", TWO)])
    assert run(["images", "--clear", "nothing"]) == 2
    assert run(["images", "--clear", one.digest[7:19]]) == run(["images"]) == 0
    shown = capsys.readouterr().out
    assert (one.reference in shown, two.reference in shown) == (False, True)
    assert run(["images", "--clear"]) == run(["images"]) == 0
    assert "There are no images" in capsys.readouterr().out
    assert not two.root.exists()
    assert not list(cache.images_folder().rglob("*.json"))


def test_an_ordinary_user_fetches_and_clears_what_only_root_could_read(nobody, public_path):
    lower = {"a": folder(0), "a/b": entry(mode=0, uid=5), "a/c": entry(data=b"3", mode=0)}
    upper = {"a/.wh.b": b"", "a/d": folder(0o500), "a/d/null": entry(tarfile.CHRTYPE)}
    code = (
        "import sys; from enclavelab.jobs.images import open_image, clearing\n"
        "print((open_image(sys.argv[1]).root / 'a/c').read_text(), *clearing.clear_images())"
    )
    environment = nobody.options["env"] | {"HOME": str(public_path / "home")}
    environment["XDG_RUNTIME_DIR"] = str(public_path)
    with registry(public_path) as host:
        name = f"docker://{host}/svc:v1"
        skopeo("copy", write_layout(public_path / "layout", [layer(lower), layer(upper)]), name)
        command = [nobody.python, "-c", code, name]
        said = subprocess.check_output(command, cwd=public_path, env=environment, **AS_NOBODY)
    assert said.startswith(b"3 Removed 1 image")
    assert os.listdir(public_path / "home/.cache/enclavelab/images") == ["notes"]
