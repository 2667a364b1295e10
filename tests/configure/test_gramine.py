"""The manifest template, rendered without Gramine."""

import tomllib
from types import SimpleNamespace

import jinja2
import pytest

from enclavelab.configure import Request, configure
from enclavelab.configure.gramine import manifest_template
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.recording import record

HOSTILE = "{{ x.y }} {% x %} {# \"'\\ \n\u2028é"


@pytest.fixture
def profile(tmp_path):
    (tmp_path / HOSTILE).write_text("input")
    target = {"command": ["cp", HOSTILE, "copy"], "cwd": str(tmp_path), "env": {"KEY": "hunter2"}}
    return record(Job(target=target), tmp_path / "p")


def rendered(profile, libc, **variables):
    text = manifest_template(Request([profile], resolve_settings()))
    assert "hunter2" not in text
    template = jinja2.Template(text, undefined=jinja2.StrictUndefined)
    gramine = SimpleNamespace(runtimedir=lambda: libc)
    return tomllib.loads(template.render(gramine=gramine, **variables))


def test_text_stays_text_and_each_file_has_its_kind(profile, tmp_path):
    manifest = rendered(profile, tmp_path / "none")
    assert manifest["loader"]["argv"] == ["cp", HOSTILE, "copy"]
    assert f"file:{tmp_path / HOSTILE}" in manifest["sgx"]["trusted_files"]
    mounts = {mount["path"]: mount for mount in manifest["fs"]["mounts"]}
    assert mounts[str(tmp_path)]["key_name"] == "_sgx_mrenclave"
    assert "type" not in mounts[str(tmp_path / HOSTILE)]
    assert "insecure" not in str(manifest)
    assert "insecure__keys" in rendered(profile, tmp_path, direct="1")["fs"]


def test_a_packaged_c_library_comes_first(profile, tmp_path):
    manifest = rendered(profile, tmp_path)
    first = manifest["loader"]["env"]["LD_LIBRARY_PATH"].split(":")[0]
    assert {"path": first, "uri": f"file:{tmp_path}"} in manifest["fs"]["mounts"]
    assert f"file:{tmp_path}/" in manifest["sgx"]["trusted_files"]


def test_nothing_is_overwritten_without_force(profile, tmp_path):
    path = tmp_path / "app.manifest.template"
    path.write_text("mine")
    with pytest.raises(BadInput, match="--force"):
        configure("gramine", profile, None, tmp_path)
    assert path.read_text() == "mine"
    result = configure("gramine", profile, None, tmp_path, force=True)
    assert path.read_text() == result.files[0].text
    assert any(f"{tmp_path}/copy" in note for note in result.notes)
