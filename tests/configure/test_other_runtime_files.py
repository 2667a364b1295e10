"""The files for Occlum, SCONE, SGX-LKL and the SGX SDK, from real recordings."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclavelab.core.errors import BadInput
from enclavelab.core.units import MIB, parse_size
from enclavelab.jobs import Job, Launch, Target
from enclavelab.manifests import read_occlum
from enclavelab.platforms import resolve_settings
from enclavelab.predict.reviewing import check
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.configuring.variables import read_variables, variables_text

RUNTIMES = ["occlum", "scone", "sgx-lkl", "sgx-sdk"]
LARGE = """
import mmap, threading
memory, all_here = mmap.mmap(-1, 400 << 20), threading.Barrier(41)
for _ in range(40): threading.Thread(target=all_here.wait).start()
all_here.wait()
"""
FORKS = """
import mmap, os
memory, (r, w) = mmap.mmap(-1, 300 << 20, mmap.MAP_PRIVATE), os.pipe()
for _ in range(2):
    if not os.fork(): os.read(r, 1); os._exit(0)
os.write(w, b"..") ; os.wait(); os.wait()
"""
HOSTILE = 'a\'b "c" $(touch pwned) `touch pwned` $PWD/ \\ #x\nexport B=1'


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    for name in ('a "b": c.txt', "$HOME.txt"):
        (folder / name).write_text("text")
    commands = {
        "small": ["cat", 'a "b": c.txt', "$HOME.txt"],
        "large": [sys.executable, "-IS", "-c", LARGE],
        "forks": [sys.executable, "-IS", "-c", FORKS],
    }
    return {
        name: record(
            Job(target=Target(command=command, cwd=str(folder), env={"TOKEN": "hunter2"})),
            folder / f"{name}.profile",
            launch=Launch(output="capture"),
        )
        for name, command in commands.items()
    }


def settings(*overrides, **options):
    return resolve_settings(overrides=list(overrides), **options)


def sourced(path: Path) -> dict[str, str]:
    command = ["/bin/sh", "-ec", f". ./{path.name}; exec /usr/bin/env -0"]
    output = subprocess.check_output(command, cwd=path.parent, env={}).decode()
    return dict(entry.split("=", 1) for entry in output.split("\0") if entry)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_value_has_its_reason_and_no_recorded_value_is_copied(runtime, profiles, tmp_path):
    result = configure(runtime, profiles["small"], directory=tmp_path, pass_env=["TOKEN"])
    text = " ".join(" ".join(path.read_text().split()) for path in tmp_path.iterdir())
    assert "hunter2" not in text
    assert all(each.reason in text.replace(" # ", " ") for each in result.values)
    assert not any("fork" in note for note in result.notes)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_several_profiles_get_the_sizes_of_the_largest(runtime, profiles, tmp_path):
    def values(*names):
        result = configure(runtime, [profiles[n] for n in names], directory=tmp_path, force=True)
        return {each.key: each.value for each in result.values}

    assert values("small", "large") == values("large", "small") == values("large")
    assert values("small") != values("large")


def test_occlum_holds_the_threads_with_their_stacks(profiles, tmp_path):
    configure("occlum", profiles["large"], directory=tmp_path, env={"A": HOSTILE}, pass_env=["B"])
    file = read_occlum(tmp_path / "Occlum.json")
    assert file.problems == []
    assert file.get("resource_limits.max_num_of_threads") > 41
    assert file.size(file.user_space_key) > (400 + 40 * 4 + 32) * MIB
    recorded = (f"{name}={text}" for name, text in profiles["large"].run.locale_variables.items())
    default = ["OCCLUM=yes", *recorded, f"A={HOSTILE}"]
    assert file.get("env") == {"default": default, "untrusted": ["B"]}
    assert file.get("metadata.debuggable") is False
    assert [mount["type"] for mount in file.get("mount")] == ["unionfs"]


@pytest.mark.parametrize("name", ["small", "large"])
def test_what_is_written_for_occlum_checks_clean(name, profiles, tmp_path):
    configure("occlum", profiles[name], settings(cores=16), tmp_path)
    assert check(tmp_path / "Occlum.json", [profiles[name]], settings(cores=16)).findings == []


def test_occlums_processes_share_one_enclave_and_cannot_fork(profiles, tmp_path):
    result = configure("occlum", profiles["forks"], directory=tmp_path)
    file = read_occlum(tmp_path / "Occlum.json")
    assert file.size(file.user_space_key) > profiles["forks"].sizing.peak_processes * 332 * MIB
    assert any("does not support fork. A child goes on" in note for note in result.notes)


def test_occlums_image_has_the_files_but_not_the_hosts_libc(profiles, tmp_path):
    run = profiles["small"].run
    configure("occlum", profiles["small"], directory=tmp_path)
    bom = (tmp_path / "app.bom.yaml").read_text()
    assert f"- {json.dumps(run.executable)}\n" in bom
    assert json.dumps({"src": f'{run.cwd}/a "b": c.txt', "linkname": 'a "b": c.txt'}) in bom
    assert not any(word in bom for word in ("libc.so", "ld-linux", "ld.so.cache", "$"))


def test_scone_demands_hardware_and_takes_the_mn_settings(profiles, tmp_path):
    knobs = settings("ethreads=3", "sthreads=2", "espins=7", "sspins=8", "ssleep=9us", "esleep=1us")
    result = configure("scone", profiles["large"], knobs, tmp_path)
    env = sourced(tmp_path / "app.scone.env")
    assert Path(env["SCONE_CONFIG"]).read_text().splitlines() == [
        *("Q 2", "e -1 0 0", "e -1 1 0", "e -1 0 0", "s -1 0 0", "s -1 1 0")
    ]
    names = ("MODE", "QUEUES", "ESPINS", "SSPINS", "SSLEEP")
    assert [env[f"SCONE_{name}"] for name in names] == ["HW", "2", "7", "8", "9000"]
    assert parse_size(env["SCONE_HEAP"]) > (400 + 40 * 2) * MIB
    assert "SCONE_FORK" not in env
    assert any("esleep" in note for note in result.notes)


@pytest.mark.parametrize("cores", [2, 16])
def test_enclave_threads_follow_the_cores(cores, profiles, tmp_path):
    for runtime in ("scone", "sgx-lkl"):
        configure(runtime, profiles["large"], settings(cores=cores), tmp_path)
    assert (tmp_path / "sgx-musl.conf").read_text().count("e -1") == cores
    assert sourced(tmp_path / "app.sgx-lkl.env")["SGXLKL_ETHREADS"] == str(cores)


def test_a_program_that_forks(profiles, tmp_path):
    configure("scone", profiles["forks"], directory=tmp_path)
    assert sourced(tmp_path / "app.scone.env")["SCONE_FORK"] == "1"
    for runtime in ("sgx-lkl", "sgx-sdk"):
        notes = configure(runtime, profiles["forks"], directory=tmp_path).notes
        assert any("cannot fork" in note for note in notes)


def test_sgx_lkl_takes_all_six_knobs_and_one_heap(profiles, tmp_path):
    knobs = {"ethreads": 1, "sthreads": 2, "espins": 3, "esleep": 4, "sspins": 5, "ssleep": 6}
    given = (f"{name}={n}{'ns' * name.endswith('sleep')}" for name, n in knobs.items())
    configure("sgx-lkl", profiles["large"], settings(*given), tmp_path)
    env = sourced(tmp_path / "app.sgx-lkl.env")
    assert {name: int(env[f"SGXLKL_{name.upper()}"]) for name in knobs} == knobs
    sizes = json.loads((tmp_path / "enclave-config.json").read_text())["image_sizes"]
    assert sizes["num_heap_pages"] * 4096 == int(env["SGXLKL_HEAP"]) > 464 * MIB


def test_the_sdks_sizes_are_what_its_signer_accepts(profiles, tmp_path):
    def written(*overrides, **options):
        configure(
            "sgx-sdk", profiles["large"], settings(*overrides, **options), tmp_path, force=True
        )
        root = ElementTree.parse(tmp_path / "Enclave.config.xml").getroot()
        return {element.tag: int(element.text, 0) for element in root}

    plain, odd = written(), written("stack_bytes=70001", "edmm=true")
    for xml in (plain, odd):
        assert all(size % 4096 == 0 for key, size in xml.items() if key.endswith("Size"))
        assert xml["HeapMinSize"] <= xml["HeapInitSize"] <= xml["HeapMaxSize"] > 400 * MIB
        assert xml["TCSMaxNum"] >= xml["TCSNum"] > 41
    assert (odd["StackMaxSize"], plain["DisableDebug"]) == (18 * 4096, 1)
    assert written("responders=3", calling="switchless")["TCSNum"] == plain["TCSNum"] + 3


@pytest.mark.parametrize("runtime", ["scone", "sgx-lkl"])
def test_variables_are_safe_to_source(runtime, profiles, tmp_path):
    configure(runtime, profiles["small"], directory=tmp_path, env={"A": HOSTILE})
    path = tmp_path / f"app.{runtime}.env"
    env = sourced(path)
    assert env["A"] == HOSTILE
    assert not (tmp_path / "pwned").exists()
    assert read_variables(path).items() <= env.items()
    with pytest.raises(BadInput, match="A shell cannot set"):
        configure(runtime, profiles["small"], directory=tmp_path / "new", env={"a;b": "1"})


@given(st.text("ab '\"\\#$\n=é"))
def test_any_value_is_read_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round-trip.env"
    path.write_text(variables_text("It's a title", [], {"A": text, "B": "1"}))
    assert read_variables(path) == {"A": text, "B": "1"}


def test_variables_as_people_save_them(tmp_path):
    path = tmp_path / "my.env"
    path.write_bytes(b"\xef\xbb\xbfA=1 # it's one\r\n\r\nexport B='x y'\r\n")
    assert read_variables(path) == {"A": "1", "B": "x y"}
    for bad, words in (("rm -rf x", "'rm' sets no variable"), ("B='x", "a quote is not closed")):
        path.write_text(f"A=1\n{bad}\n")
        with pytest.raises(BadInput, match=f"line 2: {words}"):
            read_variables(path)
