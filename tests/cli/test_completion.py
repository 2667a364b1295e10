import os
import subprocess
import sysconfig

import pytest
from typer.main import get_command

from enclavelab.cli.app import build_app
from enclavelab.cli.declaring import VALUES
from support import need

PATH = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"


def in_shell(command, folder, **options):
    environment = os.environ | {"PATH": PATH, "HOME": str(folder), "TERM": "dumb"}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_tab_in_bash(tmp_path):
    (tmp_path / "my job.toml").touch()
    (tmp_path / "mine.toml").touch()
    finished = {
        "pred\t--call\tsw\t": "predict|--calling|switchless|",
        "run --on emu\t--platform ice\tmy\t": "run|--on|emulator|--platform|ice-lake|my job.toml|",
        "predict --platform mi\t": "predict|--platform|mine.toml|",
    }
    typed = ['eval "$(_ENCLAVELAB_COMPLETE=source_bash enclavelab)"']
    # Completion runs the real program. Enter runs this function, which shows the finished words.
    typed += ["enclavelab() { printf '%s|' \"$@\"; echo; }"]
    typed += [f"enclavelab {keys}" for keys in finished]
    shown = in_shell(
        ["bash", "--norc", "-i"], tmp_path, input="\n".join(typed) + "\n", start_new_session=True
    )
    assert shown.splitlines() == list(finished.values())


def test_fish(tmp_path):
    (tmp_path / "job.toml").touch()
    script = """
        _ENCLAVELAB_COMPLETE=source_fish enclavelab | source
        complete -C 'enclavelab predict --calling ex'
        complete -C 'enclavelab predict jo'
    """
    shown = in_shell([need("fish", "fish"), "--no-config", "-c", script], tmp_path)
    assert shown.split() == ["exit", "exitless", "job.toml"]


def test_zsh(tmp_path):
    """Outside its line editor, so the two functions that add matches only say what they got."""
    script = """
        autoload -U compinit && compinit -D -u
        eval "$(_ENCLAVELAB_COMPLETE=source_zsh enclavelab)"
        _arguments() { echo "$@" }
        _files() { echo files }
        words=(enclavelab predict --calling sw) CURRENT=4; $_comps[enclavelab]
        words=(enclavelab predict jo) CURRENT=3; $_comps[enclavelab]
    """
    shown = in_shell([need("zsh", "zsh"), "-f", "-c", script], tmp_path)
    assert shown.splitlines() == ['*: :(("switchless"))', "files"]


@pytest.mark.parametrize("name", VALUES)
def test_every_list_of_values_reaches_a_command(name):
    offered = [
        parameter.shell_complete(command.make_context("", [], resilient_parsing=True), "")
        for command in get_command(build_app()).commands.values()
        for parameter in command.params
        if name in (*parameter.opts, parameter.metavar)
    ]
    assert offered
    assert all(len(values) >= 2 for values in offered)
