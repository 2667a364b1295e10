"""Findings about files: each with a real program that triggers it, and a twin that does not."""

import sys

import pytest

from enclavelab.core.units import MIB
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "input"
    path.write_bytes(bytes(MIB))
    return path


def test_small_reads(recorded, found, program, data):
    profile = recorded(program("habits"), "reads", 1, 128, data)
    findings = found(profile)
    assert findings["small-io"].evidence[0].name == str(data)
    twin = recorded(program("habits"), "reads", 1, 65536, data)
    before, after = (sum(predict(one).added_cpu_seconds.values()) for one in (profile, twin))
    assert findings["small-io"].gain.cpu_seconds == pytest.approx(before - after, rel=0.2)
    assert not found(twin)
    gains = [finding.gain.seconds for finding in findings.values()]
    assert len(gains) == 2
    assert gains == sorted(gains, reverse=True)


def test_small_writes_matter_only_where_no_cache_merges_them(recorded, found, program, tmp_path):
    profile = recorded(program("habits"), "writes", MIB // 2, 16, tmp_path / "log")
    assert "small-io" not in found(profile)
    assert "small-io" in found(profile, mounts={str(tmp_path): "allowed"})


def test_trusted_file_hashing(recorded, found, program, data):
    profile = recorded(program("habits"), "reads", 100, 65536, data)
    (finding,) = found(profile).values()
    assert (finding.id, finding.evidence[0].name) == ("trusted-file-hashing", str(data))
    assert finding.options == ["--mount", f"{data}=allowed"]
    assert finding.security
    after = predict(profile, resolve_settings(mounts=finding.options[1:]))
    saved = predict(profile).enclave.seconds - after.enclave.seconds
    assert finding.gain.seconds == pytest.approx(saved)
    assert not after.findings
    assert "trusted-file-hashing" not in found(profile, runtime="scone")


def test_code_is_never_made_an_allowed_file(recorded, found, program, tmp_path):
    library = tmp_path / "libbig.so.1"
    library.write_bytes(bytes(MIB))
    profile = recorded(program("habits"), "reads", 400, 65536, library)
    finding = found(profile)["trusted-file-hashing"]
    assert (finding.evidence[0].kind, finding.options, finding.security) == ("library", [], None)


def test_many_files_are_covered_by_their_folder(recorded, found, tmp_path):
    for number in range(8):
        (tmp_path / f"{number}.csv").write_bytes(bytes(4 * MIB))
    profile = recorded("cksum", *sorted(tmp_path.iterdir()))
    assert found(profile)["trusted-file-hashing"].options == ["--mount", f"{tmp_path}=allowed"]


def test_a_tree_is_covered_by_its_root(recorded, found, tmp_path):
    paths = [tmp_path / "tree" / str(number) / "part" for number in range(32)]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(MIB))
    finding = found(recorded("cksum", *paths))["trusted-file-hashing"]
    assert finding.options == ["--mount", f"{tmp_path}/tree=allowed"]


def test_encrypted_file_io(recorded, found, program, tmp_path):
    output = tmp_path / "output"
    profile = recorded(program("habits"), "writes", 32 * MIB, 65536, output)
    (finding,) = found(profile).values()
    assert (finding.id, finding.options) == ("encrypted-file-io", ["--mount", f"{output}=allowed"])
    assert finding.security
    assert not found(profile, mounts=finding.options[1:])
    assert not found(recorded(program("habits"), "writes", MIB, 65536, output))


def test_a_temporary_file_can_stay_inside(recorded, found, program, tmp_path):
    profile = recorded(program("habits"), "writes", 32 * MIB, 65536, tmp_path / "x", "remove")
    finding = found(profile)["encrypted-file-io"]
    assert (finding.options, finding.security) == (["--mount", f"{tmp_path}=tmpfs"], None)
    assert finding.gain.memory_bytes == -32 * MIB
    assert found(profile, epc="16M")["encrypted-file-io"].options[1].endswith("=allowed")


REWRITES = """
import os, sys
journal, kept, syncs = sys.argv[1:]
open(kept, "w").close()
os.path.exists(kept + "-wal")
os.stat(os.path.dirname(kept))
with open(journal, "wb", 0) as file:
    for _ in range(512):
        file.write(bytes(65536))
    syncs and os.fsync(file.fileno())
os.remove(journal)
"""


@pytest.mark.parametrize(
    ("journal", "syncs", "options"),
    [
        ("data/db-journal", "", ["data=allowed"]),
        ("logs/1", "yes", ["logs=allowed"]),
        ("logs/1", "", ["logs=tmpfs"]),
        ("data/sorting", "", []),
    ],
)
def test_tmpfs_is_for_no_journal_and_no_single_file(recorded, tmp_path, journal, syncs, options):
    for name in ("data", "logs"):
        (tmp_path / name).mkdir()
    kept = tmp_path / "data/db"
    prediction = predict(recorded(sys.executable, "-Sc", REWRITES, tmp_path / journal, kept, syncs))
    (finding,) = (each for each in prediction.findings if each.id == "encrypted-file-io")
    assert finding.options[1::2] == [f"{tmp_path}/{each}" for each in options]
    kinds = {file.name: file.protection for file in prediction.files}
    assert kinds[f"{kept}-wal"] == "encrypted"
