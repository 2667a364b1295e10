"""The blockchain, cipher, SVM and file workloads, against other programs and on the emulator."""

import hashlib
import json
import re
import struct
import subprocess
from itertools import accumulate

import pytest

from enclavelab.core.units import GIB, MIB
from enclavelab.platforms import SettingOptions
from enclavelab.research.suite.kernels import kernel_command
from enclavelab.research.suite.running import bench
from enclavelab.research.suite.selection import all_workloads
from enclavelab.research.suite.workload import ALL_FORMS, CaseRequest
from support import need

FREE_START = {"build_ns": "0ns", "build_page_ns": "0ns", "build_evict_ns": "0ns"}


def output(*command, data=None):
    words = [str(word) for word in command]
    return subprocess.run(words, input=data, capture_output=True, check=True, timeout=120).stdout


def kernel(name, **arguments):
    texts = {key: str(value) for key, value in arguments.items()}
    return json.loads(output(*kernel_command(f"gauge/{name}", texts)))


def samples(name, on, key, **options):
    settings = SettingOptions("coffee-lake", overrides=FREE_START)
    result = bench([name], settings, on=[on], quick=True, fresh=True, program="rewrite", **options)
    result.raise_if_failed()
    return {key(entry): entry.samples[0] for entry in result.results}


@pytest.mark.parametrize(("form", "threads"), [("whole", 1), ("ported", 5), ("switchless", 2)])
def test_the_chain_has_the_least_nonces_by_pythons_sha256(tmp_path, form, threads):
    figures = kernel("blockchain", form=form, threads=threads, bits=8, export=tmp_path / "chain")
    headers = [bytes.fromhex(line) for line in (tmp_path / "chain").read_text().split()]
    assert len(headers) == 3
    previous, needed = bytes(32), 0
    for header in headers:
        assert header[:32] == previous
        nonce = int.from_bytes(header[72:], "little")
        hashes = [hashlib.sha256(header[:72] + struct.pack("<Q", n)) for n in range(nonce + 1)]
        assert [each.digest()[0] for each in hashes].index(0) == nonce
        previous, needed = hashes[-1].digest(), needed + nonce
    assert figures["operations"] > needed


@pytest.mark.parametrize("form", ALL_FORMS)
@pytest.mark.parametrize("size", [8, 65536, 200_008])
def test_openssl_decrypts_the_output_to_the_rolling_hash_of_the_input(tmp_path, form, size):
    def words(suffix, nonce):
        options = ["-K", b"enclavelab gauge".hex(), "-iv", f"{nonce << 64:032x}"]
        text = (tmp_path / f"file.{suffix}").read_bytes()
        plain = output(need("openssl", "openssl"), "enc", "-d", "-aes-128-ctr", *options, data=text)
        return struct.unpack(f"<{size // 8}Q", plain)

    kernel("openssl", form=form, bytes=size, folder=tmp_path, export=tmp_path / "file")
    hashes = accumulate(words("in", 1), lambda sum, word: (sum * 0x9E3779B97F4A7C15 + word) % 2**64)
    assert tuple(hashes) == words("out", 2)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("features", "cache"), [(128, MIB), (5, 0)])
def test_the_svm_finds_libsvms_optimum(tmp_path, features, cache):
    ours = kernel("svm", rows=400, features=features, cache=cache, export=tmp_path / "data")
    train = need("svm-train", "libsvm-tools")
    trained = output(train, tmp_path / "data.train", tmp_path / "model").decode()
    tested = output("svm-predict", *(tmp_path / name for name in ("data.test", "model", "labels")))
    objective = float(re.findall(r"obj = (\S+),", trained)[0])
    assert ours["objective"] == pytest.approx(objective, rel=1e-4)
    accuracy = float(re.findall(rb"Accuracy = (\S+)%", tested)[0]) / 100
    assert ours["accuracy"] == pytest.approx(accuracy, abs=0.011)
    assert accuracy > 0.65


@pytest.mark.parametrize("name", ["gauge/openssl", "gauge/svm"])
def test_the_footprint_is_what_the_size_asks_for(name):
    found = samples(name, "native", lambda entry: entry.size, sizes=["high"])
    assert found["high"].peak_resident_bytes == pytest.approx(16 * MIB * 4 / 3, rel=0.1)


@pytest.mark.parametrize("name", ["gauge/openssl", "gauge/svm"])
def test_evictions_jump_across_the_epc(name):
    found = samples(name, "emulator", lambda entry: entry.size, sizes=["low", "high"])
    counts = (found[size].counts for size in ("low", "high"))
    low, high = (each["epc_evictions"] - each["epc_first_uses"] for each in counts)
    assert high > 5 * low + 500


def test_an_encrypted_file_takes_an_ocall_for_each_node():
    found = samples("gauge/io", "emulator", lambda entry: entry.point["files"])
    assert found["plain"].counts["ocalls"] < 1000
    assert found["encrypted"].counts["ocalls"] > 2 * 16 * MIB // 4096


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("blockchain", ["blocks=3", "blocks=5", "blocks=8"]),
        ("openssl", [f"bytes={size * MIB}" for size in (76, 88, 151)]),
        ("svm", ["rows=4000", "rows=6000", "rows=10000"]),
    ],
)
def test_the_papers_sizes_ignore_the_epc(tmp_path, name, words):
    for level, word in zip(("low", "medium", "high"), words, strict=True):
        (case,) = all_workloads()[f"gauge/{name}"].cases(
            CaseRequest(f"paper-{level}", GIB, tmp_path)
        )
        assert word in case.job.target.command


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("blockchain", {"bits": 99}, "bits cannot be over"),
        ("svm", {"rows": 1}, "at least 2"),
        ("io", {"folder": "missing"}, "cannot make a file in missing"),
        ("openssl", {"bytes": 0}, "bytes cannot be 0"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, cause):
    with pytest.raises(subprocess.CalledProcessError) as caught:
        kernel(name, **arguments)
    assert caught.value.returncode == 1
    assert cause in caught.value.stderr.decode()
