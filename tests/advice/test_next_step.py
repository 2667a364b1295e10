"""The step that advice ends with gives the deployment that its figures are for."""

import json
import shlex

import pytest

from enclavelab.core.units import MIB
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict.advice import advise
from enclavelab.profiles.recording import record
from enclavelab.report.terminal import rows
from enclavelab.report.views.short_advice import Given
from enclavelab.results import read_result
from enclavelab.runtimes.gramine.keys import size_bytes
from enclavelab.runtimes.gramine.running.document import get
from screens import short_screen_of
from stored import stored
from support import enclavelab, find_free_port, need
from under_gramine import rendered

GIVEN = Given(["--profile", "job.profile"])


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    need("redis-server", "redis-server")
    need("redis-benchmark", "redis-tools")
    folder = tmp_path_factory.mktemp("redis")
    server = shlex.split("redis-server --bind {host} --port {port} --save ''")
    job = Job(
        target={"command": server, "port": find_free_port(), "cwd": str(folder)},
        load={"command": shlex.split("redis-benchmark -p {port} -t get -n 2000 -c 8 --csv")},
    )
    return record(job, folder.with_suffix(".profile")).path


def text_of(lines):
    return " ".join(" ".join(line.plain for line in lines).split())


def written(folder, *arguments):
    done = enclavelab(*arguments, "--on", "gramine-sgx", "-o", folder)
    assert done.returncode == 0, done.stderr
    return rendered((folder / "app.manifest.template").read_text())


@pytest.mark.parametrize(
    ("machine", "edmm"),
    [
        ("--cores 4", False),
        ("--cores 4 --epc 100M", True),
        ("--cores 4 --set edmm=true", True),
        ("--cores 4 --platform skylake --calling exitless", False),
    ],
)
def test_the_printed_command_writes_what_was_planned(redis, tmp_path, machine, edmm):
    source, saved = ["--profile", redis, *machine.split()], tmp_path / "advice.json"
    done = enclavelab("advise", *source, "--rate", "5000", "--json", saved)
    plan = read_result(saved).capacity
    program, *command = shlex.split(done.stdout.splitlines()[-1])
    assert (program, command[0]) == ("enclavelab", "configure")

    manifest = written(tmp_path / "printed", *command)
    assert get(manifest, "sgx.edmm_enable") == plan.edmm == edmm
    assert {key: get(manifest, key) for key in plan.manifest} == plan.manifest
    size = size_bytes(get(manifest, "sgx.enclave_size"))
    each = plan.to_order.memory_bytes // plan.to_order.replicas
    assert each < size if edmm else each == size

    # So does `configure` with only the options that `advise` was given.
    plain = written(tmp_path / "plain", "configure", "gramine", *source)
    for key in ("sgx.edmm_enable", "sgx.enclave_size"):
        assert get(plain, key) == plan.manifest[key]


def test_edmm_adds_the_whole_of_a_mapping_that_is_not_lazy():
    def memory(flags):
        profile = stored("redis")
        (process,) = profile.processes
        mapping = process.mappings[0].model_copy(
            update={"bytes": 1000 * MIB, "count": 1, "protection": 3, "flags": flags}
        )
        peak = {"peak_mapped_bytes": process.peak_mapped_bytes + mapping.bytes}
        process = process.model_copy(update={"mappings": [*process.mappings, mapping], **peak})
        sizing = profile.sizing.model_copy(update=peak)
        profile = profile.model_copy(update={"processes": [process], "sizing": sizing})
        settings = resolve_settings(cores=1, overrides={"edmm": True})
        return advise(profile, settings).best_secure.memory_bytes

    private, no_reserve = 0x22, 0x4000
    assert memory(private | no_reserve) < 300 * MIB < 1064 * MIB < memory(private)


def test_a_plan_with_other_workers_is_recorded_again_before_it_is_configured():
    advice = advise(stored("memcached"), resolve_settings(cores=2), rate=100)
    text = text_of(short_screen_of(advice, given=GIVEN))
    assert "thread count to 1, from 4. Then run this command again" in text
    assert "enclavelab configure" not in text


def test_ones_own_manifest_is_given_the_planned_keys():
    advice = advise(stored("redis"), resolve_settings(cores=1), rate=100)
    text = text_of(short_screen_of(advice, given=Given([], manifest="mine.manifest")))
    assert "sgx.enclave_size" in advice.capacity.manifest
    for key, value in advice.capacity.manifest.items():
        assert f"{key} = {json.dumps(value)}" in text


@pytest.mark.parametrize("rate", [None, 50_000])
def test_advice_takes_about_one_screen(rate):
    advice = advise(stored("redis"), resolve_settings(cores=4, host="bare-metal"), rate=rate)
    check = ["enclavelab", "check", "redis.toml"]
    lines = short_screen_of(advice.model_copy(update={"check_command": check}), given=GIVEN)
    assert rows(lines) <= 28
    assert rate or "Responders are threads" in text_of(lines)
