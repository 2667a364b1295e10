"""Recording again. Which runs were disturbed is set by hand, so the machine plays no part."""

import pytest

from enclavelab.core.errors import BadInput, LimitExceeded
from enclavelab.core.files import scratch_path
from enclavelab.jobs import Job, inputs
from enclavelab.processes.crowding import Usage
from enclavelab.profiles.recording import again
from stored import stored
from views import changed

APPEND = "dd if=line of=log conv=nocreat,notrunc oflag=append status=none"


@pytest.fixture(autouse=True)
def busy_at_first(monkeypatch):
    monkeypatch.setattr(again, "was_disturbed", lambda profile: not profile.run.on_copy)
    monkeypatch.setattr(again, "_becomes_quiet", lambda *_: True)
    monkeypatch.setattr(again, "_SHORTEST_SECONDS", 0)
    monkeypatch.setattr(inputs, "inherited_descriptors", list)
    monkeypatch.setattr(again, "_GRACE_SECONDS", 60)


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "log").touch()
    (tmp_path / "line").write_text("ran\n")
    target = {"cwd": str(tmp_path), "stdin": "/dev/null"}
    return lambda script: Job(target={"command": ["sh", "-c", script], **target})


def test_the_second_run_replaces_the_profile_but_changes_no_file(shell, tmp_path, capfd):
    with scratch_path() as scratch:
        for runs, path in enumerate([tmp_path / "job.profile", scratch], 1):
            profile = again.record_steadily(shell(f"{APPEND}; echo said >&2"), path)
            assert profile.run.on_copy
            assert (tmp_path / "log").read_text() == "ran\n" * runs
            assert capfd.readouterr().err == "said\n"


@pytest.mark.parametrize("script", ["mkdir once", "test -e cache || echo > cache"])
def test_a_second_run_that_fails_or_differs_is_dropped(shell, tmp_path, script):
    assert not again.record_steadily(shell(script), tmp_path / "job.profile").run.on_copy


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [(100, 0, False), (0, 100, False), (100, 95, True), (2, 0, True)],
)
def test_a_warm_run_does_not_stand_for_a_cold_one(first, second, is_same):
    profile = stored("calls")

    def missing(megabytes):
        return changed(profile, whole=changed(profile.whole, missed_bytes=megabytes << 20))

    assert again._did_the_same(missing(first), missing(second)) == is_same


@pytest.mark.parametrize("why", ["keep", "in place", "still busy", "a descriptor"])
def test_when_there_is_no_second_run(shell, tmp_path, monkeypatch, why):
    monkeypatch.setenv("ENCLAVELAB_IN_PLACE", str(int(why == "in place")))
    monkeypatch.setattr(again, "_becomes_quiet", lambda *_: why != "still busy")
    monkeypatch.setattr(inputs, "inherited_descriptors", lambda: [9] * (why == "a descriptor"))
    job, if_busy = shell(APPEND), "keep" if why == "keep" else "again"
    assert not again.record_steadily(job, tmp_path / "job.profile", if_busy).run.on_copy
    assert (tmp_path / "log").read_text() == "ran\n"


def test_a_refusal_keeps_the_profile_of_the_real_run(shell, tmp_path):
    path = tmp_path / "job.profile"
    with pytest.raises(LimitExceeded, match="machine was busy"):
        again.record_steadily(shell("mkdir once"), path, "refuse")
    assert not again.open_profile(path).run.on_copy
    with pytest.raises(BadInput, match="Did you mean 'refuse'"):
        again.record_steadily(shell("true"), path, "refuses")


@pytest.mark.parametrize(
    ("busy", "job", "crowding"), [(2, 2, 0), (2, 1.95, 0.2), (2, 0.2, 0.9), (1, 1, 0)]
)
def test_a_job_does_not_crowd_itself(busy, job, crowding):
    start = Usage(at=0, busy=0, idle=0, ours=0)
    assert start.crowding(Usage(1, busy, 2 - busy, 0), job) == pytest.approx(crowding)
    assert start.crowding(Usage(0.05, busy, 2 - busy, 0), job) is None
