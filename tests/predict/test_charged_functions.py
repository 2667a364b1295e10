"""Which function a stack is charged to, where the innermost own frame would not help a user."""

import pytest

from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.stacks import priced_stacks, summing
from stack_profiles import Calls, stacked_profile

WRITE = "write libc.so.6"
PACKAGE = "/usr/lib/python3/dist-packages/server/sync.py"
SERVED = [f"run {PACKAGE}:5", f"reply {PACKAGE}:9", "sock_send lib_socket.so", WRITE]


def python(name, file):
    return {"name": name, "module": file, "file": file, "line": 8, "language": "python"}


def charged(tmp_path, *stacks):
    profile = stacked_profile(tmp_path / "p", [Calls(stack) for stack in stacks])
    return {each.where: each.own for each in predict(profile).functions}


def test_an_installed_launcher_is_not_charged_for_its_package(tmp_path):
    launcher = python("<module>", "/usr/bin/server")
    handled = [launcher, SERVED[0], "index /srv/app.py:3", WRITE]
    found = charged(tmp_path, [launcher, *SERVED], handled)
    assert found == {"reply (sync.py:9)": False, "index (app.py:3)": True}


@pytest.mark.parametrize(
    ("name", "file"),
    [("<module>", "/srv/bin/job"), ("<module>", "/usr/bin/job.py"), ("main", "/usr/bin/job")],
)
def test_a_script_of_the_users_is_still_charged(tmp_path, name, file):
    found = charged(tmp_path, [python("<module>", file), python(name, file), *SERVED])
    assert list(found.values()) == [True]


def test_code_without_a_symbol_names_its_nearest_caller(tmp_path):
    first, second = ({"name": "", "module": "/app/app", "address": at} for at in (0x10, 0x20))
    found = charged(
        tmp_path,
        ["main app", "reply app", second, first, WRITE],
        ["main app", "log app", "qsort libc.so.6", first, WRITE],
        ["_start app", second, WRITE],
    )
    assert found.keys() == {"app+0x10 under reply", "app+0x10 under log", "app+0x20"}


@pytest.mark.parametrize(("imports", "is_noted"), [(1000, True), (9, False)])
def test_imports_during_a_load_are_noted(tmp_path, imports, is_noted):
    importing = ["<module> app.py:1", "_find_and_load /usr/bootstrap.py:7", WRITE]
    calls = [Calls(importing, count=imports), Calls(["index app.py:9", WRITE])]
    profile = stacked_profile(tmp_path / "p", calls)
    priced = priced_stacks(profile, resolve_settings())
    prediction = predict(profile)
    assert "--prepare" not in "".join(prediction.warnings)  # A batch job's imports are its work.
    notes = summing.import_warnings(priced, prediction.added_cpu_seconds)
    assert ["--prepare" in note for note in notes] == [True] * is_noted


@pytest.mark.parametrize(("opens", "places"), [(1, ["save (app.c:6)"]), (30_000, [])])
def test_a_short_file_that_is_written_a_byte_at_a_time_is_found(tmp_path, opens, places):
    calls = [
        Calls(["start app.c:2"], "openat", opens, bytes=0, path="/data/out", every=100),
        Calls(["save app.c:6", WRITE], count=30_000, path="/data/out", every=100),
    ]
    settings = resolve_settings(mounts={"/data": "allowed"})
    findings = predict(stacked_profile(tmp_path / "p", calls), settings).findings
    assert [at.where for each in findings if each.id == "small-io" for at in each.places] == places
