"""Many vCPUs that wake each other, which can cost far more than the sum of the wake-ups.

The replay has no term for it. The figures are for NPB's ua with OMP_WAIT_POLICY=PASSIVE on TDX,
in Figure 6.13 of "Performance Analysis and Optimization of Confidential Virtual Machines"
(TUM-DSE/research-work-archive). They set only the high end of a range.
"""

import math

from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import Replay
from enclavelab.profiles.sizing import hardware_threads, thread_need

_FEW, _SLOWDOWN_OF_FEW = 8, 1.19
_MANY, _SLOWDOWN_OF_MANY = 32, 9.0
# Threads wake each other often if that alone adds this share to their CPU time.
_OFTEN = 0.02


def contending_vcpus(profile: Profile, settings: Settings, replay: Replay) -> int:
    """How many wake each other often; 0 if they are too few for it to matter."""
    if replay.overhead.cross_wake_ns <= _OFTEN * replay.bill.native_ns or not profile.processes:
        return 0
    cpus = hardware_threads(settings)
    if window := replay.window:
        threads = window.serving_threads + window.helper_threads
    else:
        threads = max(thread_need(profile, cpus).threads, profile.sizing.peak_processes)
    return vcpus if (vcpus := min(threads, cpus)) > _FEW else 0


def contended_slowdown(vcpus: int) -> float:
    """Between the two published points, on logarithmic scales, and no more than the second."""
    along = math.log(min(vcpus, _MANY) / _FEW, _MANY / _FEW)
    return _SLOWDOWN_OF_FEW * math.pow(_SLOWDOWN_OF_MANY / _SLOWDOWN_OF_FEW, along)


def contention_warning(vcpus: int) -> str:
    return (
        f"Up to {vcpus} vCPUs would wake each other often, and they can hold each other up by "
        "more than the estimate counts. A published OpenMP program on TDX was "
        f"{_SLOWDOWN_OF_FEW:.1f}x slower on {_FEW} vCPUs and {_SLOWDOWN_OF_MANY:.0f}x on {_MANY}, "
        "so the range is wider. Use fewer threads or halt polling, and measure it."
    )
