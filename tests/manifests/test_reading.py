"""Reading manifests and Occlum.json: values, lines, unknowns, old names and bad input."""

import json
import random
from contextlib import suppress

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.core.units import GIB, MIB
from enclavelab.manifests import read_occlum
from enclavelab.runtimes.gramine.manifest.files import FileRules
from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from enclavelab.runtimes.reading.configuration import Unknown

TEMPLATE = """\
{# two lines
   of comment #}
libos.entrypoint = "{{ entrypoint }}"
{% set slots = 4 * 4 -%}
fs.mounts = [
  { path = "/lib", uri = "file:{{ gramine.runtimedir() }}" },
{% for name in ["a", "b"] %}
  { path = "/{{ name }}", uri = "file:/srv/{{ name }}" },
{% endfor %}
  { path = "/tmp", type = "tmpfs" },
]
[sgx]
max_threads = {{ slots }}
enclave_size = "{{ size }}"
edmm_enable = {{ 'true' if env.get('A_TEST_EDMM', '0') == '1' else 'false' }}
trusted_files = ["file:/srv/a/", {% for lib in ldd(entrypoint) %}"file:{{ lib }}", {% endfor %}]
"""
OLD = """\
loader.entrypoint = "file:{{ gramine.libos }}"
libos.entrypoint = "/app"
sgx.thread_num = 12
sgx.rpc_thread_num = 6
sgx.preheat_enclave = 1
fs.mount.data.type = "chroot"
fs.mount.data.path = "/data"
fs.mount.data.uri = "file:/srv"
sgx.trusted_files.model = "file:/srv/model"
sgx.allowed_files.logs = "file:/srv/logs"
sgx.protected_files.db = "file:/srv/db"
"""
OCCLUM = {
    "resource_limits": {"user_space_size": "1 GB", "max_num_of_threads": 32},
    "mount": [{"target": "/", "type": "hostfs"}],
}


@pytest.fixture
def read(tmp_path):
    def from_text(text: str, reader=read_manifest, **variables: str):
        (tmp_path / "file").write_bytes(text.encode())
        return reader(tmp_path / "file", *[variables] * bool(variables))

    return from_text


@pytest.mark.parametrize("saved", [TEMPLATE, "\ufeff" + TEMPLATE.replace("\n", "\r\n")])
def test_a_template_keeps_its_values_and_lines(read, saved):
    manifest = read(saved, size="2G")
    assert (manifest.enclave_bytes, manifest.max_threads, manifest.edmm) == (2 * GIB, 16, False)
    assert manifest.problems == []
    assert [manifest.line(("fs", "mounts", index)) for index in range(4)] == [6, 8, 8, 10]
    assert (manifest.line("libos.entrypoint"), manifest.line("sgx.max_threads")) == (3, 13)


def test_the_environment_is_the_callers(read, monkeypatch):
    monkeypatch.setenv("A_TEST_EDMM", "1")
    manifest = read(TEMPLATE)
    assert manifest.edmm
    assert manifest.environment_names == ["A_TEST_EDMM"]


@pytest.mark.parametrize(
    "line",
    [
        "sgx.max_threads = {{ n }}",
        "sgx.max_threads = {{ n | int * 2 + 3 }}",
        "sgx.max_threads = {{ 8 if n == '1' else 16 }}",
        "{% if n %}\nsgx.max_threads = 8\n{% endif %}",
        "{% if n == 'a' %}{% elif n == 'b' %}sgx.max_threads = 8{% endif %}",
        "{{ n }}",
    ],
)
def test_an_unknown_value_is_never_guessed(read, line):
    manifest = read(f'libos.entrypoint = "/app"\n{line}\n')
    assert (manifest.max_threads, manifest.problems) == (None, [])
    assert manifest.missing_variables == ["n"]


def test_what_every_branch_agrees_on_is_known(read):
    manifest = read("sgx.max_threads = {{ n | default(9) }}\n{% if x %}sgx.debug = true{% endif %}")
    assert (manifest.max_threads, manifest.enclave_bytes) == (9, 256 * MIB)
    assert isinstance(manifest.written("sgx.debug"), Unknown)


def test_old_names_read_as_todays(read):
    manifest = read(OLD)
    assert (manifest.max_threads, manifest.rpc_threads) == (12, 6)
    assert manifest.flag("sgx.preheat_enclave") is True
    assert manifest.line("sgx.max_threads") == 3
    assert {(problem.id, problem.breaks) for problem in manifest.problems} == {("old-key", True)}
    manifest.require_valid()  # It can still be priced.
    rules = FileRules(manifest, "/")
    kinds = [rules.cover(f"/srv/{name}").kind for name in ("model", "logs/today", "db")]
    assert kinds == ["trusted", "allowed", "encrypted"]
    assert rules.cover("/srv/logs2") is None


def test_a_rendered_manifest_has_lines_in_its_lists_of_tables(read):
    entry = '[[sgx.trusted_files]]\nuri = "{}"\nsha256 = "' + "0" * 64 + '"\n'
    manifest = read(
        "[libos]\n'entrypoint' = '''\n/a'''\n" + entry.format("file:a") + entry.format("b")
    )
    assert [(one.key, one.line) for one in manifest.problems] == [("sgx.trusted_files[1].uri", 8)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{# a\nb #}\nsgx.enclave_size = 1G\n", "line 3, sgx.enclave_size: not valid TOML"),
        ("sgx.debug = true\nsgx.debug = false\n", "line 2, sgx.debug: not valid TOML"),
        ("a = 1\n{% if x %}\n", "line 2: not a valid Jinja template"),
        ("a = 1\nb = {{ 1 // 0 }}\n", "line 2: cannot be rendered"),
        ("a = 1\nb = '{{ ''.__class__ }}'\n", "line 2: cannot be rendered"),
    ],
)
def test_a_malformed_manifest_gets_its_line_and_key(read, text, expected):
    with pytest.raises(BadInput, match=expected):
        read(text)


def test_occlum_has_sizes_and_lines(read):
    file = read("\ufeff" + json.dumps(OCCLUM, indent=2).replace("\n", "\r\n"), read_occlum)
    assert (file.size(file.user_space_key), file.line(file.user_space_key)) == (GIB, 3)
    with pytest.raises(BadInput, match="line 2, process: not valid JSON"):
        read('{\n"process": 4MB }', read_occlum)


@pytest.mark.parametrize(
    ("reader", "sample"),
    [(read_manifest, TEMPLATE), (read_manifest, OLD), (read_occlum, json.dumps(OCCLUM, indent=1))],
    ids=["template", "old", "occlum"],
)
def test_a_damaged_file_raises_nothing_but_bad_input(read, reader, sample):
    chance, readable = random.Random(0), 0
    values = ("1", "[1]", "[[]]", "{}", '""', "true", "1.5", "null", "{{ x }}", '[{"a": 1}]')
    for _ in range(300):
        lines = sample.split("\n")
        for at in chance.sample(range(len(lines)), 2):
            line, cut = lines[at], chance.randrange(len(lines[at]) + 1)
            key, equals, _ = line.partition(" = " if reader is read_manifest else ": ")
            shorter = key.rpartition(".")[0] or key
            value = chance.choice(values) + "," * line.endswith(",")
            damaged = line[:cut] + chance.choice("{}[]\"'.=#%\0é") + line[cut + 1 :]
            lines[at] = chance.choice(["", damaged, key + equals + value, shorter + equals + value])
        with suppress(BadInput):
            file = read("\n".join(lines), reader)
            if reader is read_manifest:
                FileRules(file, "/").cover("/srv/a/b")
                assert all(n is None or n > 0 for n in (file.enclave_bytes, file.max_threads))
            readable += 1
    assert 10 < readable < 290
