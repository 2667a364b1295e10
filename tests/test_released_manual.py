"""What the released manual shows still works. released/format-1/manual.md holds it, unedited."""

import re
import shlex
import shutil
from contextlib import closing
from importlib import import_module
from importlib.util import find_spec

import pytest
from typer.main import get_command

from clusters import Machines
from enclavelab.cli.app import build_app
from manual import blocks
from support import CONFIGURATIONS, RELEASED, ROOT, need

MANUAL = RELEASED / "manual.md"
APP = get_command(build_app())
PAGES = re.findall(r"^## (\S+)\n\n```python", MANUAL.read_text(), re.MULTILINE)
EXAMPLES = dict(zip(PAGES, blocks(MANUAL, "python"), strict=True))

# What is replaced in an example that would take minutes, or that needs SGX or other machines.
# Its own arguments stay.
SHORTENED = {
    "analysis": {"bench(paper": 'bench(["gauge/empty"], paper'},
    "bench": {"runs=3": "runs=1, quick=True"},
    "calibrate": {'"gramine-sgx"': '"emulator"', "only=": "runs=3, only="},
    "cluster": {'["gauge"]': '["gauge/empty"], quick=True', '"10.0.0.1:8786"': "address"},
    "run": {"sweep=": "runs=1, warmup=0, sweep="},
    "search": {"budget=30": "budget=8"},
    "simulate": {"workers=[64]": "workers=[2], cores=4"},
    "tune": {"budget=50": "budget=3, rounds=3"},
}
STAND_INS = {
    "app.profile": RELEASED / "redis.profile",
    "memcached.profile": RELEASED / "redis.profile",
    "study.json": RELEASED / "study.json",
    "job.toml": RELEASED / "count.toml",
    "count.sh": RELEASED / "count.sh",
    "app.manifest.template": CONFIGURATIONS / "app.manifest.template",
}


def lines(language):
    return blocks(MANUAL, language)[0].splitlines()


@pytest.fixture
def folder(tmp_path, monkeypatch, free_port):
    """The working folder, with a file for each that an example names."""
    monkeypatch.chdir(tmp_path)
    for name, source in STAND_INS.items():
        shutil.copy(source, name)
    (tmp_path / "count.sh").chmod(0o755)
    redis = (ROOT / "examples/redis.toml").read_text().replace("6390", str(free_port))
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples/redis.toml").write_text(re.sub(r"-n \d+", "-n 500", redis))
    return tmp_path


def run_example(page, **given):
    code = EXAMPLES[page]
    for old, new in SHORTENED.get(page, {}).items():
        assert old in code
        code = code.replace(old, new)
    if "examples/redis.toml" in code:
        need("redis-server", "redis-server")
        need("redis-benchmark", "redis-tools")
    if '"nginx"' in code:
        need("nginx", "nginx")
    exec(compile(code, f"{page}.md", "exec"), given)
    return given


@pytest.mark.parametrize("page", [page for page in EXAMPLES if page != "cluster"])
def test_a_python_example_runs(page, folder):
    result = run_example(page).get("result")
    assert not getattr(result, "interrupted", False)


def test_the_cluster_example_runs(folder):
    with closing(Machines(folder)) as machines:
        machines.add("target", "one")
        result = run_example("cluster", address=machines.address)["result"]
    assert {entry.node for entry in result.results if entry.samples} == {"one"}


@pytest.mark.parametrize("name", lines("names"))
def test_a_name_imports(name):
    module, _, last = name.rpartition(".")
    assert hasattr(import_module(module), last) or find_spec(name)


@pytest.mark.parametrize("line", lines("flags"), ids=lambda line: line.split()[0])
def test_a_command_takes_its_flags(line):
    """One that takes a value ends in '='."""
    name, *flags = line.split()
    command = APP if name == "enclavelab" else APP.commands[name]
    options = [each for each in command.params if each.param_type_name == "option"]
    taken = {flag if each.is_flag else f"{flag}=" for each in options for flag in each.opts}
    assert set(flags) <= taken


def test_every_command_line_is_accepted():
    """Each is parsed, and its values converted, but it is not run."""
    for line in lines("sh"):
        _, name, *words = shlex.split(line.partition(" > ")[0])
        assert not APP.commands[name].make_context(name, words).args, line
