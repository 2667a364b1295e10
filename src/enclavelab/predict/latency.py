"""A server's latency on both sides: for one load, and against load.

At a rate, operations arrive as a Poisson process, whatever the replies do. They share the recorded
number of connections, and a wait for a free one counts. Without a rate, each recorded client sends
its next request as soon as it has a reply. Where an operation is several requests, as a database
transaction is, its latency covers them all and the client's time between them.

The tail comes from the recorded requests. If heavy ones came in runs, they do so at a rate too.
"""

from enclavelab.core.errors import BadInput
from enclavelab.core.figures import require_rate
from enclavelab.jobs import Job
from enclavelab.platforms import Settings
from enclavelab.predict.latency_range import latency_range
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import Latency, PricedServer, Share
from enclavelab.profiles.replays import priced_server
from enclavelab.results import prediction as result

_SHARES_OF_THE_PEAK = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
# A curve needs its shape more than its last digit.
_CURVE_SHORTENED = 4


def check_rate(rate: float | None, source: Job | Profile) -> None:
    """Refuse a rate that cannot be used, before any job is run for it."""
    if rate is None:
        return
    require_rate(rate)
    if (source.load if isinstance(source, Job) else source.window) is None:
        raise BadInput(
            "--rate is for a server, and this is a batch job: it has no load.",
            "Leave --rate out, or record the program as a server, with --load and --port.",
        )


def with_latency(
    server: result.Server | None,
    profile: Profile,
    settings: Settings,
    slowdown: result.Slowdown,
    rate: float | None,
    progress: Share,
) -> result.Server | None:
    """For `rate` operations a second, or with None for the load's own rate or else its clients."""
    if server is None:
        if rate is None:
            return None
        raise BadInput(
            "--rate needs requests, and the server read none in this recording.",
            "Leave --rate out, or record it with a load that sends requests.",
        )
    rate = rate or profile.run.pace
    sides = [priced_server(profile, settings, native, progress) for native in (True, False)]
    native, enclave = (
        _percentiles(side.peak(settings).latency if rate is None else side.at_rate(rate, settings))
        for side in sides
    )
    low, high = slowdown.low / slowdown.estimate, slowdown.high / slowdown.estimate
    latency = result.Latency(
        rate=rate,
        is_the_loads_rate=rate is not None and rate == profile.run.pace,
        native=native,
        enclave=enclave,
        native_range=latency_range(sides[0], settings, rate) if native else None,
        enclave_range=latency_range(sides[1], settings, rate, low, high) if enclave else None,
    )
    update = {
        "latency": latency,
        "native_latency_curve": _curve(sides[0], settings),
        "enclave_latency_curve": _curve(sides[1], settings),
    }
    return server.model_copy(update=update)


def _percentiles(latency: Latency | None) -> result.Percentiles | None:
    return result.Percentiles(**latency.model_dump()) if latency else None


def _curve(side: PricedServer, settings: Settings) -> list[result.LoadPoint]:
    peak = side.operations / side.peak(settings).seconds
    return [
        result.LoadPoint(rate=share * peak, **latency.model_dump())
        for share in _SHARES_OF_THE_PEAK
        if (latency := side.at_rate(share * peak, settings, shortened=_CURVE_SHORTENED))
    ]
