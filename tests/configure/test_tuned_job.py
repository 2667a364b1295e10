"""A job's parameters reach the configuration, as those of `best.toml` must."""

import tomllib

import pytest

from enclavelab.configure import configure
from enclavelab.jobs import read_job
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
        assert manifest["loader"]["argv"] == ["true", "2"]
        assert manifest["sgx"]["insecure__rpc_thread_num"] == 6
        assert manifest["libos"]["check_invalid_pointers"] is False
        assert manifest["loader"]["env"]["MALLOC_ARENA_MAX"] == "3"
        assert "hunter2" not in text
    assert "sys.brk.max_size = 64M is not applied" in result.notes[0]


def test_options_win_over_a_parameter_s_variable(job, tmp_path):
    options = {"env": {"MALLOC_ARENA_MAX": "1"}, "pass_env": ["LEVEL"]}
    result = configure("gramine", read_job(job), directory=tmp_path, **options)
    variables = tomllib.loads(result.files[0].text)["loader"]["env"]
    assert (variables["MALLOC_ARENA_MAX"], variables["LEVEL"]) == ("1", {"passthrough": True})
