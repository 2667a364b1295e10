"""Sets a port beside the shim, and says which is faster."""

from collections.abc import Iterator

from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_rate, format_size, format_times
from enclavelab.platforms import Settings
from enclavelab.platforms.catalog import runtime_models
from enclavelab.predict.advice.porting import partition
from enclavelab.predict.advice.porting.port import Port
from enclavelab.predict.advice.porting.sensitive import Sensitive
from enclavelab.profiles import Profile, ecall_problems
from enclavelab.results import Prediction
from enclavelab.results.porting import Condition, Flip, Partition, PortOrShim, PortPoint, Side
from enclavelab.results.prediction import Slowdown
from enclavelab.runtimes.registry import runtime_for

# Port or Shim? (Hasan, Riley and Ponomarev) found 6 MB of an 8 MB cache usable.
_USABLE_CACHE = 0.75
_MOST_OF_THE_TIME = 0.5
_CURVE_STEPS = 16
_USUAL_RATE = 10_000  # to draw a curve around, where there is no other
_LEAST_RATE = 1e-3


def port_or_shim(
    profile: Profile, settings: Settings, prediction: Prediction, sensitive: Sensitive
) -> PortOrShim | None:
    """Compare `prediction`, made from `profile` under `settings`, with a port of that program.

    None if nothing is said to be sensitive, and either no ECALL was made or the settings
    allow no comparison.
    """
    if not sensitive.asked and (not partition.called(profile) or _obstacle(settings)):
        return None
    if not partition.called(profile) and (problems := ecall_problems(profile)):
        raise problems[0]
    refuse_if_unportable(settings)
    part = partition.partition(profile, prediction, sensitive)
    port, shim = Port(profile, settings, prediction, part), prediction.slowdown
    seconds = partition.native_seconds(prediction)
    ecalls = part.ecall_rate * seconds
    ported = port.slowdown(ecalls)
    rate = ecalls / (ported.estimate * port.native_ns / 1e9)
    flip = _flip(port, shim, seconds)
    leader = _leader(ported, shim)
    apart = ported.high < shim.low or shim.high < ported.low
    return PortOrShim(
        platform=settings.platform,
        sensitive=part,
        shim=shim,
        port=ported,
        verdict=leader if leader and apart else "too close to call",
        leader=leader,
        ported_ecall_rate=rate,
        flip=flip,
        curve=_curve(port, part, flip, seconds),
        port_added_cpu_seconds=port.added_seconds(ecalls),
        ocall_places=port.ocall_places(part.symbols),
        conditions=list(_conditions(profile, settings, part, rate, flip)),
        assumed=list(partition.assumptions(profile, part)),
        warnings=[
            *runtime_for(settings).doubts(),
            *uncalled(profile),
            *partition.contradictions(profile, part, sensitive),
        ],
        left_out=[
            "the trusted code base, which for a shim is the whole program and a library OS, and "
            "for a port only the sensitive part and the SDK",
            "the porting effort, which can be months, and the risk of leaving a secret outside",
            "copying each ECALL's arguments",
        ],
    )


def refuse_if_unportable(settings: Settings) -> None:
    """Raise `BadInput` if these settings give no port and shim to compare. It needs no profile."""
    if obstacle := _obstacle(settings):
        raise obstacle


def uncalled(profile: Profile) -> list[str]:
    """A warning for each recorded symbol that has no calls."""
    return [f"{problem.cause} {problem.fix}" for problem in ecall_problems(profile)]


def _obstacle(settings: Settings) -> BadInput | None:
    if not settings.values["sgx"]:
        return BadInput(
            f"{settings.platform} has no SGX, so there is no enclave to port anything to.",
            "Choose an SGX platform, or leave out --sensitive-bytes, --sensitive-share, "
            "--ecall-rate and --ecall.",
        )
    if settings.runtime_model.ported:
        models = runtime_models().values()
        shims = (one.name for one in models if one.technology.has_enclave and not one.ported)
        return BadInput(
            f"--runtime {settings.runtime} is a port already, so there is no shim to compare with.",
            f"Use --runtime {' or '.join(shims)}.",
        )
    return None


def _flip(port: Port, shim: Slowdown, native_seconds: float) -> Flip | None:
    ecalls = port.ecalls_at(shim.estimate)
    if not ecalls:
        return None
    return Flip(
        rate=ecalls / (shim.estimate * port.native_ns / 1e9),
        native_rate=ecalls / native_seconds,
        native_low=port.ecalls_at(shim.low, "high") / native_seconds,
        native_high=port.ecalls_at(shim.high, "low") / native_seconds,
    )


def _curve(port: Port, part: Partition, flip: Flip | None, seconds: float) -> list[PortPoint]:
    marks = {part.ecall_rate, flip.native_rate if flip else 0} - {0} or {_USUAL_RATE}
    least, most = max(min(marks) / 20, _LEAST_RATE), max(*marks, _LEAST_RATE) * 3
    rates = {least * (most / least) ** (step / _CURVE_STEPS) for step in range(_CURVE_STEPS + 1)}
    return [
        PortPoint(native_rate=rate, slowdown=port.slowdown(rate * seconds))
        for rate in sorted(rates | marks)
    ]


def _leader(port: Slowdown, shim: Slowdown) -> Side | None:
    """Both sides rest on the same constants, so like ends are compared.

    A lead too small to show in the figures is none.
    """
    if format_times(port.estimate) == format_times(shim.estimate):
        return None
    gaps = (shim.low - port.low, shim.estimate - port.estimate, shim.high - port.high)
    if min(gaps) > 0:
        return "port"
    return "shim" if max(gaps) < 0 else None


def _conditions(
    profile: Profile, settings: Settings, part: Partition, rate: float, flip: Flip | None
) -> Iterator[Condition]:
    """Those of Hasan, Riley and Ponomarev, with this platform's figures in place of their own.

    They cover memory only. A port can win without the first, by keeping its syscalls outside.
    """
    cache = settings.values["llc_bytes"] * _USABLE_CACHE
    outside = max(partition.working_set_bytes(profile) - part.bytes, 0)
    yield Condition(
        id="fits-cache",
        holds=part.bytes <= cache < outside,
        evidence=f"{format_size(part.bytes)} inside, {format_size(outside)} outside, "
        f"{format_size(cache)} of usable cache",
    )
    yield Condition(
        id="mostly-outside",
        holds=part.share < _MOST_OF_THE_TIME,
        evidence=f"{_outside(part.share)} of the CPU time",
    )
    yield Condition(
        id="few-ecalls",
        holds=flip is not None and rate < flip.rate,
        evidence=f"{format_rate(rate)} a second of ported run time"
        if flip
        else "no rate is low enough",
    )


def _outside(share: float) -> str:
    """The rest as a percentage, which is not rounded to all or nothing."""
    if 0 < share < 0.01:
        return "over 99%"
    return "under 1%" if 0.99 < share < 1 else f"{1 - share:.0%}"
