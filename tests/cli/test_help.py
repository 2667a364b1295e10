import os
import re

import pytest
from typer.main import get_command

from enclavelab.cli.app import build_app, run
from enclavelab.cli.declaring import Question, all_commands
from enclavelab.cli.helping import FIRST_OPTIONS, summary
from support import enclavelab

COMMANDS = all_commands()
PARSER = get_command(build_app())


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def text(*arguments):
        assert run(list(arguments)) == 0
        return capsys.readouterr().out

    return text


@pytest.mark.parametrize("words", [["--help"], ["tune", "--help"]])
def test_help_imports_nothing_heavy(words):
    result = enclavelab(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.stdout.startswith("Usage: enclavelab")
    assert "enclavelab.cli.helping" in imported
    assert not imported & {"typer", "pydantic", "rich", "psutil", "numpy", "enclavelab._native"}


def test_the_commands_stand_under_the_questions_in_order(shown):
    lines = shown("--help").splitlines()
    assert [line for line in lines if line in set(Question)] == list(Question)
    assert lines[lines.index(Question.RUN) + 1].split()[0] == "check"
    assert "Start with 'enclavelab check" in shown("--help")
    assert shown() == shown("-h") == shown("--help") == shown("--help", "check")


def test_each_command_has_one_whole_line(shown):
    rows = [line.split(None, 1) for line in shown("--help").splitlines()]
    assert COMMANDS.keys() == PARSER.commands.keys()
    for name, command in COMMANDS.items():
        assert summary(command).endswith(".")
        assert rows.count([name, summary(command)]) == 1, f"Shorten the first line of {name}."


def test_the_options_before_a_command_are_those_that_are_parsed():
    assert {flag for each in PARSER.params for flag in each.opts} == FIRST_OPTIONS.keys()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_all_that_is_parsed_and_fits(shown, name):
    text = shown(name, "--help")
    assert max(map(len, text.splitlines())) <= 80
    flowing = " ".join(text.split())
    for each in PARSER.commands[name].params:
        if not each.hidden:
            assert " ".join(each.help.split()) in flowing
            for flag in filter(lambda word: word.startswith("-"), each.opts):
                assert re.search(rf"^  (\S+, )*{flag}\b", text, re.MULTILINE)
    assert all(len(re.findall(r"^  -", part, re.MULTILINE)) <= 15 for part in text.split("\n\n"))


def test_help_after_other_words_is_the_same(shown):
    assert shown("predict", "--cores", "2", "-h") == shown("predict", "--help")


def test_a_wider_terminal_takes_fewer_lines(shown, monkeypatch):
    narrow = shown("tune", "--help")
    monkeypatch.setenv("COLUMNS", "100")
    assert shown("tune", "--help").count("\n") < narrow.count("\n")


@pytest.mark.parametrize("word", ["options", "../cli/check", "_parsing", "chek"])
def test_only_a_command_has_help(word, capsys):
    assert run([word, "--help"]) == 2
    assert "No such command" in capsys.readouterr().err
