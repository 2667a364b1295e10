import pytest

from enclavelab.core.errors import BadInput
from enclavelab.platforms import Settings, platform_names, resolve_settings, specs


def test_defaults():
    settings = resolve_settings()
    assert settings.platform == "sapphire-rapids"
    assert (settings.runtime, settings.calling) == ("gramine", "exit")
    assert resolve_settings(platform="sev-snp").runtime == "vm"


@pytest.mark.parametrize("platform", platform_names())
@pytest.mark.parametrize("end", ["estimate", "low", "high"])
def test_each_table_is_whole_and_within_the_models_limits(platform, end):
    table = resolve_settings(platform=platform).table(end)
    assert table.keys() == specs().keys()
    assert all(spec.min <= table[name] <= spec.max for name, spec in specs().items())


def test_the_low_end_is_the_cheap_one():
    settings = resolve_settings(platform="coffee-lake")
    low, estimate, high = (settings.table(end) for end in ("low", "estimate", "high"))
    assert low["ocall_ns"] < estimate["ocall_ns"] < high["ocall_ns"]
    assert (low["clock_fast_path"], high["clock_fast_path"]) == (1, 0)


@pytest.mark.parametrize(
    ("override", "name", "value"),
    [
        ("ocall_ns=4.5us", "ocall_ns", 4500),
        ("ocall_ns = 2e3", "ocall_ns", 2000),
        ("ESLEEP=1ms", "esleep", 1e6),
        ("enclave-bytes=2g", "enclave_bytes", 2 << 30),
        ("store_bypass_share=25%", "store_bypass_share", 0.25),
        ("edmm=on", "edmm", 1),
    ],
)
def test_an_override_has_a_unit_and_no_range(override, name, value):
    settings = resolve_settings(overrides=[override])
    assert {settings.table(end)[name] for end in ("low", "estimate", "high")} == {value}


def test_options_override_the_platform():
    table = resolve_settings(calling="mn", cores=8, epc="92M", cpu_speed=1.5).table()
    names = ("calling", "cores", "smt", "epc_bytes", "cpu_speed")
    assert [table[name] for name in names] == [3, 8, 1, 92 << 20, 1.5]
    assert resolve_settings(cores=4, smt=2).values["smt"] == 2


def test_mounts_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = resolve_settings(mounts=["db/=tmpfs", "/a=b=allowed"])
    assert settings.mounts == {f"{tmp_path}/db": "tmpfs", "/a=b": "allowed"}


def test_a_measurement_replaces_an_allowance_but_not_an_override():
    measured = resolve_settings().with_measured(store_bypass_share=0.5)
    assert measured.table("high")["store_bypass_share"] == 0.5
    given = resolve_settings(overrides={"store_bypass_share": 0})
    assert given.with_measured(store_bypass_share=0.5) == given


def test_settings_survive_json():
    settings = resolve_settings(mounts={"/data": "encrypted"}, overrides={"edmm": True})
    assert Settings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"platform": "skylak"}, "Did you mean 'skylake'"),
        ({"runtime": "gramin"}, "Did you mean 'gramine'"),
        ({"calling": "exit-less"}, "Did you mean 'exitless'"),
        ({"cores": 0}, "from 1 to"),
        ({"epc": "92"}, "from 1 MiB"),
        ({"epc": "lots"}, "a size such as"),
        ({"cpu_speed": float("inf")}, "a number such as"),
        ({"mounts": ["/data"]}, "PATH=KIND"),
        ({"mounts": ["/data=encripted"]}, "Did you mean 'encrypted'"),
        ({"mounts": ["/data=tmpfs", "/data/=allowed"]}, "Keep one"),
        ({"overrides": ["edmm"]}, "NAME=VALUE"),
        ({"overrides": ["epc=1G"]}, "Did you mean 'epc_bytes'"),
        ({"overrides": ["ocall_ns=4M"]}, "a time such as"),
        ({"overrides": ["runtime=vm"]}, "--runtime vm"),
        ({"overrides": ["cores=2"], "cores": 4}, "given twice"),
        ({"overrides": ["enclave_bytes=3G"]}, "Use 4 GiB"),
        ({"overrides": ["edmm=1", "preheat=1"]}, "no heap to preheat"),
        ({"overrides": ["edmm=1"], "platform": "skylake"}, "needs SGX2"),
        ({"overrides": ["responders=1"], "calling": "exitless"}, "would hang"),
        ({"overrides": ["exitless_sleep_step_ns=1s"], "calling": "exitless"}, "longer than"),
        ({"cores": 1, "calling": "sse-software"}, "none for a worker"),
        ({"runtime": "vm"}, "--platform sev-snp"),
        ({"platform": "sev-snp", "runtime": "gramine"}, "--runtime vm"),
        ({"platform": "sev-snp", "calling": "exitless"}, "Leave out --calling"),
        ({"platform": "sev-snp", "epc": "92M"}, "not to a VM"),
    ],
)
def test_bad_options_get_their_cause_and_fix(options, message):
    with pytest.raises(BadInput, match=message):
        resolve_settings(**options)
