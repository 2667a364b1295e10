"""Paths in an image resolve inside it, wherever its links point."""

import os
import random
import subprocess
import sys

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.core.files import under
from enclavelab.core.shared_folders import is_shared
from enclavelab.jobs.root import HOST, ImageRoot, Volume
from enclavelab.runtimes.configuring.private_keys import holds_private_key
from enclavelab.runtimes.elf import dependencies, linking


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def read(root, path):
    with root.open(path) as file:
        return file.read().decode()


@pytest.fixture
def tree(tmp_path):
    write(tmp_path / "tree/etc/passwd", "the image's")
    return tmp_path / "tree"


@pytest.mark.parametrize("target", ["/etc", "../../../../../../../../etc", "/../etc/.", "etc"])
def test_a_link_leads_to_the_file_of_the_image(tree, target):
    (tree / "link").symlink_to(target)
    root = ImageRoot(tree)
    assert read(root, "/link/passwd") == read(root, "/../link/../etc/passwd") == "the image's"
    assert root.realpath("/link/passwd") == "/etc/passwd"
    assert root.islink("/link")
    assert root.readlink("/link") == target
    assert root.listdir("/link") == ["passwd"]


def test_what_only_the_host_has_is_absent(tree, tmp_path):
    outside = write(tmp_path / "outside", "the host's")
    targets = {"absolute": outside, "up": "../outside", "proc": f"/proc/self/root{outside}"}
    for name, target in (targets | {"loop": "loop"}).items():
        (tree / name).symlink_to(target)
    root = ImageRoot(tree)
    for path in (outside, "/../outside", "/absolute", "/up", "/proc", "/loop", "/loop/x", "/\0"):
        assert not root.exists(path)
        assert not os.path.lexists(root.host(path))
    assert root.lexists("/absolute")
    assert root.lexists("/loop")
    assert root.which("sh", os.defpath) is None
    assert linking(sys.executable, root) is None
    assert linking(sys.executable)


def test_volumes_land_where_the_links_of_the_image_lead(tree, tmp_path):
    (tree / "run").mkdir()
    (tree / "var").symlink_to("/run")
    write(tree / "run/data/hidden")
    write(tmp_path / "data/rows", "rows")
    (tmp_path / "data/out").symlink_to("/etc/passwd")
    data = Volume(source=str(tmp_path / "data"), target="/var/data")
    one = Volume(source=str(write(tmp_path / "one.conf", "one")), target="/opt/app/a.conf")
    root = ImageRoot(tree, [data, one])
    assert root.host("/run/data/rows") == str(tmp_path / "data/rows")
    assert read(root, "/var/data/out") == read(root, "/var/data/../../etc/passwd") == "the image's"
    assert read(root, "/opt/app/a.conf") == "one"
    assert not root.exists("/run/data/hidden")
    assert not root.exists("/var/data/../one.conf")
    assert (root.volume_of("/var/data/rows"), root.volume_of("/var/data/out")) == (data, None)
    assert root.glob("/o*/*/*.conf") == ["/opt/app/a.conf"]
    files = [os.path.join(at, name) for at, _, names in root.walk("/") for name in names]
    assert files == ["/etc/passwd", "/opt/app/a.conf", "/run/data/out", "/run/data/rows"]


def test_a_volume_that_no_profile_could_hold_is_refused():
    with pytest.raises(BadInput, match="not UTF-8"):
        Volume(source=os.fsdecode(b"/d\xff"), target="/data")


def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        HOST.open(tmp_path / "pipe")


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs chroot")
def test_it_finds_what_the_kernel_finds_after_chroot(tmp_path):
    chance, names = random.Random(1), ["a", "b", "c", "d", "e"]

    def some_path():
        parts = chance.choices([*names, "..", "."], k=chance.randint(1, 4))
        return "/" * chance.randint(0, 1) + "/".join(parts)

    def fill(folder, depth):
        folder.mkdir()
        (folder / "e").touch()
        for name in ("c", "d"):
            (folder / name).symlink_to(some_path())
        for name in ("a", "b") if depth else ():
            fill(folder / name, depth - 1)

    fill(tmp_path / "tree", 4)
    paths, root = [f"/{some_path()}" for _ in range(2000)], ImageRoot(tmp_path / "tree")
    code = (
        "import os, sys; os.chroot(sys.argv[1])\n"
        "for p in sys.argv[2:]: print(os.stat(p).st_ino if os.path.exists(p) else 0)"
    )
    inodes = subprocess.check_output([sys.executable, "-c", code, root.tree, *paths]).split()
    found = {path: int(inode) for path, inode in zip(paths, inodes, strict=True) if int(inode)}
    assert len(found) > 200
    assert {path: root.stat(path).st_ino for path in found} == found
    for place in filter(os.path.lexists, map(root.host, paths)):
        assert under(place, root.tree)
        assert os.path.realpath(place) == place


def test_libraries_keys_and_shared_folders_are_those_of_the_image(tree, tmp_path):
    key = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64
    ours, theirs = write(tmp_path / "ours", key), write(tmp_path / "theirs")
    write(tree / str(ours)[1:]), write(tree / str(theirs)[1:], key)
    with open("/bin/true", "rb") as program:
        (tree / "program").write_bytes(program.read())
    write(tree / "own/libc.so.6")
    (tree / "data").symlink_to("/var/lib")
    root = ImageRoot(tree)
    assert [holds_private_key(str(path), root) for path in (ours, theirs)] == [False, True]
    assert dependencies(["/program"], ["/lib/x86_64-linux-gnu", "/own"], root) == {"/own/libc.so.6"}
    assert is_shared("/data", root)
    assert not is_shared("/own", root)
