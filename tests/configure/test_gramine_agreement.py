"""`advise`, `configure` and `run` give one choice the same keys."""

import re
from collections import defaultdict

import pytest

from enclavelab.jobs import Job
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.predict.advice import advise
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine import RUNTIME
from enclavelab.runtimes.gramine.keys import KEYS
from enclavelab.runtimes.gramine.running.document import get
from runtimes import use_standins
from support import enclavelab
from under_gramine import rendered

RESPONDERS, ARENAS = "sgx.insecure__rpc_thread_num", "loader.env.MALLOC_ARENA_MAX"
# A run has its own copy of the files under a throw-away key, and passes on the job's environment.
OF_A_RUN = ("fs.mounts", "fs.insecure__keys", "loader.insecure__use_host_env")
COMPARED = [*(key for key in KEYS if key not in OF_A_RUN), "sgx.use_exinfo", ARENAS]
PROGRAMS = {"one thread": "team 1 2000 100 0", "a pool": "footprints pool 5"}


@pytest.fixture(scope="module", params=PROGRAMS)
def recorded(request, program, tmp_path_factory):
    name, *arguments = PROGRAMS[request.param].split()
    folder = tmp_path_factory.mktemp("job")
    job = Job(target={"command": [str(program(name)), *arguments], "cwd": str(folder)})
    return job, record(job, folder.with_suffix(".profile"))


@pytest.fixture
def manifests(recorded, tmp_path, monkeypatch):
    """The keys that `configure` writes and that `run` signs, which must be the same."""
    use_standins(tmp_path / "runtime", monkeypatch)
    job, profile = recorded

    def agreed(settings):
        result = configure("gramine", profile, settings, tmp_path, on="gramine-sgx", force=True)
        backend = open_backend("gramine-sgx", settings)
        backend.build(job, no_progress)
        written, run = (
            {key: get(manifest, key) for key in COMPARED}
            for manifest in (rendered(result.files[0].text), backend.document)
        )
        assert written == run
        return written

    return agreed


def target(*overrides, calling=None):
    return resolve_settings(cores=1, calling=calling, overrides=overrides)


@pytest.mark.parametrize("given", ["", "edmm=false", "edmm=true", "edmm=false responders=7"])
def test_the_advised_options_give_the_advised_keys(recorded, manifests, given):
    advice = advise(recorded[1], target(*given.split()))
    # More threads than were recorded are for the user to give the program, and to record again.
    choices = [choice for choice in advice.choices if not choice.extrapolated]
    assert {choice.calling for choice in choices} == {"exit", "exitless"}
    for choice in choices:
        _, calling, *settings = choice.options
        keys = manifests(target(*given.split(), *settings[1::2], calling=calling))
        assert {"sgx.max_threads", "sgx.enclave_size"} <= choice.manifest.keys()
        assert {key: keys[key] for key in choice.manifest} == choice.manifest
        assert (keys[RESPONDERS], keys["sgx.edmm_enable"]) == (choice.responders, choice.edmm)
        assert keys["sgx.use_exinfo"] == (choice.edmm or None)
        if calling == "exitless":
            assert choice.responders == (7 if "responders" in given else recorded[1].threads + 3)


@pytest.mark.parametrize(
    "given",
    ["", "responders=0", "stack_bytes=256K enclave_bytes=2G mock_yield=true check_pointers=false"],
)
def test_settings_give_the_same_keys_with_no_advice(recorded, manifests, given):
    settings = target(*given.split(), calling="exitless")
    keys = manifests(settings)
    assert RUNTIME.keys(settings, [recorded[1]]).items() <= keys.items()
    assert keys[RESPONDERS] == recorded[1].threads + 3
    assert keys["sys.stack.size"] == ("256K" if "256K" in given else "8M")


@pytest.mark.parametrize("options", ["--cores 4 --set edmm=false", "--cores 32 --calling exitless"])
def test_a_screen_of_advice_gives_each_key_one_value(recorded, options):
    done = enclavelab("advise", "--verbose", "--profile", recorded[1].path, *options.split())
    assert done.returncode == 0, done.stderr
    values = defaultdict(set)
    for key, value in re.findall(r'((?:sgx|sys|libos|loader)\.[\w.]+)\s+=\s+"?(\w+)', done.stdout):
        values[key].add(value)
    # The most secure choice is shown beside the fastest, and differs from it in this alone.
    values[RESPONDERS].discard("0")
    assert values["sgx.max_threads"]
    assert not {key: each for key, each in values.items() if len(each) > 1}
