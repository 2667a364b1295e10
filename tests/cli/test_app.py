import io
import os
import subprocess
import sys

import pytest

import enclavelab as package
from enclavelab.cli import app
from enclavelab.cli._parsing import with_groups
from enclavelab.cli.options import JobFlags
from enclavelab.cli.progress import progress_display
from enclavelab.jobs import Launch, run_job
from support import ENCLAVELAB, enclavelab


@pytest.fixture
def run(monkeypatch):
    """The real application, with two commands that do nothing else than their names say."""
    application = app.build_app()

    @application.command()
    @with_groups
    def just_run(given: JobFlags):
        run_job(given.read(), Launch(output="capture"))

    @application.command()
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(app, "build_app", lambda _: application)
    return lambda *arguments: app.run(list(arguments))


def test_version():
    assert enclavelab("--version").stdout == f"enclavelab {package.__version__}\n"


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*ENCLAVELAB, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["just-run", "--", "true", "--load"], 0, ""),
        (["just-run"], 2, "There is no job"),
        (["just-run", "missing.toml"], 2, "Cannot read missing.toml"),
        (["just-run", "--", "[bold]x"], 2, "Command not found: [bold]x."),
        (["just-run", "--load", "true", "--", "true"], 2, "Add --port"),
        (["just-run", "--port", "x", "--", "true"], 2, "--port"),
        (["just-run", "ls", "-l"], 2, "go after '--'"),
        (["just-rnu"], 2, "Did you mean 'just-run'"),
        (["just-run", "--", "false"], 1, "false exited with status 1"),
        (["interrupt"], 130, "Interrupted"),
    ],
)
def test_errors_are_a_cause_and_a_fix(run, capsys, arguments, status, message):
    assert run(*arguments) == status
    output = capsys.readouterr()
    assert output.out == ""
    assert message in output.err
    assert len(output.err.splitlines()) <= 2


def test_a_failed_programs_output_is_shown_without_terminal_controls(run, capsys):
    assert run("just-run", "--", "sh", "-c", r"printf '\033[2Jboom'; exit 1") == 1
    assert capsys.readouterr().err.endswith("Its last output:\n  | boom\n")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_only_for_a_terminal(monkeypatch, is_terminal):
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    with progress_display() as show:
        show("Reading [red]x", 0.5)
        show(None)
        assert sys.stderr is stream
    assert ("Reading [red]x" in stream.getvalue()) if is_terminal else stream.getvalue() == ""


def test_a_name_in_an_error_cannot_control_the_terminal(run, capsys):
    assert run("just-run", "--", "no\033[2Jsuch") != 0
    assert r"no\x1b[2Jsuch" in capsys.readouterr().err
