"""What a user's choices do to their own manifest, and sweeps that would compare nothing."""

import copy

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.measure.backends.registry import backend_class
from enclavelab.measure.variants import plan_variants
from enclavelab.platforms import SettingOptions
from enclavelab.runtimes.backend import Options
from enclavelab.runtimes.gramine.running.document import chosen_keys, put

OTHER, YIELD = {"name": "getppid", "return": 1}, {"name": "sched_yield", "return": 0}
OWN = {
    "sgx": {"max_threads": 8, "insecure__rpc_thread_num": 4, "preheat_enclave": True},
    "sys": {"debug__mock_syscalls": [YIELD, OTHER]},
    "libos": {"check_invalid_pointers": False},
}


def changed(*overrides, calling=None, keys=None):
    document = copy.deepcopy(OWN)
    settings = SettingOptions(calling=calling, overrides=overrides).resolve()
    for key, value in chosen_keys(document, settings, keys or {}).items():
        put(document, key, value)
    return document


def test_a_manifest_stays_as_it_is_if_nothing_is_chosen():
    assert changed() == changed(calling="exitless") == OWN


def test_each_off_value_turns_its_thing_off():
    off = ("mock_yield=false", "preheat=false", "check_pointers=true", "edmm=false")
    assert changed(*off, calling="exit") == {
        "sgx": {"max_threads": 8, "preheat_enclave": False, "edmm_enable": False},
        "sys": {"debug__mock_syscalls": [OTHER]},
        "libos": {"check_invalid_pointers": True},
    }


@pytest.mark.parametrize(("given", "count"), [(2, 2), (0, 8)])
def test_responders_apply_to_a_manifest_that_is_exitless(given, count):
    assert changed(f"responders={given}")["sgx"]["insecure__rpc_thread_num"] == count


def test_edmm_brings_exinfo_however_it_is_turned_on():
    assert changed("edmm=1")["sgx"]["use_exinfo"] is True
    assert changed(keys={"sgx.edmm_enable": "true"})["sgx"]["use_exinfo"] is True
    assert changed("edmm=1", keys={"sgx.use_exinfo": "false"})["sgx"]["use_exinfo"] is False


def planned(on, sweep, keys=None, **options):
    def unopened(name, settings, configuration=None):
        """Its runtime need not be installed."""
        backend = object.__new__(backend_class(name))
        backend.name, backend.settings = name, settings
        backend.options = Options(configuration=configuration or {})
        return backend

    parameters = {
        "slots": {"choices": [8, 16], "key": "sgx.max_threads"},
        "unused": {"choices": [1, 2]},
    }
    parameters = {name: each for name, each in parameters.items() if name in sweep}
    job = Job(target={"command": ["true"]}, parameters=parameters)
    variants = plan_variants(job, SettingOptions(**options), on.split(), sweep, unopened, keys)
    return [variant.name for variant in variants]


@pytest.mark.parametrize(
    ("on", "sweep", "more", "cause"),
    [
        ("native gramine-direct", {"epc": ["64M", "1G"]}, {}, "gramine-direct: it ignores"),
        ("gramine-direct", {"edmm": ["0", "1"]}, {}, "ignores the setting edmm"),
        ("gramine-sgx", {"ocall_ns": ["1us", "2us"]}, {}, "ignores the setting ocall_ns"),
        ("gramine-direct", {"slots": [8, 16]}, {}, "ignores the key sgx.max_threads"),
        ("native", {"mock_yield": ["0", "1"]}, {}, "ignores the setting mock_yield"),
        ("emulator", {"responders": ["2", "4"]}, {}, "exit calls ignore"),
        ("emulator", {"espins": ["2", "4"]}, {"calling": "exitless"}, "exitless calls ignore"),
        ("emulator", {"check_pointers": ["0", "1"]}, {"runtime": "scone"}, "scone ignores"),
        ("emulator", {"unused": [1, 2]}, {}, "nothing in the job uses it"),
        ("emulator", {"epc": ["1G", "1024M"]}, {}, "repeated"),
        ("gramine-sgx", {"edmm": ["0", "1"]}, {"keys": {"sgx.edmm_enable": True}}, "its place"),
    ],
)
def test_a_sweep_that_changes_nothing_is_refused(on, sweep, more, cause):
    with pytest.raises(BadInput, match=cause):
        planned(on, sweep, **more)


def test_a_sweep_runs_once_where_it_does_not_apply():
    assert planned("gramine-direct emulator", {"epc": ["64M", "1G"]}) == [
        "gramine-direct",
        "emulator epc=64M",
        "emulator epc=1G",
    ]
    assert planned("emulator", {"calling": ["exit", "exitless"], "responders": ["2", "4"]}) == [
        "emulator calling=exit",
        "emulator calling=exitless responders=2",
        "emulator calling=exitless responders=4",
    ]
