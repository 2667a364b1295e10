"""Locales, character sets, time zones and odd names, in a manifest and under the real Gramine."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import jinja2
import pytest

from enclavelab.core.errors import BadInput
from enclavelab.core.locales import LOCALE_VARIABLES
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.root import Root
from enclavelab.platforms import resolve_settings
from enclavelab.predict.reviewing import check
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.writing.manifest import manifest_template
from enclavelab.runtimes.gramine.writing.on_demand import ARCHIVE, data_mounts, search_variables
from enclavelab.runtimes.gramine.writing.usage import Use
from support import enclavelab, need

needs_gramine = pytest.mark.skipif(
    not shutil.which("gramine-direct"), reason="gramine-direct is not on PATH"
)
UTF8, PARIS = {"LANG": "C.UTF-8"}, {"TZ": "Europe/Paris"}
DATE = ["date", "-d", "@0", "+%H %Z"]
PYTHON = "import locale, time; print(locale.setlocale(locale.LC_ALL, ''), time.tzname)"
CASES = {
    "wc": (["wc", "-m", "text"], UTF8, "5 text"),
    "sed": (["sed", r"s/.*/\U&/", "text"], {"LC_ALL": "C.UTF-8"}, "CAFÉ"),
    "iconv": (["iconv", "-f", "UTF-8", "-t", "UTF-7", "text"], {}, "caf+AOk"),
    "date": (DATE, PARIS, "01 CET"),
    "python": (["/usr/bin/python3", "-Sc", PYTHON], UTF8 | PARIS, "C.UTF-8 ('CET', 'CEST')"),
}
LATIN1 = os.fsdecode(b"caf\xe9")


@pytest.fixture(autouse=True)
def plain_shell(monkeypatch, tmp_path):
    for name in LOCALE_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "text").write_text("café\n", encoding="utf-8")
    if not os.path.exists("/usr/share/zoneinfo/Europe/Paris"):
        need("/usr/share/zoneinfo/Europe/Paris", "tzdata")


def recorded(folder, command, env=None):
    job = Job(target={"command": command, "cwd": str(folder), "env": env or {}})
    return record(job, folder / "app.profile", launch=Launch(output="capture"))


def rendered(profile, installed="/usr/lib64/gramine", **options):
    text = manifest_template(Request([profile], resolve_settings(), **options))
    gramine = SimpleNamespace(runtimedir=lambda: Path("/"), pkglibdir=Path(installed))
    template = jinja2.Template(text, undefined=jinja2.StrictUndefined)
    return tomllib.loads(template.render(gramine=gramine))


def by_the_printed_steps(profile, folder, **options):
    out = folder / "out"
    result = configure("gramine", profile, None, out, on="gramine-direct", **options)
    for command in result.next_commands:
        done = subprocess.run(command, cwd=out, capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def test_the_locale_and_zone_are_copied_and_no_other_value(tmp_path):
    profile = recorded(tmp_path, DATE, UTF8 | PARIS | {"LC_TOKEN": "hunter2"})
    env = rendered(profile)["loader"]["env"]
    assert (UTF8 | PARIS).items() <= env.items()
    assert (env["LOCPATH"], env["TZDIR"]) == ("/usr/lib/locale", "/usr/share/zoneinfo")
    assert Path(env["GCONV_PATH"], "gconv-modules").is_file()
    assert "hunter2" not in profile.run.model_dump_json()
    assert rendered(profile, env={"TZ": "UTC0"})["loader"]["env"]["TZ"] == "UTC0"
    assert rendered(profile, pass_env=["TZ"])["loader"]["env"]["TZ"] == {"passthrough": True}
    assert "TZ" not in rendered(profile, insecure=frozenset(["env"]))["loader"]["env"]


def test_an_older_profile_takes_the_present_value_of_what_it_had(tmp_path, monkeypatch):
    profile = recorded(tmp_path, DATE, PARIS)
    run = profile.run.model_copy(update={"locale_variables": None})
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("LANG", "C.UTF-8")
    env = rendered(profile.model_copy(update={"run": run}))["loader"]["env"]
    assert (env["TZ"], env.get("LANG")) == ("Asia/Tokyo", None)


def test_a_locale_or_zone_that_the_recording_lacked_brings_its_files(tmp_path):
    manifest = rendered(recorded(tmp_path, ["cat", "text"]), env=UTF8, pass_env=["TZ"])
    wanted = {"file:/usr/lib/locale/C.utf8/", "file:/usr/share/zoneinfo/"}
    assert wanted <= set(manifest["sgx"]["trusted_files"])
    assert {"LOCPATH", "TZDIR"} <= manifest["loader"]["env"].keys()


@pytest.mark.skipif(not os.path.exists("/etc/localtime"), reason="the host has no zone")
@pytest.mark.parametrize(
    ("installed", "prefix"),
    [("/usr/local/lib/x86_64-linux-gnu/gramine", "/usr/local"), ("/lib/g/lib64/gramine", "/lib/g")],
)
def test_the_hosts_zone_is_mounted_where_gramines_glibc_looks(tmp_path, installed, prefix):
    mounts = rendered(recorded(tmp_path, DATE), installed)["fs"]["mounts"]
    assert {"path": f"{prefix}/etc/localtime", "uri": "file:/etc/localtime"} in mounts


def test_the_archive_is_mounted_since_locpath_would_hide_it(monkeypatch):
    uses = {"/usr/lib/locale/C.utf8/LC_CTYPE": Use()}
    assert search_variables(uses, {"LOCPATH": "/own"})["LOCPATH"][0] == "/own:/usr/lib/locale"
    assert "LOCPATH" not in search_variables(uses | {ARCHIVE: Use()}, {})
    monkeypatch.setattr(Root, "exists", lambda self, path: True)
    (mount,) = data_mounts([ARCHIVE])
    assert mount.value["path"].endswith("/runtime/glibc/locale")


def test_a_review_misses_the_variables_only_where_they_are_missing(tmp_path):
    profile = recorded(tmp_path, DATE, UTF8 | PARIS)
    text, path = manifest_template(Request([profile], resolve_settings())), tmp_path / "a.template"

    def fixes(text):
        path.write_text(text.replace("if has_libc %", "if true %"))
        return [each.fix for each in check(path, [profile]).findings if each.id == "lost-locale"]

    assert fixes(text) == []
    (fix,) = fixes(text.replace("loader.env.TZ", "#").replace("loader.env.LOCPATH", "#"))
    assert all(part in fix for part in ('TZ = "Europe/Paris"', "TZDIR", "LOCPATH"))


@needs_gramine
@pytest.mark.parametrize("case", CASES)
def test_gramine_answers_as_linux_does(tmp_path, case):
    command, env, answer = CASES[case]
    assert by_the_printed_steps(recorded(tmp_path, command, env), tmp_path).strip() == answer


@needs_gramine
def test_run_gives_gramine_the_shells_locale_and_zone(tmp_path, monkeypatch):
    for name, value in (UTF8 | PARIS).items():
        monkeypatch.setenv(name, value)
    script = f'test "$(wc -m < {tmp_path}/text) $(date -d @0 +%Z)" = "5 CET"'
    once = ["--runs", "1", "--warmup", "0"]
    result = enclavelab("run", "--on", "gramine-direct", *once, "--", "sh", "-c", script)
    assert result.returncode == 0, result.stderr


@needs_gramine
def test_gramine_opens_any_name_that_is_utf8(tmp_path):
    folder = tmp_path / "{{ a }} \"b' \\\n#"
    folder.mkdir()
    names = ["{% x %}{#", "a\nb\r\t\x01", "é\u2028😀\ufffd", "a:b=c ", "file:x"]
    for name in names:
        (folder / name).write_text("x")
    assert by_the_printed_steps(recorded(folder, ["cat", *names]), tmp_path) == "x" * len(names)


@pytest.mark.parametrize(
    ("command", "cwd", "cause"),
    [
        (["sh", "-c", "cat caf*/*"], ".", r"caf\\xe9/file, because that name is not UTF-8"),
        (["cat", "file"], LATIN1, r"caf\\xe9, because that name is not UTF-8"),
        (["echo", "a", LATIN1], ".", "argument 2 of the command"),
        (["echo", "\x1b[0m"], ".", r"loader.argv, because it holds '\\x1b'"),
        (["echo", "a'''"], ".", "Gramine's parser refuses"),
    ],
)
def test_what_a_manifest_cannot_spell_is_refused_by_name(tmp_path, command, cwd, cause):
    (tmp_path / LATIN1).mkdir()
    (tmp_path / LATIN1 / "file").write_text("x")
    profile = recorded(tmp_path / cwd, command)
    with pytest.raises(BadInput, match=cause):
        rendered(profile)


def test_such_a_name_in_a_trusted_folder_or_a_value_is_refused_too(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / LATIN1).write_text("x")
    profile = recorded(tmp_path, ["true"])
    with pytest.raises(BadInput, match=r"data/caf\\xe9"):
        manifest_template(Request([profile], resolve_settings(mounts=[f"{tmp_path}/data=trusted"])))
    with pytest.raises(BadInput, match=r"loader\.env\.WORD") as error:
        rendered(profile, env={"WORD": LATIN1})
    assert "caf" not in error.value.cause
