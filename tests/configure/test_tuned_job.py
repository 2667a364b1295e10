"""A job's parameters reach the configuration, as those of `best.toml` must."""

import tomllib

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import read_job
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from support import enclavelab

JOB = """
[target]
command = ["true", "{size}"]
env = { TOKEN = "hunter2" }

[parameters]
size = { choices = [1, 2], default = 2 }
calling = { choices = ["exit", "exitless"], setting = "calling", default = "exitless" }
responders = { choices = [0, 6], setting = "responders", default = 6 }
checks = { choices = [true, false], setting = "check_pointers", default = false }
arenas = { min = 1, max = 8, env = "MALLOC_ARENA_MAX", default = 3 }
level = { choices = ["low", "high"], env = "LEVEL", default = "high" }
brk = { choices = ["1M", "64M"], key = "sys.brk.max_size", default = "64M" }
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "best.toml").write_text(JOB)
    return tmp_path / "best.toml"


def test_the_command_and_the_function_write_the_tuned_values(job, tmp_path):
    done = enclavelab("configure", "gramine", job, "-o", tmp_path / "command")
    assert done.returncode == 0, done.stderr
    result = configure("gramine", read_job(job), directory=tmp_path / "function")
    for folder in ("command", "function"):
        text = (tmp_path / folder / "app.manifest.template").read_text()
        manifest = tomllib.loads(text)
        assert (tmp_path / folder / "app.start").read_text().endswith("/true 2\n")
        assert manifest["sgx"]["insecure__rpc_thread_num"] == 6
        assert manifest["libos"]["check_invalid_pointers"] is False
        assert manifest["loader"]["env"]["MALLOC_ARENA_MAX"] == "3"
        assert "hunter2" not in text
        assert manifest["sys"]["brk"]["max_size"] == "64M"
    assert not any("not applied" in note or "would fail" in note for note in result.notes)


def with_key(job, key, value):
    job.write_text(f'{JOB}own = {{ default = {value}, key = "{key}" }}\n')
    return read_job(job)


@pytest.mark.parametrize(
    ("key", "value", "shown", "insecure"),
    [
        ("sgx.max_threads", "77", "77", False),
        ("sgx.enclave_size", '"8G"', "8G", False),
        ("sgx.edmm_enable", '"true"', "true", False),
        ("sgx.debug", "true", "true", True),
        ("loader.log_level", '"trace"', "trace", True),
        ("loader.env.LD_PRELOAD.passthrough", "true", "true", True),
        ("loader.env.ALLOW_insecure", '"1"', "1", False),
        ("loader.env.LEVEL", '"{{ 6 * 7 }}"', "{{ 6 * 7 }}", False),
        ("loader.env.LEVEL.passthrough", "true", "true", False),
    ],
)
def test_a_parameter_s_key_replaces_what_would_be_written(job, key, value, shown, insecure):
    result = configure("gramine", with_key(job, key, value), directory=job.parent)
    assert [(v.value, v.insecure) for v in result.values if v.key == key] == [(shown, insecure)]
    assert not read_manifest(job.parent / "app.manifest.template").problems


@pytest.mark.parametrize(("key", "value"), [("sgx.enclave_size", '"3G"'), ("sgx.max_thread", "4")])
def test_a_key_that_gramine_would_refuse_writes_nothing(job, key, value):
    with pytest.raises(BadInput, match=key):
        configure("gramine", with_key(job, key, value), directory=job.parent / "out")
    assert not (job.parent / "out").exists()


@pytest.mark.parametrize(
    ("key", "value", "note"),
    [
        ("sys.stack.size", '"1G"', "it would fail"),
        ("sgx.max_threads", "2", "it would fail"),
        ("loader.env.LEVEL", '"low"', 'takes the place of loader.env.LEVEL = "high"'),
    ],
)
def test_a_note_says_what_a_key_replaces_or_breaks(job, key, value, note):
    result = configure("gramine", with_key(job, key, value), directory=job.parent)
    assert any(note in each for each in result.notes), result.notes


def test_another_runtime_names_the_keys_to_set_by_hand(job):
    job.write_text('[target]\ncommand = "true"\n[parameters]\nn = { default = 9, key = "TCSNum" }')
    result = configure("sgx-sdk", read_job(job), directory=job.parent)
    assert "TCSNum = 9 is not applied" in result.notes[0]


def test_options_win_over_a_parameter_s_variable(job, tmp_path):
    options = {"env": {"MALLOC_ARENA_MAX": "1"}, "pass_env": ["LEVEL"]}
    result = configure("gramine", read_job(job), directory=tmp_path, **options)
    variables = tomllib.loads(result.files[0].text)["loader"]["env"]
    assert (variables["MALLOC_ARENA_MAX"], variables["LEVEL"]) == ("1", {"passthrough": True})


def test_the_options_for_a_job_s_profile_spell_a_flag_as_the_job_does(job):
    done = enclavelab("predict", job, "-o", job.with_name("job.profile"))
    assert "check_pointers=false" in done.stdout + done.stderr
