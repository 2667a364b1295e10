"""What a prediction says about one recording, as the settings and the summary change."""

import shutil
from dataclasses import replace
from typing import get_args

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.platforms import Calling, resolve_settings
from enclavelab.predict import predict, replay_batch
from enclavelab.profiles import Profile
from enclavelab.profiles.run import StoreBypass
from enclavelab.profiles.summary import Gap


def with_run(profile: Profile, **changes: object) -> Profile:
    return profile.model_copy(update={"run": profile.run.model_copy(update=changes)})


def width(profile: Profile, **options) -> float:
    slowdown = predict(profile, resolve_settings(**options)).slowdown
    return slowdown.high - slowdown.low


@pytest.mark.parametrize("calling", get_args(Calling))
def test_causes_sum_to_the_added_cpu_time(batch, calling):
    prediction = predict(batch, resolve_settings(calling=calling))
    added = prediction.enclave.cpu_seconds - prediction.native.cpu_seconds
    assert sum(prediction.added_cpu_seconds.values()) == pytest.approx(added, rel=1e-12)
    assert (prediction.added_cpu_seconds["polling"] > 0) == (calling != "exit")
    assert prediction.slowdown.low < prediction.slowdown.estimate < prediction.slowdown.high


def test_the_same_profile_gives_the_same_prediction(batch):
    settings = resolve_settings(calling="exitless", cores=2)
    assert predict(batch, settings) == predict(batch.path, settings)


def test_the_breakdowns_agree_with_the_totals(batch):
    prediction = predict(batch)
    assert sum(cost.ocalls for cost in prediction.syscalls) == prediction.counts.ocalls
    assert {cost.name: cost.calls for cost in prediction.syscalls}["pwrite64"] == 3000
    crypto = sum(part.added_cpu_seconds.get("file_crypto", 0) for part in prediction.timeline)
    assert crypto == pytest.approx(prediction.added_cpu_seconds["file_crypto"])
    misses = [point.misses for point in prediction.miss_ratio_curve]
    assert misses == sorted(misses, reverse=True)
    assert prediction.miss_ratio_curve[-1].bytes > prediction.sizing.working_set_bytes


@pytest.mark.parametrize(("path", "warns"), [("/app/a.log", True), ("/app/__pycache__/a", False)])
def test_writing_a_trusted_file_gets_a_warning_unless_it_is_bytecode(batch, path, warns):
    written = replace(batch.files[-1], path=path, written=True)
    profile = batch.model_copy(update={"files": [*batch.files[:-1], written]})
    warnings = predict(profile, resolve_settings(mounts={"/app": "trusted"})).warnings
    assert any("read-only" in each for each in warnings) == warns


def test_a_mount_changes_what_a_file_costs(batch):
    def data(**options):
        files = predict(batch, resolve_settings(**options)).files
        return next(file for file in files if file.name == f"{batch.run.cwd}/data")

    encrypted, allowed = data(), data(mounts={batch.run.cwd: "allowed"})
    assert (encrypted.protection, allowed.protection) == ("encrypted", "allowed")
    assert allowed.added_cpu_seconds < encrypted.added_cpu_seconds


def test_cpu_speed_scales_the_native_time(batch):
    slow, fast = (predict(batch, resolve_settings(cpu_speed=speed)) for speed in (1, 2))
    assert fast.native.cpu_seconds == pytest.approx(slow.native.cpu_seconds / 2)
    assert fast.native.seconds < slow.native.seconds


def test_start_up_grows_with_the_enclave_and_is_shown_apart(batch):
    small, large = (
        predict(batch, resolve_settings(overrides={"enclave_bytes": size})) for size in ("1G", "8G")
    )
    assert large.enclave.startup_seconds > 4 * small.enclave.startup_seconds
    assert large.enclave.seconds == pytest.approx(small.enclave.seconds, rel=0.01)


def test_a_measured_store_bypass_replaces_the_allowance(batch):
    allowed = predict(batch)
    measured = predict(with_run(batch, store_bypass=StoreBypass(user_time_ratio=2)), ssbd=True)
    share = allowed.settings.values["store_bypass_share"]
    assert measured.added_cpu_seconds["store_bypass"] == pytest.approx(
        allowed.added_cpu_seconds["store_bypass"] / share
    )
    assert any("store bypass" in item for item in allowed.left_out)
    assert not any("store bypass" in item for item in measured.left_out)
    with pytest.raises(BadInput, match="again with --ssbd"):
        predict(batch, ssbd=True)


def test_counted_cache_misses_are_priced(batch):
    none, many = (predict(with_run(batch, counters={"llc_misses": n})) for n in (0, 10**8))
    assert many.added_cpu_seconds["memory"] > none.added_cpu_seconds["memory"]
    assert not any("cache misses" in item for item in many.left_out)


def test_a_costly_recorder_widens_the_range(batch):
    def with_recorder(ns: int) -> Profile:
        quiet = {"preempted_ns": 0, "disk_ns": 0, "disk_excess_ns": 0}
        whole = batch.whole.model_copy(update={"recorder_ns": ns, **quiet})
        return batch.model_copy(update={"whole": whole})

    assert width(with_recorder(batch.whole.user_ns)) > width(with_recorder(0))


def test_io_uring_is_refused(batch):
    with pytest.raises(BadInput, match="io_uring") as error:
        predict(batch.model_copy(update={"gaps": [Gap(kind="io-uring")]}))
    assert "record again" in error.value.fix


def test_io_uring_is_said_to_work_in_a_vm(batch):
    blind = batch.model_copy(update={"gaps": [Gap(kind="io-uring")]})
    with pytest.raises(BadInput, match="works in a confidential VM") as error:
        predict(blind, resolve_settings(platform="tdx"))
    assert "can keep io_uring on" in error.value.fix


def test_a_vm_says_what_it_assumes_of_an_old_profile(batch):
    def is_told(profile, platform):
        warnings = predict(profile, resolve_settings(platform=platform)).warnings
        return any("every read to be cached" in warning for warning in warnings)

    old = batch.model_copy(update={"sees_devices": False})
    assert is_told(old, "tdx")
    assert not is_told(old, "ice-lake")
    assert not is_told(batch.model_copy(update={"sees_devices": True}), "tdx")


@pytest.mark.parametrize(
    "gap",
    [
        Gap(kind="unrecorded-child", path=1),
        Gap(kind="sampling-stopped"),
        Gap(kind="path-limit", limit=10),
    ],
)
def test_other_gaps_are_stated(batch, gap):
    def incomplete(profile: Profile) -> bool:
        return any(text.startswith("Incomplete") for text in predict(profile).warnings)

    assert incomplete(batch.model_copy(update={"gaps": [gap]}))
    assert not incomplete(batch)


def test_too_few_responders_are_refused_with_a_number_that_works(batch):
    def exitless(responders: int):
        return resolve_settings(calling="exitless", overrides={"responders": responders})

    with pytest.raises(BadInput, match="would hang") as error:
        predict(batch, exitless(2))
    assert "responders=4" in error.value.fix
    assert predict(batch, exitless(4)).slowdown.estimate > 1


def test_damaged_events_are_found_during_the_replay(batch, tmp_path):
    path = shutil.copy(batch.path, tmp_path)
    with open(path, "r+b") as file:
        file.seek(100)
        file.write(bytes(32))
    with pytest.raises(BadInput, match="damaged"):
        predict(path)


def test_an_exception_from_progress_stops_a_replay(batch):
    def interrupt(share: float) -> None:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        replay_batch(batch, resolve_settings(calling="mn"), progress=interrupt)
