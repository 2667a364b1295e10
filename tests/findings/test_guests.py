"""A VM's findings. Costs are set so high that the recorded counts decide, and not the times."""

import sys

import pytest

from enclavelab.platforms import resolve_settings
from enclavelab.predict import contention, predict
from enclavelab.predict.findings import finders
from enclavelab.report.views.findings import gain_text
from stored import stored

DEAR = ["vm_exit_ns=1ms", "vm_wake_ns=4ms"]


def python(text):
    return sys.executable, "-I", "-S", "-c", text


def on_tdx(profile, *overrides, **options):
    return predict(profile, resolve_settings(platform="tdx", overrides=overrides, **options))


def check_gain_is_delivered(profile, name, *overrides):
    (finding,) = (each for each in on_tdx(profile, *overrides).findings if each.id == name)
    after = on_tdx(profile, *overrides, *finding.options[1::2])
    assert finding.gain.slowdown == pytest.approx(after.slowdown.estimate)
    assert name not in [each.id for each in after.findings]
    return finding


@pytest.fixture
def barriers():
    return stored("barriers")


def test_each_finding_is_looked_for_where_it_applies():
    assert finders(True).keys() & finders(False).keys() == {"load-limited"}


def test_brief_sleeps_gain_from_halt_polling(barriers, found):
    finding = check_gain_is_delivered(barriers, "halt-polling", "vm_exit_ns=100us")
    assert finding.gain.seconds > 0.2
    assert "halt-polling" not in found(stored("memcached"), platform="tdx")


def test_a_passive_pool_is_told_to_spin(barriers, found):
    finding = found(barriers, platform="tdx", overrides=DEAR)["sleeping-pool"]
    assert "OMP_WAIT_POLICY=ACTIVE" in finding.fix
    assert finding.gain.at_most
    assert finding.gain.slowdown >= 1
    assert "sleeping-pool" not in found(stored("compute"), platform="tdx")


def test_small_requests_gain_from_being_larger(found):
    finding = found(stored("redis"), platform="tdx", overrides=[*DEAR, "vm_batch_ns=0"])
    assert "pipeline" in finding["small-device-io"].fix
    finding = found(stored("direct"), platform="tdx", overrides=DEAR)
    assert "64 KiB or more" in finding["small-device-io"].fix
    assert "small-device-io" not in found(stored("calls"), platform="tdx", overrides=DEAR)


def test_larger_requests_do_not_save_what_encrypted_memory_costs(found):
    dear = [*DEAR, "vm_batch_ns=0"]
    gain = found(stored("memcached"), platform="tdx", overrides=dear)["small-device-io"].gain
    slowdown = on_tdx(stored("memcached"), *dear).slowdown.estimate
    assert 1.005 < gain.slowdown < slowdown


def test_a_guest_too_small_for_the_program_is_warned_of():
    def warned(*overrides):
        return any("Raise guest_bytes" in t for t in on_tdx(stored("redis"), *overrides).warnings)

    assert warned("guest_bytes=1M")
    assert not warned()


def test_accepting_at_boot_moves_the_cost_to_the_start(recorded, found):
    profile, dear = recorded(*python("b'x' * (64 << 20)")), "accept_page_ns=500us"
    finding = check_gain_is_delivered(profile, "lazy-accept", dear, "fresh_guest=true")
    assert finding.gain.startup_seconds == pytest.approx(-(16 << 30) / 4096 * 500e-6, rel=0.01)
    assert "lazy-accept" not in found(profile, platform="tdx", overrides=[dear])


def test_vhost_is_suggested_only_where_it_is_off_and_gains(found):
    profile = stored("memcached")
    check_gain_is_delivered(profile, "no-vhost", "vhost=false", "no_vhost_exit_bytes=100")
    assert "no-vhost" not in found(profile, platform="tdx")


def test_many_vcpus_that_wake_each_other_widen_the_range(barriers):
    def warned(cores, profile=barriers):
        prediction = on_tdx(profile, cores=cores, smt=1)
        said = any("wake each other" in text for text in prediction.warnings)
        return said, prediction.slowdown.high

    said, high = warned(32)
    assert said
    assert high >= 9
    assert not warned(8)[0]
    assert not warned(32, stored("compute"))[0]
    highs = [contention.contended_slowdown(vcpus) for vcpus in (8, 16, 32, 248)]
    assert highs == pytest.approx([1.19, 3.27, 9, 9], abs=0.01)


@pytest.mark.parametrize(("rate", "poll"), [(30_000, "200us"), (5_000, "2000us")])
def test_a_server_that_idles_at_the_given_rate_gains_latency_from_halt_polling(rate, poll):
    def at_rate(*overrides):
        settings = resolve_settings(platform="tdx", overrides=overrides)
        prediction = predict(stored("memcached"), settings, rate=rate)
        return prediction.server.latency.enclave, {f.id: f for f in prediction.findings}

    before, findings = at_rate()
    finding = findings["halt-polling"]
    assert finding.options[1] == f"idle_poll_ns={poll}"
    after, findings = at_rate(*finding.options[1::2])
    assert finding.gain.p50_ratio == pytest.approx(after.p50_seconds / before.p50_seconds)
    assert "less median latency" in gain_text(finding.gain)
    assert "halt-polling" not in findings
