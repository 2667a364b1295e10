import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclavelab.cli.options import JobFlags
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, read_job

TRUE = "[target]\ncommand = ['true']\n"
SERVER = TRUE + "port = 1234\n"
WORDS = st.text(st.characters(exclude_characters="\0", codec="utf-8"))


@pytest.fixture
def job_file(tmp_path):
    def write(text, name="job.toml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_only_declared_names_are_replaced(job_file):
    job = read_job(
        job_file("""
        [target]
        command = ["true", "{host}:{port}", "-t{threads}", "{print $1}", "{other}", 7]
        port = 11290
        env = { FAST = "{fast}", LEVEL = 3 }
        [parameters]
        threads = { min = 1, max = 8, step = 1, default = 4 }
        fast = [true, false]
        [tune]
        maximize = "throughput"
        """)
    )
    assert job.command() == ["true", "127.0.0.1:11290", "-t4", "{print $1}", "{other}", "7"]
    assert job.environment().items() >= {("FAST", "true"), ("LEVEL", "3")}
    assert job.with_parameters({"threads": 8}).command()[2] == "-t8"
    with pytest.raises(BadInput, match="from 1 to 8"):
        job.with_parameters({"threads": 9})


def test_a_batch_job_keeps_host_and_port_as_typed():
    assert JobFlags(["echo", "{host}{port}"]).read().command() == ["echo", "{host}{port}"]


@given(WORDS)
def test_a_value_stays_one_word_and_is_not_expanded_again(text):
    job = Job(target={"command": ["echo", "{a}"]}, parameters={"a": text + "{b}", "b": 1})
    assert job.command() == ["echo", text + "{b}"]


@given(st.lists(WORDS | st.sampled_from(["|", ">", "a && b", "it's | x"])))
def test_a_load_is_split_as_a_shell_would(words):
    job = JobFlags(["true"], load=shlex.join(["client", *words]), port=1).read()
    assert job.load.command == ("client", *words)


def test_relative_paths_start_from_the_job_file(job_file, tmp_path):
    (tmp_path / "work").mkdir()
    job_file("#!/bin/sh\n", "work/run").chmod(0o755)
    job = read_job(job_file("[target]\ncommand = './run'\ncwd = 'work'\nstdin = 'input'"))
    assert (job.executable(), job.stdin()) == (tmp_path / "work/run", tmp_path / "input")


def test_options_override_a_job_file(job_file):
    path = job_file(SERVER + "[load]\ncommand = 'a'\nprepare = 'b'", "no-suffix")
    job = JobFlags([str(path)], port=99, timeout="2m", metric=["operations=json:n"]).read()
    assert (job.target.port, job.load.prepare, job.load.timeout) == (99, ("b",), 120)
    assert job.load.metrics["operations"].key == "n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'target' is missing"),
        ("[target]\ncomand = ['true']", "unknown key 'target.comand'.\nDid you mean 'command'?"),
        ("[traget]\ncommand = ['true']", "Did you mean 'target'?"),
        ("port = 1\n" + TRUE, "Move it under [target]"),
        ("[target]\ncommand = []", "the command is empty"),
        ("[target]\ncommand = 3", "should be a list"),
        ("[target]\ncommand = 'a | b'", "'|' needs a shell"),
        ('[target]\ncommand = "a \'b"', "no closing quotation"),
        (TRUE + "port = 70000", "less than or equal to 65535"),
        (TRUE + "timeout = 'soon'", "'soon' is not a duration"),
        (TRUE + "timeout = 0", "greater than 0"),
        (TRUE + "env = { 'A=B' = 'c' }", "cannot name an environment variable"),
        (TRUE + "[load]\ncommand = 'a'", "needs the server's port"),
        (SERVER + "[load]\ncommand = 'a'\nmetrics.n = 'x'", "has 0 groups"),
        (SERVER + "[load]\ncommand = 'a'\nmetrics.n = '('", "not a regular expression"),
        (SERVER + "[load]\ncommand = 'a'\nmetrics.n = { jsn = 'x' }", "Did you mean 'json'?"),
        (TRUE + "[parameters]\nn = { min = 1, max = 2, default = 3 }", "outside its range"),
        (TRUE + "[parameters]\nn = { min = 1, max = 2, defualt = 1 }", "Did you mean 'default'?"),
        (TRUE + "[parameters]\nn = { min = 3, max = 2 }", "above max"),
        (TRUE + "[parameters]\nn = { min = '1', max = 2 }", "not a number"),
        (TRUE + "[parameters]\nn = []", "no values"),
        (TRUE + "[parameters]\nport = 1", "Set it under [target]"),
    ],
)
def test_mistakes_are_explained(job_file, text, message):
    with pytest.raises(BadInput, match=re.escape(message)) as caught:
        read_job(job_file(text))
    assert len(str(caught.value).splitlines()) == 2
