from typing import get_args

import pytest

from enclavelab import _native
from enclavelab.core.errors import BadInput
from enclavelab.platforms import (
    Calling,
    Runtime,
    load_platform,
    platform_names,
    resolve_settings,
    specs,
)
from enclavelab.platforms.catalog import CHEAPER_WHEN_LARGER, runtime_models

HEAD = 'format = 1\nbase = "ice-lake"\n[constants]\n'


def write(folder, text, name="mine.toml"):
    path = folder / name
    path.write_text(text)
    return path


def test_the_built_in_platforms():
    expected = ["coffee-lake", "ice-lake", "sapphire-rapids", "sev-snp", "skylake", "tdx"]
    assert platform_names() == expected


@pytest.mark.parametrize("name", platform_names())
def test_every_constant_says_where_it_is_from(name):
    constants = load_platform(name).constants
    assert constants.keys() == {spec.name for spec in specs().values() if spec.group == "platform"}
    for constant in constants.values():
        assert constant.source
        assert bool(constant.fitted_to) == (constant.origin == "fitted")


def test_python_and_rust_use_the_same_names():
    assert list(get_args(Runtime)) == specs()["runtime"].choices
    assert list(get_args(Calling)) == specs()["calling"].choices
    assert specs().keys() >= CHEAPER_WHEN_LARGER
    causes = dict(_native.cause_labels())
    assert causes.keys() >= {"transitions", "copies", "file_crypto", "memory", "paging"}
    assert _native.syscall_support("gramine", 425) == "missing"  # io_uring_setup


def test_a_file_overrides_a_few_constants_of_its_base(tmp_path):
    table = 'aex_ns = { value = 3, unit = "us", range = [2, 4.5], origin = "measured" }'
    path = write(tmp_path, f'{HEAD}ocall_ns = "4us"\nepc_bytes = "8 GiB"\ncores = 8\n{table}')
    constants, base = load_platform(path).constants, load_platform("ice-lake").constants
    assert (constants["ocall_ns"].value, constants["ocall_ns"].range) == (4000, (4000, 4000))
    assert constants["epc_bytes"].value == 8 << 30
    assert (constants["aex_ns"].range, constants["aex_ns"].origin) == ((2000, 4500), "measured")
    assert constants["ecall_ns"] == base["ecall_ns"]


def test_a_base_is_found_beside_the_file_that_names_it(tmp_path):
    write(tmp_path, f"{HEAD}cores = 3", "rack.toml")
    path = write(tmp_path, 'format = 1\nbase = "rack.toml"')
    assert load_platform(path).constants["cores"].value == 3


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    path = write(tmp_path, f"\ufeff{HEAD}cores = 3\n".replace("\n", "\r\n"))
    assert load_platform(path).constants["cores"].value == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "ice-lake"', "format = 2"),
        ("format = 3\nnovelty = 1", "newer enclavelab"),
        ("format = 1", 'base = "ice-lake"'),
        ('format = 1\nbase = "icelake"', "Did you mean 'ice-lake'"),
        ('format = 1\nbase = "mine.toml"', "based on itself"),
        ('format = 1\nbase = "gone.toml"', "Cannot read"),
        ("format = 1\ncores = 2", "Move it under"),
        ('format = 1\n[constants]\nbase = "ice-lake"', "Move it above"),
        (HEAD + "ocal_ns = 1", "Did you mean 'ocall_ns'"),
        (HEAD + "edmm = true", "--set edmm="),
        (HEAD + "ocall_ns = -1", "from 0 s"),
        (HEAD + "ocall_ns = nan", "a time such as"),
        (HEAD + "ocall_ns = true", "a time such as"),
        (HEAD + "ocall_ns = [1, 2]", "is not a value"),
        (HEAD + 'ocall_ns = { value = 1, unit = "cycles" }', "a time such as"),
        (HEAD + "ocall_ns = { valeu = 1 }", "Did you mean 'value'"),
        (HEAD + "ocall_ns = { value = 9, range = [1, 2] }", "does not hold its value"),
        (HEAD + "cores = 2.5", "whole number"),
    ],
)
def test_a_bad_file_gets_its_cause_and_fix(tmp_path, text, message):
    with pytest.raises(BadInput, match=message) as raised:
        load_platform(write(tmp_path, text))
    assert str(tmp_path) in raised.value.cause


@pytest.mark.parametrize(
    ("lines", "technology", "runtime"),
    [
        ('base = "ice-lake"', "sgx", "gramine"),
        ('base = "sev-snp"', "sev-snp", "vm"),
        ('base = "ice-lake"\n[constants]\nsgx = false', "sev-snp", "vm"),
        ('base = "sev-snp"\n[constants]\nsgx = true', "sgx", "gramine"),
    ],
)
def test_a_file_that_names_no_technology_gets_one(tmp_path, lines, technology, runtime):
    (path := tmp_path / "ours.toml").write_text(f"format = 1\n{lines}")
    settings = resolve_settings(platform=path)
    assert load_platform(path).technology == settings.technology.name == technology
    assert settings.runtime_model.name == runtime
    assert "platform_technology" not in settings.model_dump()


@pytest.mark.parametrize(
    ("name", "words"), [("sev-snp", "does not go with"), ("sgz", "Did you mean 'sgx'")]
)
def test_a_wrong_technology_is_refused(tmp_path, name, words):
    (path := tmp_path / "ours.toml").write_text(
        f'format = 1\nbase = "ice-lake"\ntechnology = "{name}"'
    )
    with pytest.raises(BadInput, match=words):
        load_platform(path)


def test_a_vm_on_an_sgx_platform_has_the_words_of_a_vm():
    technology = resolve_settings(runtime="vm", overrides=["vm_exit_ns=1us"]).technology
    assert (technology.place, technology.has_epc) == ("VM", False)
    assert technology.cause_labels["transitions"] == "leaving and re-entering the VM"


def test_a_runtime_reads_the_common_settings_and_its_own():
    def readers(setting):
        return [name for name, model in runtime_models().items() if model.reads(setting)]

    assert readers("sdk_ocall_ns") == ["scone", "sdk-port", "occlum"]
    assert readers("cores") == list(get_args(Runtime))


@pytest.mark.parametrize(
    ("head", "charged_again"),
    [
        ('format = 1\nbasis = "hardware"', False),
        ('format = 2\nbasis = "hardware"', True),
        ("format = 1", True),
    ],
)
def test_an_earlier_calibration_is_not_charged_twice(tmp_path, head, charged_again):
    measured = '[constants]\ncache_miss_ns = 3\nepc_bytes = "90M"'
    constants = load_platform(write(tmp_path, f'{head}\nbase = "skylake"\n{measured}')).constants
    for name in ("engine_transfer_ns", "version_array_share", "libos_resident_bytes"):
        assert bool(constants[name].value) == charged_again
