"""How far a real latency may be from the simulated one, which has steady cores to itself.

The three allowances come from the times of single requests to the servers of benchmarks/latency.py,
on one shared virtual machine:

- Its speed varied. A fixed loop took either about 120 or about 225 µs, and changed within a second.
  The mean time of redis's requests moved between 190 and 490 µs.
- With no core idle, the server lost its core for about 8 ms once a second.
- A request that found the server idle typically took 30 to 125 µs longer than one that found it
  busy.
"""

from enclavelab.platforms import Settings
from enclavelab.profiles.replay import Latency, PricedServer
from enclavelab.results.prediction import LatencyRange, Percentiles

SPEED_DOUBT = 2.0
"""The same requests may take this many times more CPU time than they did when recorded, or less."""
# Another job takes the server's core away for so long, and for this share of the time.
_PAUSE_SECONDS = 0.01
_PAUSED_SHARE = 0.008
# What waking a halted core with cold caches may add to a request.
_WAKING_SECONDS = 100e-6
_BEYOND = {"p50_seconds": 0.5, "p90_seconds": 0.1, "p99_seconds": 0.01}


def disturbed(seconds: float, load: float, beyond: float = 0.01) -> float:
    """The latency that the share `beyond` of requests exceed, on a machine that is shared.

    `load` is the rate over the peak. A pause delays those that arrive during it and until the
    backlog is cleared, by anything from its whole length to nothing.
    """
    delayed = _PAUSED_SHARE / max(1 - load, _PAUSED_SHARE)
    return seconds + _WAKING_SECONDS + _PAUSE_SECONDS * max(1 - beyond / delayed, 0)


def latency_range(
    server: PricedServer, settings: Settings, rate: float | None, low: float = 1, high: float = 1
) -> LatencyRange | None:
    """If the priced times may be from `low` to `high` times as long, on top of the allowances.

    It is None if `rate` is past the peak even at the low end.
    """
    peak = server.peak(settings)

    def slowed(times: float) -> dict[str, float] | None:
        # A slower server is the same one under a higher rate, with a slower clock.
        found: Latency | None = server.at_rate(rate * times, settings) if rate else peak.latency
        return {name: seconds * times for name, seconds in found} if found else None

    least, most = slowed(low / SPEED_DOUBT), slowed(high * SPEED_DOUBT)
    if not least:
        return None
    # Clients that wait for their replies send nothing during a pause, so no backlog builds up.
    load = (rate or 0) * high * SPEED_DOUBT * peak.seconds / server.operations
    most = most and {name: disturbed(most[name], load, share) for name, share in _BEYOND.items()}
    return LatencyRange(low=Percentiles(**least), high=Percentiles(**most) if most else None)
