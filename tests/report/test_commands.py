"""`report`, and `--html` on the other commands."""

import inspect
import shutil
import sys

import pytest

from enclavelab.cli.app import build_app, run
from enclavelab.cli.outputs import Outputs
from enclavelab.core.errors import BadInput
from enclavelab.results import read_result
from support import RELEASED


@pytest.fixture(autouse=True)
def _in_a_folder_of_inputs(tmp_path, monkeypatch):
    for name in ("prediction.json", "redis.profile", "job.toml", "platform.toml"):
        shutil.copy(RELEASED / name, tmp_path)
    shutil.copy(RELEASED / "prediction.json", tmp_path / "result")
    monkeypatch.chdir(tmp_path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_every_command_with_json_has_html():
    for command in build_app().registered_commands:
        names = inspect.signature(command.callback).parameters
        assert ("json" in names) == ("html" in names), command.callback


def test_html_gives_the_page_that_report_makes_of_the_json(tmp_path, capfd):
    assert run(["predict", "--profile", "redis.profile", "--json", "p.json", "--html", "-"]) == 0
    page = capfd.readouterr().out
    assert run(["report", "p.json"]) == 0
    assert page.startswith("<!doctype html>")
    assert page == (tmp_path / "report.html").read_text()
    assert len(page) < 2_000_000


def test_the_ports_curve_crosses_the_shim_at_the_flip(tmp_path):
    words = "advise --profile redis.profile --cores 2 --sensitive-share 0.1 --ecall-rate 20000"
    assert run([*words.split(), "--json", "a.json", "--html", "a.html"]) == 0
    answer = read_result("a.json").port_or_shim
    curve = {point.native_rate: point.slowdown.estimate for point in answer.curve}
    assert list(curve.values()) == sorted(curve.values())
    assert curve[20000] == pytest.approx(answer.port.estimate)
    assert curve[answer.flip.native_rate] == pytest.approx(answer.shim.estimate, rel=1e-3)
    assert "flips at" in (tmp_path / "a.html").read_text()


def test_exporting_writes_no_page_unless_asked(tmp_path):
    assert run(["report", "prediction.json", "--export", "out", "--format", "csv,md"]) == 0
    assert {path.suffix for path in (tmp_path / "out").iterdir()} == {".csv", ".md"}
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report missing.json", "Cannot read missing.json"),
        ("report job.toml", "is not JSON"),
        ("report redis.profile", "predict --profile redis.profile --html"),
        ("report result -o result", "would overwrite the result"),
        ("report result -o prediction.json", "is named as a .json file"),
        ("report result -o out.pdf", "use --export"),
        ("report result -o nowhere/out.html", "there is no folder nowhere"),
        ("report result --format svg", "Add --export"),
        ("report result --export out --format gif", "no format 'gif'"),
        ("report result --export job.toml --format csv", "job.toml is a file"),
        ("predict --profile redis.profile --html redis.profile", "would overwrite"),
        ("predict --html job.toml job.toml", "would overwrite"),
        ("predict --json job.toml job.toml", "would overwrite"),
        ("predict --json job.toml -- cat job.toml", "would overwrite"),
        ("advise -D a=b -- touch ran", "Add --manifest"),
        ("advise --manifest job.toml -- touch ran", "job.toml, line"),
        ("run --html job.toml job.toml", "would overwrite"),
        ("tune --html job.toml job.toml", "would overwrite"),
        ("bench --html job.toml job.toml", "would overwrite"),
        ("advise --html result -- touch ran result", "would overwrite"),
        ("predict --platform platform.toml --html platform.toml -- touch ran", "would overwrite"),
        ("compare result prediction.json --html result", "would overwrite"),
        ("report result -o job.toml", "would overwrite job.toml"),
        ("report result -o redis.profile", "would overwrite redis.profile"),
        ("predict --json redis.profile job.toml", "would overwrite redis.profile"),
        ("run --json job.toml -- sh -c cat<job.toml", "would overwrite job.toml"),
        ("compare result prediction.json --json job.toml", "would overwrite job.toml"),
        ("bench empty --csv job.toml", "would overwrite job.toml"),
        ("bench empty --analysis-csv result", "would overwrite result"),
        ("predict --json out --html ./out -- touch ran", "both write to"),
        ("run --html nowhere/out.html -- touch ran", "there is no folder nowhere"),
        ("bench --list --html out.html", "Leave out --html"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs_or_changes(words, cause, tmp_path, capfd):
    before = contents(tmp_path)
    assert run(words.split()) == 2
    assert cause in capfd.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flag", ["--json", "--html"])
def test_a_command_whose_job_names_its_output_can_be_repeated(flag, tmp_path):
    (tmp_path / "out").touch()
    for _ in range(2):
        assert run(["predict", flag, "out", "--", "echo", "out"]) == 0


def test_a_built_in_platforms_name_is_no_file_to_keep(tmp_path):
    Outputs("skylake").check_words("skylake")
    (tmp_path / "skylake").write_text('base = "ice-lake"')
    with pytest.raises(BadInput, match="would overwrite the input"):
        Outputs("skylake").check_words("./skylake")


def test_an_output_keeps_the_files_that_it_is_given():
    Outputs("out.json").check("redis.profile", None)
    with pytest.raises(BadInput, match="--json would overwrite the profile"):
        Outputs("./redis.profile").check("redis.profile", what="profile")


@pytest.mark.parametrize("words", ["report result", "predict --html out.html -- touch ran"])
def test_a_missing_extra_is_named_before_the_job_runs(words, tmp_path, monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    assert run(words.split()) == 2
    assert "enclavelab[report]" in capfd.readouterr().err
    assert not (tmp_path / "ran").exists()
