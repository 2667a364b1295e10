"""A path or a name that looks like a secret's changes nothing that enclavelab itself wrote."""

import json
import random
import shlex

import pytest
from pydantic import BaseModel

from enclavelab import _native
from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.core.secret_rules import FILE_KINDS, MASK
from enclavelab.core.secrets import redact_command, redact_prose, redact_text
from enclavelab.jobs import Job
from enclavelab.results import read_result, write_result
from enclavelab.results.storage import KINDS
from enclavelab.tuning.storage.secrets import sealed
from support import RELEASED

NAMES = ["secrets", "token", "api_key", "api-token", "password.txt", "db-password", "my secret"]
FOLDERS = ["/run/", "/run/secrets/", "/etc/", "/srv/a b/", "/"]
PROFILE = str(RELEASED / "redis.profile")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add_names(part, fields, draw):
    """Give each table of `fields` whose values are ours one more entry, under such a name."""
    if isinstance(part, list | tuple):
        for item, inner in zip(part, fields, strict=True):
            add_names(item, inner, draw)
    elif isinstance(part, BaseModel):
        for name in vars(part).keys() & fields.keys():
            value, path = getattr(part, name), draw.choice(FOLDERS) + draw.choice(NAMES)
            if name == "mounts":
                fields[name][path] = draw.choice(FILE_KINDS)
            elif name == "options" and isinstance(value, list):
                fields[name] += ["--mount", f"{path}={draw.choice(FILE_KINDS)}"]
            elif isinstance(value, dict):
                ours = [v for v in fields[name].values() if name == "origins" or type(v) is not str]
                fields[name] |= {draw.choice([path, *NAMES]): each for each in ours[:1]}
            else:
                add_names(value, fields[name], draw)


@pytest.mark.parametrize("kind", sorted({*KINDS, "bench"} - {"check"}))
def test_a_result_comes_back_as_it_was(kind, tmp_path):
    original, draw = read_result(RELEASED / f"{kind}.json"), random.Random(kind)
    for _ in range(5):
        fields = original.model_dump(mode="json")
        add_names(original, fields, draw)
        (tmp_path / "given").write_text(json.dumps(fields))
        write_result(read_result("given"), "written")
        assert json.loads((tmp_path / "written").read_text()) == fields
        assert read_result("written").model_dump(mode="json") == fields


def test_such_mounts_can_be_compared_and_reported(tmp_path, capfd):
    for kind in ("encrypted", "allowed"):
        paths = ("/run/secrets", "/etc/api_key", "/run/password.txt", "secrets")
        mounts = [word for path in paths for word in ("--mount", f"{path}={kind}")]
        assert run(["predict", "--profile", PROFILE, *mounts, "--json", f"{kind}.json"]) == 0
    assert run(["compare", "encrypted.json", "allowed.json", "--json", "both.json"]) == 0
    words = "report allowed.json both.json -o page.html --export . --format csv,md"
    assert run(words.split()) == 0
    changes = {(c.name, c.before, c.after) for c in read_result("both.json").results[0].settings}
    assert ("mount /run/secrets", "encrypted", "allowed") in changes
    assert MASK not in capfd.readouterr().out
    assert not [path.name for path in tmp_path.iterdir() if MASK in path.read_text()]


def test_a_result_that_was_stored_with_a_masked_mount_opens(tmp_path, capfd):
    fields = json.loads((RELEASED / "prediction.json").read_text())
    fields["settings"]["mounts"] = {"/run/secrets": MASK, "/srv": "trusted"}
    (tmp_path / "old.json").write_text(json.dumps(fields))
    settings = read_result("old.json").settings
    assert settings.mounts == {"/run/secrets": "unknown", "/srv": "trusted"}
    with pytest.raises(BadInput, match="how /run/secrets was mounted"):
        settings.model()
    assert run(["compare", "old.json", str(RELEASED / "prediction.json")]) == 0
    assert "unknown" in capfd.readouterr().out
    assert run(["report", "old.json", "-o", "page.html"]) == 0


def test_the_kinds_of_file_are_those_of_the_cost_model():
    assert tuple(_native.FILE_KINDS) == FILE_KINDS


@pytest.mark.parametrize("path", [*NAMES, *(f"/run/{name}" for name in NAMES)])
def test_a_mount_is_no_secret_but_a_password_beside_it_is(path):
    words = ["enclavelab", "--mount", f"{path}=trusted", "--password=trusted"]
    masked = [*words[:-1], "--password=***"]
    assert redact_command(words) == masked
    assert redact_text(shlex.join(words)) == shlex.join(words[:-1]) + " --password=***"
    advice = f"Give --mount {path}=allowed."
    assert redact_prose(advice) == advice


def test_a_path_is_no_header_but_may_still_be_given_a_secret():
    for text in ("Cannot read /run/api-token: no such file.", "./db-password:/run/secrets/db:ro"):
        assert redact_text(text) == text
    assert redact_text("etcdctl put /db/password=hunter2") == "etcdctl put /db/password=***"


def test_a_variable_that_the_host_sets_is_shown_as_such(tmp_path):
    words = "configure gramine -o made --pass-env API_TOKEN --json made.json -- true"
    assert run(words.split()) == 0
    values = {value.key: value.value for value in read_result("made.json").values}
    assert values["loader.env.API_TOKEN"] == "{ passthrough = true }"
    assert MASK not in (tmp_path / "made.json").read_text()


def test_a_studys_parameters_are_masked_each_by_its_own_name(tmp_path):
    fields = json.loads((RELEASED / "study.json").read_text())
    kept = {"name": "token", "value": "fast", "secret_shares": 16}
    (tmp_path / "given").write_text(json.dumps(fields | {"best": kept | {"token": "hunter2"}}))
    assert read_result("given").best == kept | {"token": MASK}


def test_a_study_keeps_a_mount_and_seals_a_password():
    stored = sealed({"/run/secrets": "trusted", "password": "trusted"}, frozenset())
    assert stored["/run/secrets"] == "trusted"
    assert stored["password"].startswith("scrypt:")


def test_a_number_from_a_range_is_no_secret():
    parameters = {"secret_shares": {"min": 16, "max": 64}, "password": 1234}
    job = Job(target={"command": "true {secret_shares} {password}"}, parameters=parameters)
    assert redact_command(job.command()) == ["true", "16", MASK]
