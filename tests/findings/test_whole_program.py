"""Paging, store bypass and servers; healthy programs; and how findings are ordered and shown."""

import sys
from types import SimpleNamespace

import pytest

from enclavelab.core.units import MIB, format_size
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.findings import find_all
from enclavelab.predict.findings.change import Change
from enclavelab.profiles.run import StoreBypass
from enclavelab.report.terminal import screen
from enclavelab.report.views.findings import findings_block, gain_text
from enclavelab.report.views.next_step import Invocation, next_step
from enclavelab.results import Evidence, Finding, Gain
from servers import record_redis
from stored import stored

ONE_REQUEST_A_TIME = """
import socket, sys, time
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    for _ in range(20):
        server.sendall(b"PING\\r\\n")
        server.recv(99)
        time.sleep(0.02)
"""


def test_epc_paging(recorded, found, program):
    profile = recorded(program("random_reads"), 160, 200_000)
    finding = found(profile, platform="skylake")["epc-paging"]
    assert finding.evidence[0].name == str(program("random_reads"))
    flag, size = finding.options
    before, after = (
        predict(profile, resolve_settings(platform="skylake", epc=epc)) for epc in (None, size)
    )
    assert (flag, after.counts.epc_faults) == ("--epc", 0)
    saved = before.enclave.seconds - after.enclave.seconds
    assert finding.gain.seconds == pytest.approx(saved, rel=0.1)
    twin = recorded(program("random_reads"), 40, 200_000)
    assert "epc-paging" not in found(twin, platform="skylake")


@pytest.mark.parametrize("sharing", ["enclave_bytes=16G", "epc_replicas=2", "other_epc_bytes=60M"])
def test_the_epc_that_is_advised_has_room_for_what_shares_it(recorded, found, program, sharing):
    profile = recorded(program("random_reads"), 160, 200_000)
    options = {"platform": "skylake", "overrides": [sharing]}
    finding = found(profile, **options)["epc-paging"]
    _, size = finding.options
    assert predict(profile, resolve_settings(**options, epc=size)).counts.epc_faults == 0
    room = resolve_settings(**options).epc_room_bytes(profile.sizing)
    assert f"{format_size(room)} is left" in finding.message


@pytest.mark.parametrize(
    ("setting", "left_mib"),
    [
        ("epc_replicas=1", 100 - 3 * (2 + 1)),
        ("enclave_bytes=4G", 100 - 3 * (8 + 1)),
        ("epc_replicas=2", 50 - 3 * (2 + 1)),
        ("edmm=true", 100 - 0.5 - 3),
        ("other_epc_bytes=95M", 0),
    ],
)
def test_each_process_takes_its_own_room_in_the_epc(setting, left_mib):
    sizing = SimpleNamespace(used_bytes=256 * MIB, peak_mapped_bytes=600 * MIB, peak_processes=3)
    settings = resolve_settings(
        platform="ice-lake", epc="100M", overrides=["libos_resident_bytes=1M", setting]
    )
    assert settings.epc_room_bytes(sizing) == left_mib * MIB


@pytest.mark.parametrize(("ratio", "expected"), [(None, False), (1.04, False), (4.0, True)])
def test_store_bypass_needs_a_measurement(recorded, found, program, ratio, expected):
    # The ratio is given, since a measured one depends on the processor and on its other work.
    profile = recorded(program("habits"), "histogram", 20_000, 0)
    measured = StoreBypass(user_time_ratio=ratio) if ratio else None
    run = profile.run.model_copy(update={"store_bypass": measured})
    profile = profile.model_copy(update={"run": run})
    assert ("store-bypass" in found(profile, cpu_speed=0.25)) == expected
    assert not found(profile, platform="sev-snp")


def test_a_slow_client_limits_the_recording(tmp_path, found):
    profile = record_redis(tmp_path, sys.executable, "-S", "-c", ONE_REQUEST_A_TIME, "{port}")
    assert found(profile)["load-limited"].evidence[0].detail.startswith("20 requests")


def test_a_server_is_offered_exitless_calls_with_their_risk(found):
    profile = stored("redis")
    finding = found(profile)["small-io"]
    assert finding.options == ["--calling", "exitless"]
    assert "CVE-2022-21233" in finding.security
    after = predict(profile, resolve_settings(calling="exitless"))
    assert finding.gain.slowdown == pytest.approx(after.slowdown.estimate)
    assert not any("--calling" in other.options for other in after.findings)


@pytest.mark.parametrize("platform", ["sapphire-rapids", "ice-lake", "sev-snp"])
@pytest.mark.parametrize(
    "command",
    [
        ["true"],
        ["awk", "BEGIN { for (i = 0; i < 3e6; i++) sum += i }"],
        [sys.executable, "-S", "-c", "import json; print(json.dumps(sum(range(9999))))"],
        ["dd", "if=/dev/zero", "of=copy", "bs=64K", "count=64"],
    ],
)
def test_a_healthy_program_gets_none(recorded, found, command, platform):
    assert found(recorded(*command), platform=platform) == {}


def test_what_breaks_comes_first_and_then_the_largest_gain(monkeypatch):
    ordered = [
        Finding(id="a", message="", fix="", breaks=True),
        Finding(id="b", message="", fix="", gain=Gain(startup_seconds=3)),
        Finding(id="c", message="", fix="", gain=Gain(seconds=2)),
        Finding(id="d", message="", fix="", gain=Gain(memory_bytes=1 << 30)),
        Finding(id="e", message="", fix=""),
    ]
    finders = {finding.id: lambda _, finding=finding: finding for finding in reversed(ordered)}
    monkeypatch.setattr("enclavelab.predict.findings.finders", lambda _: finders)
    assert find_all(SimpleNamespace(in_enclave=True)) == ordered


def test_no_warning_repeats_a_finding(recorded):
    profile = recorded(sys.executable, "-S", "-c", "import os; os.memfd_create('x')")
    prediction = predict(profile, resolve_settings(overrides=["enclave_bytes=4M"]))
    breaks = {finding.id: finding.breaks for finding in prediction.findings}
    assert (breaks["unsupported-syscall"], breaks["large-reservation"]) == (False, True)
    assert prediction.verdict == "needs-changes"
    assert not [text for text in prediction.warnings if "lacks" in text or "not fit" in text]


def test_a_change_is_what_its_options_resolve_to():
    change = Change({"edmm": "true", "epc_bytes": "1G"}, {"/a": "tmpfs"}, "exitless")
    words = "--calling exitless --set edmm=true --epc 1G --mount /a=tmpfs"
    assert change.options() == words.split()
    assert change.apply(resolve_settings()) == resolve_settings(
        calling="exitless", overrides=["edmm=true"], epc="1G", mounts=["/a=tmpfs"]
    )


def test_a_finding_on_the_screen():
    finding = Finding(
        id="x",
        message="Slow.",
        fix="Do this.",
        evidence=[Evidence(kind="file", name="/[b]\x1b", detail="big")],
        options=["--mount", "/a b=allowed"],
        gain=Gain(seconds=2, cpu_seconds=2, slowdown=1.5, memory_bytes=-(1 << 30)),
        security="The host sees it.",
    )
    assert [line.plain for line in screen([findings_block([finding])])] == [
        "Finding   x: Slow.",
        r"  Seen    /[b]\x1b: big",
        "  Fix     Do this.",
        "  Try     --mount '/a b=allowed'",
        "  Gain    predicted: 2 s less run time (slowdown 1.50x), 1 GiB more memory, with",
        "          the options above",
        "  Risk    Weakens security. The host sees it.",
    ]


def test_the_next_command_applies_the_first_fix_in_place_of_the_old_option(recorded):
    options = ["--set", "edmm=true", "--mount", "/a=allowed"]
    finding = Finding(id="x", message="", fix="", options=options, security="Risky.")
    prediction = predict(recorded("true")).model_copy(update={"findings": [finding]})
    asked = Invocation([], "p", [("--mount", "/a=trusted"), ("--cores", "2")])
    reason, command = next_step(prediction, asked)
    assert command[2:] == ["--cores", "2", *options, "--profile", "p"]
    assert "weakens security" in reason


def test_a_fix_that_also_saves_native_time_is_not_called_a_slowdown():
    said = gain_text(Gain(seconds=2, slowdown=0.25))
    assert said == "predicted: 2 s less run time (0.25x the present native time)"
