"""Exactly the ways of sharing a file that go wrong under Gramine are refused."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import programs
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch
from enclavelab.profiles import open_profile
from enclavelab.profiles.opening import shared_files
from enclavelab.profiles.recording import record
from enclavelab.runtimes.gramine.writing.sharing import refuse_shared_writes, shared_writes

KINDS = ALL = ("allowed", "encrypted", "tmpfs")
CACHED = ("encrypted", "tmpfs")
TMPFS = ("tmpfs",)

GOES_WRONG_ON = {
    "inherited_by_parent_and_child": ALL,
    "inherited_by_two_children": ALL,
    "inherited_by_one_child": TMPFS,
    "inherited_after_the_parent_wrote": TMPFS,
    "inherited_by_idle_children": (),
    "inherited_to_append": ALL,
    "inherited_and_sought_to_the_end": ALL,
    "inherited_and_sought_to_a_place": TMPFS,
    "inherited_and_asked_for_its_place": (),
    "inherited_for_sendfile": ALL,
    "inherited_for_pwrite_in_turn": TMPFS,
    "inherited_for_pwrite_at_once": CACHED,
    "inherited_and_read_back": CACHED,
    "inherited_by_two_readers": ALL,
    "inherited_by_one_reader": (),
    "appended_in_turn": TMPFS,
    "appended_at_once": ALL,
    "appended_around_a_child": ALL,
    "appended_after_a_child": TMPFS,
    "appended_after_a_look": ALL,
    "appended_after_a_child_replaced_it": ALL,
    "appended_after_its_own_removal": (),
    "rewritten_in_turn": (),
    "opened_for_pwrite_in_turn": TMPFS,
    "opened_for_pwrite_at_once": CACHED,
    "read_after_a_child_wrote": TMPFS,
    "read_again_after_a_child_wrote": TMPFS,
    "read_while_a_child_has_it_open": CACHED,
    "read_once_a_child_has_synced": TMPFS,
    "read_by_a_child": TMPFS,
    "renamed_by_a_child": ALL,
    "mapped_by_both": ALL,
    "written_by_two_threads": (),
    "standard_output": (),
}
"""Where each case of sharing.c read or left other bytes than natively, under Gramine 1.9."""

CASES = [case for _, case in programs.cases("sharing")]


def shell(folder, script):
    job = Job(target={"command": ["sh", "-c", script], "cwd": str(folder), "timeout": 60})
    return record(job, folder / "run.profile", launch=Launch(output="capture"))


def arguments(case, folder, kind):
    return [case, f"{folder}/{kind}/{case}", *["show"] * (kind == "tmpfs")]


@pytest.fixture(scope="module")
def sharing(tmp_path_factory):
    return programs.build("sharing", tmp_path_factory.mktemp("program"), static=True)


@pytest.fixture(scope="module")
def every_case(sharing, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    runs = [" ".join(arguments(case, ".", kind)) for case in CASES for kind in KINDS]
    return shell(folder, f"set -e; mkdir {' '.join(KINDS)}" + f"; {sharing} ".join(["", *runs]))


@pytest.mark.parametrize("case", CASES)
def test_only_what_goes_wrong_is_refused(every_case, case):
    refused = []
    for kind in KINDS:
        uses = [
            use
            for use in every_case.shared_files
            if every_case.files[use.path].path.endswith(f"/{kind}/{case}")
        ]
        try:
            refuse_shared_writes(
                every_case.model_copy(update={"shared_files": uses}),
                lambda path: Path(path).parent.name,
            )
        except BadInput:
            refused.append(kind)
    assert tuple(refused) == GOES_WRONG_ON[case]


def test_the_events_tell_where_the_summary_does_not(every_case):
    without = every_case.model_copy(update={"shared_files": None})
    assert shared_files(without) == every_case.shared_files != []


def test_released_profiles_are_not_accused():
    paths = list((Path(__file__).parents[1] / "released/format-1").rglob("*.profile"))
    assert paths
    for profile in map(open_profile, paths):
        assert profile.shared_files is None
        assert not list(shared_writes([profile]))


def test_only_the_shared_file_is_named(tmp_path):
    profile = shell(tmp_path, "{ seq 3; expr 4; } > log; seq 5 > own; seq 6 | cat > piped")
    with pytest.raises(BadInput) as refusal:
        refuse_shared_writes(profile, lambda _: "allowed")
    assert f"share {tmp_path}/log (seq and expr), and" in refusal.value.cause
    assert list(shared_writes([profile])) == [f"{refusal.value.cause} {refusal.value.fix}"]


def test_processes_with_a_file_each_pass_without_a_word(tmp_path):
    script = "seq 3 > a & seq 4 > b; wait; { seq 1; seq 2; } | cat > c; cat a b c; seq 5"
    profile = shell(tmp_path, script)
    refuse_shared_writes(profile, lambda _: "encrypted")
    assert not list(shared_writes([profile]))


@pytest.fixture(scope="module")
def mounts(sharing, tmp_path_factory):
    if not shutil.which("gramine-direct"):
        pytest.skip("Gramine is not on the PATH")
    folder = tmp_path_factory.mktemp("mounts")
    for kind in ("allowed", "encrypted", "native"):
        (folder / kind).mkdir()
    (folder / "app.manifest.template").write_text(f"""
        libos.entrypoint = "{sharing}"
        loader.insecure__use_cmdline_argv = true
        fs.insecure__keys.default = "{"0" * 32}"
        fs.mounts = [
          {{ path = "{sharing}", uri = "file:{sharing}" }},
          {{ path = "{folder}/allowed", uri = "file:{folder}/allowed" }},
          {{ type = "encrypted", path = "{folder}/encrypted", uri = "file:{folder}/encrypted" }},
          {{ type = "tmpfs", path = "{folder}/tmpfs" }},
        ]
        sgx.allowed_files = ["file:{sharing}", "file:{folder}/allowed/"]
    """)
    render = ["gramine-manifest", "app.manifest.template", "app.manifest"]
    subprocess.run(render, cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("case", CASES)
def test_the_table_is_what_gramine_does(sharing, mounts, case):
    def seen(command, kind):
        words = arguments(case, mounts, kind)
        with (mounts / "output").open("w") as output:
            for run in [words] if kind == "tmpfs" else [words, ["show", words[1]]]:
                started = subprocess.Popen(
                    [*command, *run], cwd=mounts, stdout=output, start_new_session=True
                )
                started.wait(60)
                with suppress(ProcessLookupError):  # A child outlives a fork that Gramine fails.
                    os.killpg(started.pid, signal.SIGKILL)
        return (mounts / "output").read_text().replace("done\n", "")

    native = seen([sharing], "native")
    wrong = [kind for kind in KINDS if seen(["gramine-direct", "app"], kind) != native]
    assert tuple(wrong) == GOES_WRONG_ON[case]
