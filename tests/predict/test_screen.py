"""The screen, and the command that prints it."""

import json
import os
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.report.text import fit, shell_line
from enclavelab.report.views.next_step import Invocation
from screens import screen_of
from stored import stored
from support import enclavelab

AWKWARD = "[bold red]x[/] \x1b[2J\n\u202e 名前" * 10


def lines(prediction, asked=None) -> list[str]:
    return [line.plain for line in screen_of(prediction, asked=asked)]


@pytest.mark.parametrize("recording", ["calls", "redis"])
def test_it_fits_and_says_what_it_is(recording):
    prediction = predict(stored(recording))  # A new one may have a busy machine to warn of.
    screen = lines(prediction)
    # A command to copy is never wrapped.
    assert max(cell_len(line) for line in screen if "enclavelab check " not in line) <= 80
    (headline,) = (line for line in screen if line.startswith("Slowdown"))
    assert "range" in headline
    assert "predicted, not measured on SGX" in headline
    for part in ("Start-up", "Sizing", "Left out", "recording machine"):
        assert part in "\n".join(screen)


def test_causes_are_ranked(batch):
    added = dict.fromkeys(predict(batch).added_cpu_seconds, 0.0) | {"copies": 1.0, "paging": 3.0}
    screen = lines(predict(batch).model_copy(update={"added_cpu_seconds": added}))
    first, second = (line for line in screen if "█" in line)
    assert first.split()[:5] == ["EPC", "paging", "█" * 18, "75%", "3"]
    assert second.count("█") == 6


def test_a_users_text_stays_text(batch):
    prediction = predict(batch)
    files = [prediction.files[0].model_copy(update={"name": AWKWARD})]
    changes = {"command": [AWKWARD], "files": files, "warnings": ["[bold]\x1b[2J"]}
    screen = lines(prediction.model_copy(update=changes), Invocation(["--", AWKWARD]))
    assert all(line.isprintable() for line in screen)
    assert any(line.endswith(r"[bold]\x1b[2J") for line in screen)
    assert max(map(cell_len, screen[:-1])) <= 80


@given(st.text(), st.integers(1, 40), st.booleans())
def test_fitted_text_has_the_width(text, width, keep_end):
    assert cell_len(fit(text, width, keep_end)) == width


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=1, max_size=4))
def test_a_shell_reads_a_shown_command_as_the_same_words(words):
    line = shell_line(["printf", r"%s\0", *words])
    printed = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert printed.decode().split("\0")[:-1] == words


@pytest.mark.parametrize(
    "options",
    [[], ["--calling", "exitless"], ["--platform", "sev-snp", "--runtime", "vm"], ["--epc", "4M"]],
)
@pytest.mark.parametrize("recording", ["batch", "redis"])
def test_the_next_command_works_and_differs(request, recording, options):
    first = enclavelab("predict", *options, "--profile", request.getfixturevalue(recording).path)
    program, *arguments = shlex.split(first.stdout.splitlines()[-1])
    second = enclavelab(*arguments)
    assert (program, second.returncode, second.stderr) == ("enclavelab", 0, "")
    assert second.stdout != first.stdout


def test_json_on_standard_output_is_alone_there(tmp_path):
    result = enclavelab("predict", "--json", "-", "-o", tmp_path / "kept", "--", "echo", "hello")
    assert result.stderr == "hello\n"
    again = predict(tmp_path / "kept", resolve_settings())
    assert json.loads(result.stdout)["slowdown"] == again.slowdown.model_dump()


def test_a_job_leaves_no_profile_unless_asked(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    result = enclavelab("predict", "--", "true", cwd=tmp_path, env=environment)
    assert "Slowdown" in result.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_terminal_without_unicode_gets_plain_bars(batch):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    screen = enclavelab("predict", "--verbose", "--profile", batch.path, env=environment).stdout
    assert screen.isascii()
    assert "####" in screen


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--", "true"], "cannot go with a job"),
        (["--port", "1"], "cannot go with --port"),
        (["--json", "PROFILE"], "would overwrite the profile"),
        (["--json", "/no/such/folder/result.json"], "there is no folder"),
        (["--calling", "sse-software", "--cores", "1", "--smt", "2"], "--cores 2"),
        (["--platform", "icelake"], "ice-lake"),
    ],
)
def test_bad_input_gets_its_cause(batch, arguments, cause):
    words = [batch.path if word == "PROFILE" else word for word in arguments]
    result = enclavelab("predict", "--profile", batch.path, *words)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
