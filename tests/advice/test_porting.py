"""Port or shim, on the paper's workload, a threaded program and a real server."""

import math
import sys
from functools import cache

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from enclavelab.core.errors import BadInput
from enclavelab.core.units import MIB
from enclavelab.jobs import Job, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.advice import advise
from enclavelab.predict.advice.porting import Sensitive, port_or_shim
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.profiles.summary import EcallUse
from enclavelab.report.terminal import WIDTH
from enclavelab.report.terminal import screen as lines_of
from enclavelab.report.views.porting import porting_blocks
from enclavelab.results.porting import PortOrShim
from servers import record_redis
from support import need

LOOPS = 200
PAPER_LOOP_SECONDS = 0.006
SGX_PLATFORMS = ["skylake", "coffee-lake", "ice-lake", "sapphire-rapids"]
HASHING = """
import hashlib, threading
data = bytes(1 << 20)
def work():
    for _ in range(100):
        hashlib.sha512(data).digest()
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads:
    thread.start()
"""


class Asker:
    """Asks about one profile, at the CPU speed that gives it `user_seconds` on any host."""

    def __init__(self, profile: Profile, user_seconds: float | None = None) -> None:
        self.profile = profile
        self._speed = profile.totals.user_ns / 1e9 / user_seconds if user_seconds else 1
        self.predicted = cache(self._predict)

    def _predict(self, platform="skylake", **options):
        chosen = resolve_settings(platform=platform, cpu_speed=self._speed, **options)
        return chosen, predict(self.profile, chosen)

    def __call__(self, size=None, share=None, rate=None, **options) -> PortOrShim:
        return port_or_shim(self.profile, *self.predicted(**options), Sensitive(size, share, rate))


@pytest.fixture(scope="module")
def paper(program, tmp_path_factory) -> Asker:
    job = Job(target=Target(command=[str(program("split_reads")), str(LOOPS)]))
    profile = record(job, tmp_path_factory.mktemp("paper") / "profile")
    return Asker(profile, LOOPS * PAPER_LOOP_SECONDS)


@pytest.fixture(scope="module")
def threaded(tmp_path_factory) -> Asker:
    job = Job(target=Target(command=[sys.executable, "-S", "-c", HASHING]))
    return Asker(record(job, tmp_path_factory.mktemp("threaded") / "profile"))


@pytest.fixture(scope="module")
def server(tmp_path_factory) -> Asker:
    load = [need("redis-benchmark", "redis-tools"), "-p", "{port}", "-t", "get", "-n", "5000"]
    return Asker(record_redis(tmp_path_factory.mktemp("server"), *load, "--csv"))


def with_ecalls(ask: Asker, calls: int, share: float = 0.1, syscalls: int = 0) -> Asker:
    whole = ask.profile.whole
    cpu_ns = round(share * (whole.user_ns + whole.kernel_ns))
    use = EcallUse(symbol="sign", path=0, calls=calls, cpu_ns=cpu_ns, syscalls=syscalls)
    changed = whole.model_copy(update={"ecalls": [use]})
    return Asker(ask.profile.model_copy(update={"whole": changed}))


def screen(answer: PortOrShim) -> str:
    lines = [line.plain for line in lines_of(porting_blocks(answer, resolve_settings()))]
    assert max(map(len, lines)) <= WIDTH
    return " ".join(" ".join(lines).split())


def test_skylake_flips_near_the_rate_that_it_was_fitted_to(paper):
    # The paper's first tie: 2.1 million ECALLs of 5.4 µs each, on top of 6 s of work.
    rate = 2.1e6 / (6 + 2.1e6 * 5.4e-6)
    assert paper(2 * MIB, 0.0003).flip.rate == pytest.approx(rate, rel=0.1)


def test_the_flip_rate_follows_the_platforms_costs(paper):
    rates = [paper(2 * MIB, 0.001, platform=name).flip.rate for name in SGX_PLATFORMS]
    assert len({round(rate) for rate in rates}) == len(rates)
    assert max(rates[2:]) < min(rates[:2]) / 2  # SGX2 has cheap memory and dear ECALLs
    cheap, dear = (paper(2 * MIB, 0.001, overrides=(f"ecall_ns={us}us",)) for us in (5, 10))
    assert cheap.flip.rate == pytest.approx(2 * dear.flip.rate, rel=0.01)


def test_the_verdict_goes_from_port_to_shim(paper):
    rare, frequent = paper(2 * MIB, 0.001, 1000), paper(2 * MIB, 0.001, 5e6)
    near = paper(2 * MIB, 0.001, rare.flip.native_rate * 1.05)
    assert (rare.verdict, near.verdict, frequent.verdict) == ("port", "too close to call", "shim")
    low, high = rare.flip.native_low, rare.flip.native_high
    edges = [paper(2 * MIB, 0.001, r) for r in (low * 0.99, low * 1.01, high * 0.99, high * 1.01)]
    assert [edge.verdict for edge in edges] == ["port", near.verdict, near.verdict, "shim"]
    assert rare.shim == paper.predicted()[1].slowdown
    assert [condition.holds for condition in rare.conditions] == [True, True, True]
    assert [condition.holds for condition in near.conditions] == [True, True, False]
    assert "too close to call" in screen(near)


@settings(max_examples=25)
@example(which=0, platform="skylake", size=1, share=0.25, rates=(0.0, 5e-324))
@given(
    which=st.integers(0, 2),
    platform=st.sampled_from(SGX_PLATFORMS),
    size=st.integers(1, 4 * MIB),
    share=st.floats(0.001, 0.4),
    rates=st.tuples(st.floats(0, 1e7), st.floats(0, 1e7)),
)
def test_a_port_slows_with_its_ecalls_and_ties_at_the_flip_rate(
    paper, threaded, server, which, platform, size, share, rates
):
    ask = (paper, threaded, server)[which]
    fewer, more = (ask(size, share, rate, platform=platform) for rate in sorted(rates))
    assert fewer.port.low <= fewer.port.estimate <= fewer.port.high
    assert fewer.port.estimate <= more.port.estimate
    assert fewer.flip == more.flip
    if fewer.flip:
        tie = ask(size, share, fewer.flip.native_rate, platform=platform)
        assert tie.port.estimate == pytest.approx(tie.shim.estimate)
        assert tie.ported_ecall_rate == pytest.approx(tie.flip.rate)
        assert tie.verdict == "too close to call"
    else:
        assert fewer.port.estimate >= fewer.shim.estimate


def test_porting_everything_gains_next_to_nothing(paper):
    answer = paper(share=1)
    assert answer.port.estimate == pytest.approx(answer.shim.estimate, rel=0.05)
    assert answer.verdict == "too close to call"
    assert [condition.holds for condition in answer.conditions[:2]] == [False, False]


def test_the_sensitive_data_pays_once_it_outgrows_the_cache_and_then_the_epc(paper):
    small, medium, large = (
        paper(size * MIB, 0.5, epc="32M").port_added_cpu_seconds for size in (2, 20, 60)
    )
    assert small["memory"] == small["paging"] == medium["paging"] == 0
    assert medium["memory"] > 0
    assert large["paging"] > large["memory"] > medium["memory"]


def test_other_enclaves_crowd_a_small_port_too(paper):
    alone, crowded = (
        paper(24 * MIB, 0.5, overrides=(f"other_epc_bytes={other}",)).port_added_cpu_seconds
        for other in ("0", "85M")
    )
    assert crowded["paging"] > alone["paging"] == 0


def test_threads_share_the_ecalls(threaded):
    one, four = (threaded(4096, 0.01, 1e5, cores=cores) for cores in (1, 4))
    assert four.port.estimate == pytest.approx(one.port.estimate, rel=0.15)
    assert four.ported_ecall_rate > 2 * one.ported_ecall_rate


def test_a_server_keeps_its_syscalls_outside_a_port(server):
    answer = server(4096, 0.01, 100, platform="sapphire-rapids")
    assert answer.verdict == "port"
    assert server(4096, 0.5, 100).port.estimate > server(4096, 0.01, 100).port.estimate


def test_recorded_calls_give_the_rate_and_share(paper):
    ask = with_ecalls(paper, calls=5000)
    answer = ask()
    assert answer.sensitive.share == pytest.approx(0.1)
    assert answer.sensitive.ecall_rate == pytest.approx(5000 / ask.predicted()[1].native.seconds)
    assert answer.port_added_cpu_seconds["transitions"] == 0
    assert with_ecalls(paper, 5000, syscalls=10)().port_added_cpu_seconds["transitions"] > 0
    assert not ask(share=0.11).warnings
    contradicted = ask(share=0.9, rate=1)
    assert contradicted.port == answer.port
    assert "--sensitive-share 90% contradicts the 10% recorded for sign" in screen(contradicted)
    assert "--ecall-rate 1 contradicts" in screen(contradicted)
    assert ask(platform="sev-snp") is None


def test_a_symbol_that_is_never_called_is_named(paper):
    with pytest.raises(BadInput, match="sign"):
        with_ecalls(paper, calls=0, share=0)(share=0.1)


def test_a_symbol_that_is_never_called_only_warns_if_nothing_is_asked(paper):
    advice = advise(with_ecalls(paper, calls=0, share=0).profile)
    assert advice.port_or_shim is None
    assert any("'sign'" in warning for warning in advice.prediction.warnings)


def test_the_symbols_that_were_called_are_used(paper):
    profile = with_ecalls(paper, 5000).profile
    used = profile.totals.ecalls[0]
    uses = [used, used.model_copy(update={"symbol": "idle", "calls": 0, "cpu_ns": 0})]
    totals = profile.totals.model_copy(update={"ecalls": uses})
    answer = Asker(profile.model_copy(update={"totals": totals, "whole": totals}))()
    assert answer.sensitive.symbols == ["sign"]
    assert any("'idle'" in warning for warning in answer.warnings)


def test_nothing_asked_gives_no_answer(paper):
    assert paper() is None


@pytest.mark.parametrize(
    ("arguments", "missing"),
    [
        ({"size": 2 * MIB}, ["--sensitive-share", "--ecall-rate"]),
        ({"share": 0.05}, ["--sensitive-bytes", "--ecall-rate"]),
        ({"rate": 0}, ["--sensitive-bytes", "--sensitive-share"]),
        ({"size": 2 * MIB, "share": 0.05, "rate": 10}, []),
    ],
)
def test_the_screen_says_what_was_assumed_and_left_out(paper, arguments, missing):
    answer = paper(**arguments)
    flags = ["--sensitive-bytes", "--sensitive-share", "--ecall-rate"]
    assert [flag for flag in flags if flag in " ".join(answer.assumed)] == missing
    for words in (*answer.assumed, "not measured on SGX", "trusted code base", "porting effort"):
        assert words in screen(answer)
    assert PortOrShim.model_validate_json(answer.model_dump_json()) == answer


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"size": 1 << 40}, "1 TiB, but the program maps no more than"),
        ({"share": 0.1, "platform": "sev-snp"}, "sev-snp has no SGX"),
        ({"share": 0.1, "runtime": "sdk-port"}, "no shim to compare with"),
    ],
)
def test_what_cannot_be_compared_is_refused(paper, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        paper(**arguments)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (("2M", "0.05", "110000"), Sensitive(2 * MIB, 0.05, 110_000)),
        ((None, "5%", "110,000"), Sensitive(None, 0.05, 110_000)),
        ((None, " 100 % ", "50K"), Sensitive(None, 1, 50_000)),
        ((None, None, "1.5m/s"), Sensitive(ecall_rate=1_500_000)),
        ((None, None, "1e5"), Sensitive(ecall_rate=100_000)),
    ],
)
def test_options_are_read_as_people_write_them(texts, expected):
    assert Sensitive.parse(*texts) == expected


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (("lots", None, None), "--sensitive-bytes: 'lots'"),
        (("0", None, None), "--sensitive-bytes cannot be 0"),
        ((None, "5", None), r"--sensitive-share cannot be 5 \(500%\)"),
        ((None, "-1%", None), "--sensitive-share cannot be -0.01"),
        ((None, "0,050", None), "--sensitive-share cannot be '0,050'"),
        ((None, None, "1,5k"), "--ecall-rate cannot be '1,5k'"),
        ((None, None, "-3"), "--ecall-rate cannot be -3"),
        ((None, None, "1e999"), "--ecall-rate cannot be inf"),
        ((None, "0", "50k"), "no sensitive code runs"),
    ],
)
def test_bad_options_are_named(texts, cause):
    with pytest.raises(BadInput, match=cause):
        Sensitive.parse(*texts)


@pytest.mark.parametrize("name", ["bytes", "share", "ecall_rate"])
def test_not_a_number_is_refused(name):
    with pytest.raises(BadInput, match="nan"):
        Sensitive(**{name: math.nan})
