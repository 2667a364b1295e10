"""What every runtime must do. A new one is tested by being there, and so is a toy in one folder."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import enclavelab.runtimes
from enclavelab.configure import checking, configure
from enclavelab.core.errors import BadInput
from enclavelab.core.units import MIB
from enclavelab.jobs import Job, Launch, Target
from enclavelab.jobs.fields import as_text, spelled
from enclavelab.jobs.spaces import ready_spaces
from enclavelab.measure.backends.registry import backend_class, open_backend
from enclavelab.platforms import SettingOptions, resolve_settings
from enclavelab.platforms.catalog import runtime_models
from enclavelab.profiles.recording import record
from enclavelab.runtimes import registry
from runtimes import use_standins

PLUGGED = str(Path(__file__).with_name("plugged"))
PLUG = f"import enclavelab.runtimes; enclavelab.runtimes.__path__.append({PLUGGED!r})\n"
NAMES = [*(runtime.name for runtime in registry.all_runtimes()), "toy"]
CHOICE = {"enclave_bytes": 512 * MIB, "stack_bytes": 4 * MIB, "edmm": 1, "espins": 7, "ethreads": 3}


@pytest.fixture(params=NAMES)
def runtime(request, monkeypatch):
    monkeypatch.setattr(enclavelab.runtimes, "__path__", [*enclavelab.runtimes.__path__, PLUGGED])
    registry.all_runtimes.cache_clear()
    yield registry.runtime_named(request.param)
    registry.all_runtimes.cache_clear()


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    job = Job(target=Target(command=["true"], cwd=str(folder)))
    return record(job, folder / "true.profile", launch=Launch(output="capture"))


def choice_for(runtime):
    return {name: number for name, number in CHOICE.items() if runtime.key(name)}


def settings_for(runtime, choice=None):
    return resolve_settings(
        platform=None if runtime_models()[runtime.model].technology.has_enclave else "sev-snp",
        runtime=runtime.model,
        overrides=[f"{name}={as_text(value)}" for name, value in (choice or {}).items()],
    )


def test_it_is_priced_by_a_model_that_has_one_owner(runtime):
    assert {runtime.priced_as(calling) for calling in ("exit", "mn")} <= set(runtime_models())
    owners = [one for one in registry.all_runtimes() if one.owns_model]
    assert sorted(one.model for one in owners) == sorted(runtime_models())
    assert (registry.runtime_for(settings_for(runtime)) is runtime) == runtime.owns_model


def test_its_keys_stand_for_real_settings(runtime):
    assert all(map(SettingOptions.knows, runtime.setting_keys.keys() - {"thread_slots"}))
    assert runtime.key("cores") is runtime.assignment("cores", 2) is None
    for name, number in choice_for(runtime).items():
        assert runtime.assignment(name, number).startswith(runtime.key(name))


def test_no_key_is_set_unless_something_was_chosen(runtime):
    assert runtime.keys(settings_for(runtime)) == runtime.settings_of({"no.such.key": 1}) == {}


def test_keys_give_back_the_settings_that_they_stand_for(runtime):
    choice = choice_for(runtime)
    found = runtime.settings_of(runtime.keys(settings_for(runtime, choice)))
    assert found.keys() == choice.keys()
    assert settings_for(runtime, found).values == settings_for(runtime, choice).values


@pytest.mark.parametrize("chosen", [False, True])
def test_configure_writes_the_keys_of_a_choice(runtime, profile, chosen, tmp_path):
    settings = settings_for(runtime, choice_for(runtime) if chosen else {})
    if not runtime.main_file:
        with pytest.raises(BadInput, match="needs no configuration"):
            configure(runtime.name, profile, settings, tmp_path)
        return
    result = configure(runtime.name, profile, settings, tmp_path)
    assert (tmp_path / runtime.main_file.format(name="app")).is_file()
    written = {each.key: spelled(each.value) for each in result.values}
    sized = runtime.keys(settings, [profile])
    assert runtime.key("enclave_bytes") in sized
    assert runtime.keys(settings).items() <= sized.items()
    assert {key: written.get(key) for key in sized} == {k: spelled(v) for k, v in sized.items()}


def test_there_are_slots_for_the_threads_that_are_asked_for(runtime, profile):
    keys = runtime.keys(settings_for(runtime), [profile], threads=300)
    assert not runtime.key("thread_slots") or keys[runtime.key("thread_slots")] > 300


def test_what_it_writes_is_secure_unless_asked_otherwise(runtime, profile, tmp_path):
    for insecure in ([], ["debug"]) if runtime.main_file else ():
        settings, folder = settings_for(runtime), tmp_path / str(len(insecure))
        for each in configure(runtime.name, profile, settings, folder, insecure=insecure).values:
            assert any(registry.risks_of_key(each.key, each.value)) == each.insecure, each
            assert insecure or not each.insecure


def test_what_it_writes_is_read_back_and_passes_its_review(runtime, profile, tmp_path):
    if not runtime.suffixes:
        with pytest.raises(BadInput, match="cannot review"):
            checking.check(tmp_path / "file", runtime=runtime.name)
        return
    settings = settings_for(runtime, choice_for(runtime))
    configure(runtime.name, profile, settings, tmp_path)
    path = tmp_path / runtime.main_file.format(name="app")
    assert registry.runtime_of_file(path) is runtime
    assert runtime.read(path).enclave_bytes == CHOICE["enclave_bytes"]
    review = checking.check(path, [profile], settings)
    assert review.runtime == runtime.name
    assert not [finding for finding in review.findings if finding.breaks]
    path.write_text("{ ' nonsense")
    with pytest.raises(BadInput):
        runtime.read(path)


def test_its_backends_open_or_say_how_to_install_it(runtime, tmp_path, monkeypatch):
    use_standins(tmp_path, monkeypatch)
    for name, backend in runtime.backends().items():
        assert backend_class(name) is backend
        assert registry.runtime_of_backend(name) is runtime
        assert backend.install == runtime.install != ""
        if backend.runs_any_job:  # The SDK has no stand-in.
            assert open_backend(name).basis != "hardware"


def test_its_ready_space_starts_from_keys_that_are_secure_and_can_be_priced(runtime):
    folder = Path(sys.modules[type(runtime).__module__].__file__).parent
    for path in folder.glob("*.space.toml"):
        space = ready_spaces()[path.name.removesuffix(".space.toml")]
        start = {each.key: each.value for each in space.parameters.values() if each.key}
        assert not [risk for pair in start.items() for risk in registry.risks_of_key(*pair)]
        settings_for(runtime, runtime.settings_of(start))


def python(code, *words, cwd=None):
    command = [sys.executable, "-B", "-c", PLUG + code, *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def test_finding_the_runtimes_loads_none_of_their_work():
    code = "import sys, enclavelab.runtimes.registry as r; r.all_runtimes(); print(*sys.modules)"
    loaded = python(code).stdout
    assert "enclavelab.runtimes.toy" in loaded
    assert not re.findall(r"pydantic\S*|\S+\.(?:running|writing|checking)\b", loaded)


def test_the_commands_take_a_runtime_that_is_one_folder(profile, tmp_path):
    def command(*words, status=0):
        done = python("from enclavelab.cli.app import main; main()", *words, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        return done.stdout

    command("configure", "toy", "--profile", str(profile.path), "--set", "enclave_bytes=512M")
    assert f"TOY_MEMORY={512 * MIB}" in (tmp_path / "app.toy").read_text()
    review = command("configure", "--check", "app.toy", "--json", "-")
    assert json.loads(review)["runtime"] == "toy"
    on_toy = ["--on", "toy", "--manifest", "app.toy", "--set", "stack_bytes=2M", "--runs", "1"]
    command("run", *on_toy, "--", "sh", "-c", "echo $TOY_MEMORY $TOY_STACK > seen")
    assert (tmp_path / "seen").read_text().split() == [str(512 * MIB), str(2 * MIB)]
