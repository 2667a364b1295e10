"""ping and iperf3, from outside a confidential VM.

One ping fixes each platform's wake-up, and one iperf3 run its bounce copies. All the pings share
one recording.

Two pings are faster in the confidential VM, which the model never predicts. In `snp-ping-poll-p50`
only that side polled while idle, and `snp-ping-p99` rests on 15 samples.
"""

from functools import partial

from enclavelab.jobs import Job, Load, Target
from validation.reproduction import Reproduction, compiled, guest

_PINGS_A_SECOND = 10
_STREAMS = 32
_STREAMED_BYTES = 1 << 30


def _echo() -> Job:
    command = (compiled("echo.c", "-O2"), "{port}")
    return Job(
        target=Target(command=command, port=26391),
        load=Load.model_validate(
            {
                "command": (*command, "500"),
                "connections": 1,
                "metrics": {"operations": r"(\d+) replies"},
            }
        ),
    )


def _ping(case: str, percentile: str = "p50", **settings: float) -> Reproduction:
    differs = "A UDP echo in a process, where ping's is in the kernel."
    if "mean" in case:
        differs += " What we add to the median is added to the mean."
    if settings:
        differs += " Only the published confidential VM polled, but both of ours do."
    return Reproduction(
        case,
        _echo,
        guest(case, 8, **settings),
        1,
        needs=("cc",),
        differs=differs,
        percentile=f"{percentile}_seconds",
        rate=_PINGS_A_SECOND,
        emulate=False,
        in_view=True,
    )


def _stream(streams: int) -> Job:
    client = ("iperf3", "-c", "{host}", "-p", "{port}", "-l", "128K")
    return Job(
        target=Target(command=("iperf3", "-s", "-B", "{host}", "-p", "{port}"), port=26392),
        load=Load(
            # The server takes the test of its port for a failed run, and then listens anew.
            prepare=("sleep", "0.5"),
            command=(*client, "-P", str(streams), "-n", str(_STREAMED_BYTES)),
        ),
    )


def _iperf(case: str, vcpus: int) -> Reproduction:
    differs = "The installed iperf3, for 1 GiB."
    if vcpus > 1:
        differs += " One vCPU's share of the streams is run, and the others are taken to do alike."
    return Reproduction(
        case,
        partial(_stream, _STREAMS // vcpus),
        guest(case, 1),
        8 * _STREAMED_BYTES * vcpus,
        needs=("iperf3",),
        differs=differs,
        emulate=False,
        in_view=True,
    )


REPRODUCTIONS = [
    *(_ping(f"{vm}-ping-mean-{path}") for vm in ("tdx", "snp") for path in ("vhost", "remote")),
    _ping("snp-ping-p50"),
    _ping("snp-ping-p99", "p99"),
    _ping("snp-ping-poll-p50", idle_poll_ns=1e12),
    _iperf("snp-iperf-tcp-1vcpu", 1),
    _iperf("tdx-iperf-tcp-8vcpu", 8),
]
