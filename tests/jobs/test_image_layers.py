"""Applying layers. Each hostile one aims at a canary in the test's own folder."""

import bz2
import gzip
import lzma
import os
import stat
import subprocess
import tarfile

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from enclavelab.core.errors import BadInput
from enclavelab.jobs.images import cache, open_image
from images import entry, folder, hardlink, layer, symlink, write_layout
from support import need


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def unpack(tmp_path):
    def unpacked(*layers, **options):
        packed = [each if isinstance(each, bytes) else layer(each) for each in layers]
        return open_image(write_layout(tmp_path / "layout", packed, **options)).root

    return unpacked


def contents(root):
    found = {}
    for parent, folders, names in os.walk(root):
        for path in (root / parent / name for name in folders + names):
            what = os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
            found[str(path.relative_to(root))] = what
    return found


def state_of(outside):
    statuses = [path.lstat() for path in (outside, *sorted(outside.rglob("*")))]
    return contents(outside), [(s.st_mode, s.st_nlink, s.st_mtime_ns) for s in statuses]


@pytest.fixture
def outside(tmp_path):
    """A folder with a canary, which must be the same afterwards."""
    (place := tmp_path / "outside").mkdir()
    (place / "canary").write_bytes(b"alive")
    before = state_of(place)
    yield place
    assert state_of(place) == before


def climb_to(path, tmp_path):
    """From a tree that is being filled: cache/enclavelab/images/SCRATCH/new/root."""
    return "../" * 6 + str(path.relative_to(tmp_path))


def test_whiteouts_hide_only_lower_layers(unpack):
    lower = {"a/x": b"1", "a/y": b"2", "b/deep/x": b"3", "c": b"4", "d/x": b"5"}
    upper = {"a/.wh.x": b"", ".wh.b": b"", "c": b"new", ".wh.c": b"", "no/.wh.x": b""}
    upper |= {"d/y": b"6", ".wh.d": b""}
    expected = {"a": True, "a/y": b"2", "c": b"new", "d": True, "d/y": b"6"}
    assert contents(unpack(lower, upper)) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_an_opaque_folder_keeps_its_own_layer_wherever_the_mark_comes(unpack, order):
    upper = [("a/.wh..wh..opq", b""), ("a/sub/new", b"3")][::order]
    root = unpack({"a/old": b"1", "a/sub/old": b"2", "b": b"4"}, upper)
    assert contents(root) == {"a": True, "a/sub": True, "a/sub/new": b"3", "b": b"4"}


def test_layers_give_the_tree_that_umoci_gives(unpack, tmp_path):
    lower = {"usr/lib/a": b"1", "lib": symlink("/usr/lib"), "f": b"2", "g": hardlink("f")}
    lower |= {"d/x": b"3", "e": b"4", "o/x": b"5", "l": symlink("d")}
    upper = {"lib/b": b"6", "lib/.wh.a": b"", "f": b"7", "d": b"8", "e": folder(), "l": folder()}
    upper |= {"o/.wh..wh..opq": b"", "h": hardlink("/lib/b"), "./e/../i": b"9"}
    ours = contents(unpack(lower, upper))
    command = ["raw", "unpack", "--rootless", "--image", "layout:latest", "theirs"]
    subprocess.run([need("umoci", "umoci"), *command], cwd=tmp_path, check=True)
    assert ours == contents(tmp_path / "theirs")
    assert (ours["g"], ours["h"], ours["usr/lib/b"]) == (b"2", b"6", b"6")


def test_modes_times_and_special_files(unpack):
    root = unpack(
        {
            "closed": folder(0),
            "closed/shadow": entry(data=b"x", mode=0),
            "su": entry(mode=0o6755, mtime=1234, uid=77),
            "same": hardlink("su"),
            "tmp": folder(0o1777),
            "null": entry(tarfile.CHRTYPE, devmajor=1, devminor=3),
            "null2": hardlink("null"),
            "pipe": entry(tarfile.FIFOTYPE),
        }
    )
    modes = {name: stat.S_IMODE((root / name).stat().st_mode) for name in contents(root)}
    assert modes == {
        "closed": 0o700,
        "closed/shadow": 0o400,
        "su": 0o755,
        "same": 0o755,
        "tmp": 0o1777,
    }
    status = (root / "same").stat()
    assert (status.st_nlink, status.st_mtime, status.st_uid) == (2, 1234, os.geteuid())
    assert (root / "closed").stat().st_mtime == folder()["mtime"]


def in_frames(data):
    """As zstd:chunked has it: many frames, and then one to skip."""
    frames = (zstandard.compress(data[at : at + 700]) for at in range(0, len(data), 700))
    return b"".join(frames) + b"\x50\x2a\x4d\x18\x02\0\0\0ab"


@pytest.mark.parametrize(
    "pack", [gzip.compress, zstandard.compress, in_frames, lzma.compress, bz2.compress]
)
def test_compressed_layers(unpack, pack):
    root = unpack({"a": b"x" * 5000, "b": b"y"}, compress=("gzip", pack))
    assert contents(root) == {"a": b"x" * 5000, "b": b"y"}


def test_empty_and_unpadded_layers(unpack):
    assert contents(unpack(b"", {}, layer({"a": b"xyz"})[:515])) == {"a": b"xyz"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda tar: tar[:514],
        lambda tar: tar[:1100],
        lambda tar: tar[:1024] + b"?" * 512 + tar[1536:],
        lambda tar: b"\x1f\x8b\x08" + tar,
        lambda tar: layer({"x" * 9_000_000: b""}),
    ],
)
def test_a_damaged_layer_is_refused(unpack, damage):
    with pytest.raises(BadInput, match="a layer is damaged"):
        unpack(damage(layer({"a": b"xyz", "b": b"2"})))
    assert not cache.entries()
    assert not list(cache.images_folder().glob("scratch-*"))


@pytest.mark.parametrize("start", ["", "/", "a/../"])
def test_a_name_that_climbs_out_is_refused(unpack, outside, tmp_path, start):
    with pytest.raises(BadInput, match="outside the image"):
        unpack({start + climb_to(outside / "canary", tmp_path): b"dead"})


def test_an_absolute_name_starts_at_the_image(unpack, outside):
    assert contents(unpack({f"{outside}/canary": b"own"}))[f"{outside}/canary"[1:]] == b"own"


@pytest.mark.parametrize("relative", [False, True])
def test_a_link_that_points_out_leads_inside(unpack, outside, tmp_path, relative):
    target = climb_to(outside, tmp_path) if relative else str(outside)
    links = {name: symlink(target) for name in ("out", "folder")}
    links["file"] = symlink(f"{target}/canary")
    wiping = {"out/.wh.canary": b"", "out/.wh..wh..opq": b""}
    found = contents(
        unpack(links, wiping, {"out/canary": b"own", "file": b"2", "folder": folder(0)})
    )
    assert found[f"{target.lstrip('./')}/canary"] == b"own"
    assert (found["out"], found["file"], found["folder"]) == (target, b"2", True)


def test_a_folder_that_becomes_a_link_is_not_written_through(unpack, outside):
    swapped = [("a", folder()), ("a/canary", folder()), ("a", symlink(outside)), ("a/new", b"2")]
    assert contents(unpack(swapped))[f"{outside}/new"[1:]] == b"2"


def test_a_hard_link_out_is_refused(unpack, outside, tmp_path):
    for target in (outside / "canary", climb_to(outside / "canary", tmp_path), "out/canary"):
        with pytest.raises(BadInput, match=r"no file of the image|outside the image"):
            unpack({"out": symlink(outside), "stolen": hardlink(target)})


def test_a_hard_link_to_a_link_is_a_link(unpack, outside):
    root = unpack({"out": symlink(outside / "canary"), "again": hardlink("out")})
    assert (root / "again").is_symlink()


@pytest.mark.parametrize(
    ("entries", "why"),
    [
        ({".wh...": b""}, "names no file"),
        ({"a/.wh.": b""}, "names no file"),
        ({"a": symlink("a"), "a/b": b""}, "cannot be made"),
        ({"a": b"", "a/b": b""}, "cannot be made"),
        ({"x" * 300: b""}, "cannot be made"),
        ({"a/" * 300 + "b": b""}, "200 deep"),
    ],
)
def test_impossible_entries_are_refused(unpack, entries, why):
    with pytest.raises(BadInput, match=why):
        unpack(entries)


def test_no_mix_of_entries_reaches_outside(unpack, outside, tmp_path):
    parts = st.sampled_from(["a", "b", "canary", ".wh.canary", ".wh.a", ".wh..wh..opq"])
    names = st.lists(parts, min_size=1, max_size=2).map("/".join)
    targets = st.sampled_from([outside, outside / "canary", climb_to(outside, tmp_path), "a", "b"])
    kinds = st.sampled_from([b"x", folder(0)]) | targets.map(symlink) | names.map(hardlink)
    before = state_of(outside)

    @given(st.lists(st.lists(st.tuples(names, kinds), max_size=5), max_size=2))
    def check(layers):
        try:
            found = contents(unpack({"a": symlink(outside), "b/canary": b"own"}, *layers))
        except BadInput:
            found = {}
        assert b"alive" not in found.values()
        assert state_of(outside) == before

    check()


def test_a_huge_file_is_refused_by_its_header(unpack):
    header = tarfile.TarInfo("huge")
    header.size = 17 << 30
    with pytest.raises(BadInput, match="more than 16 GiB"):
        unpack(header.tobuf())


@pytest.mark.parametrize(
    ("limit", "value", "layers"),
    [
        ("SIZE", "1M", [{"a": bytes(600_000)}, {".wh.a": b"", "b": bytes(600_000)}]),
        ("SIZE", "1M", [bytes(2 << 20)]),
        ("ENTRIES", "5", [dict.fromkeys("abcdef", b"")]),
        ("ENTRIES", "5", [{"a/b/c/d/e/f": b""}]),
    ],
)
def test_the_limits_count_everything(unpack, monkeypatch, limit, value, layers):
    monkeypatch.setenv(f"ENCLAVELAB_IMAGE_MAX_{limit}", value)
    with pytest.raises(BadInput, match=f"set ENCLAVELAB_IMAGE_MAX_{limit} to a larger"):
        unpack(*layers, compress=("gzip", gzip.compress))
