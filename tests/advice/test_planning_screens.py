"""What someone who plans by the screen must not be misled by."""

import pytest

from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.advice import advise
from enclavelab.report.views import view_of
from enclavelab.runtimes.judging import Judgement
from screens import screen_of
from stored import stored


def text_of(result) -> str:
    return " ".join(" ".join(line.plain for line in screen_of(result)).split())


def with_run(profile, **changes):
    return profile.model_copy(update={"run": profile.run.model_copy(update=changes)})


@pytest.fixture(scope="module")
def sized():
    profile = with_run(stored("redis"), warnings=["Doubt this."])
    return advise(profile, resolve_settings(cores=1, epc="1G"), rate=1000)


def test_a_paced_load_gives_the_rate_unless_one_is_asked_for():
    redis = stored("redis")
    load = redis.run.load.model_copy(update={"throughput": 990, "connections": 50})
    paced = with_run(redis, load=load, load_command=["hey", "-c", "50", "-q", "20"])
    own, asked = predict(paced), predict(paced, rate=500).server.latency
    assert (own.server.latency.rate, asked.rate, asked.is_the_loads_rate) == (1000, 500, False)
    assert "at the load's own 1,000 operations a second" in text_of(own)


def test_warnings_stand_once_and_beside_the_capacity(sized):
    screen = text_of(sized)
    assert screen.count("Doubt this.") == 1
    assert screen.index("Capacity") < screen.index("Doubt this.") < screen.index("Best")
    assert "A machine has 1 core and 1 GiB of EPC" in screen
    assert "Doubt this." in repr(view_of(sized).in_full("predicted").blocks)


def test_more_cores_natively_are_not_left_to_read_as_a_gain(sized):
    def screen(cores):
        need = sized.capacity.native.need.model_copy(update={"cores": cores, "p99_seconds": 0})
        native = sized.capacity.native.model_copy(update={"need": need})
        capacity = sized.capacity.model_copy(update={"native": native})
        return text_of(sized.model_copy(update={"capacity": capacity}))

    assert "that is no gain" in screen(2)
    assert "that is no gain" not in screen(1)


def test_a_platform_that_cannot_run_it_gets_no_slowdown(monkeypatch):
    refused = Judgement("cannot-run", [])
    monkeypatch.setattr("enclavelab.predict.advice.alternatives.judge", lambda *_: refused)
    advice = advise(stored("redis"), resolve_settings(platform="sev-snp", cores=1))
    assert {point.platform for point in advice.platforms} == {"sev-snp", "tdx"}


def test_an_epc_whose_paging_was_not_recorded_gets_no_slowdown():
    redis = stored("redis")
    # As if it were one of 16 processes that each use 8 MiB.
    sizes = {"working_set_bytes": 8 << 20, "total_working_set_bytes": 128 << 20}
    many = redis.model_copy(update={"sizing": redis.sizing.model_copy(update=sizes)})
    advice = advise(many, resolve_settings(cores=1))
    assert min(point.bytes for point in advice.epc) >= 128 << 20
