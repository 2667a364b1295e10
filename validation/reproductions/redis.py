"""redis, in enclaves and in confidential VMs.

`tyche-redis-p50` and `tyche-redis-p99` are the only checks of latency in an enclave, and both come
out too low. They are from the run that `tyche-redis` is fitted to. Its 396 clients and its
throughput imply a mean of 4.6 ms, yet its median is 7.1 ms. Clients that are served alike, as ours
are, cannot give both.

The larger `gtdx-redis-lrange_*` cases look overpriced, but their published times are the client's:
with 600 items, the enclave was no slower than the native run. So they cannot show what a large
reply costs. We add about 22 µs to a `GET`, and 30 to that reply. The client also set the pace in
`tdx-redis-lrange_600`.

Much of what a busy guest pays is a share of its time. The published pipelined redis is faster than
ours, so adding our time to its time overstates the cost. `vm_exit_ns` on `tdx` was chosen with the
guests' cases in view, and `vm_batch_ns` comes from the exits that were counted in a pipelined
redis.
"""

import subprocess
from dataclasses import replace
from functools import partial

from enclavelab.jobs import Job, Load, Target
from enclavelab.platforms import SettingOptions
from validation.reproduction import BUILD, Reproduction, guest

_BENCHMARK = ("redis-benchmark", "-h", "{host}", "-p", "{port}", "--csv")
_SERVER = ("redis-server", "--bind", "{host}", "--port", "{port}", "--save", "")
_REQUESTS = 50_000
_LIST_REQUESTS = 10_000
_PIPELINED_REQUESTS = 1_000_000
_ELEMENTS = {"lrange_100": 100, "lrange_300": 300, "lrange_500": 450, "lrange_600": 600}
_GTDX = SettingOptions(
    platform="sapphire-rapids", host="bare-metal", overrides={"enclave_bytes": "1G"}
)


def _job(requests: int, *arguments: str) -> Job:
    return Job(
        target=Target(command=_SERVER, port=26390, cwd=str(BUILD)),
        load=Load(
            # As when all the tests run in turn, GET finds its key and LRANGE its list.
            prepare=(*_BENCHMARK, "-t", "set,lpush", "-n", "1000"),
            command=(*_BENCHMARK, "-n", str(requests), *arguments),
        ),
    )


def _case(
    case: str,
    options: SettingOptions,
    *arguments: str,
    requests: int = _REQUESTS,
    differs: str = "",
) -> Reproduction:
    return Reproduction(
        case,
        partial(_job, requests, *arguments),
        options,
        requests,
        needs=("redis-server", "redis-benchmark"),
        differs=f"The installed redis, and fewer requests. {differs}".strip(),
        # Emulating responders would need a core for each.
        emulate=options.calling is None,
        client_limited=case.startswith("gtdx"),
        in_view=True,
    )


def _pipelined_job(tls: bool) -> Job:
    server: tuple[str, ...] = _SERVER
    benchmark: tuple[str, ...] = (*_BENCHMARK, "-P", "40", "-d", "32", "-r", "100000")
    if tls:
        key, certificate = (str(BUILD / f"redis.{kind}") for kind in ("key", "crt"))
        if not (BUILD / "redis.crt").exists():
            request = "openssl req -x509 -nodes -subj /CN=localhost -newkey ec -pkeyopt"
            files = ("-keyout", key, "-out", certificate)
            command = (*request.split(), "ec_paramgen_curve:P-256", *files)
            subprocess.run(command, check=True, capture_output=True)
        server += ("--port", "0", "--tls-port", "{port}", "--tls-auth-clients", "no")
        server += ("--tls-key-file", key, "--tls-cert-file", certificate)
        benchmark += ("--tls", "--insecure")
    return Job(
        target=Target(command=server, port=26390, cwd=str(BUILD)),
        load=Load(
            prepare=(*benchmark, "-t", "set", "-n", "100000"),
            command=(*benchmark, "-t", "get", "-c", "100", "-n", str(_PIPELINED_REQUESTS)),
        ),
    )


def _pipelined(case: str) -> Reproduction:
    return Reproduction(
        case,
        partial(_pipelined_job, case.endswith("tls")),
        guest(case, 8),
        _PIPELINED_REQUESTS,
        needs=("redis-server", "redis-benchmark", "openssl"),
        differs="Only GETs, from redis-benchmark on 100 connections. It sends 40 at a time, where "
        "memtier sends another for each reply. The published flags are not certain.",
        emulate=False,
        in_view=True,
    )


def _in_tdx(test: str, *arguments: str, requests: int = _REQUESTS) -> Reproduction:
    case = f"tdx-redis-{test}"
    reproduction = _case(case, guest(case, 1, vhost=False), *arguments, requests=requests)
    return replace(reproduction, client_limited=test == "lrange_600")


_TYCHE = _case(
    "tyche-redis",
    SettingOptions(platform="coffee-lake", epc="94M"),
    *("-t", "get", "-c", "396", "-r", "10000000"),
    requests=100_000,
    differs="Only GETs of missing keys, from redis-benchmark on loopback; no data builds up.",
)

REPRODUCTIONS = [
    *(
        _case(f"gtdx-redis-{test}", _GTDX, "-t", test)
        for test in ("ping_inline", "set", "get", "lpush", "mset")
    ),
    *(
        _case(
            f"gtdx-redis-{test}",
            _GTDX,
            "lrange",
            "mylist",
            "0",
            str(count - 1),
            requests=_LIST_REQUESTS,
        )
        for test, count in _ELEMENTS.items()
    ),
    _TYCHE,
    *(
        replace(
            _TYCHE,
            case=f"tyche-redis-{name}",
            operations=1,
            percentile=f"{name}_seconds",
            emulate=False,
        )
        for name in ("p50", "p99")
    ),
    _case(
        "gh313-redis",
        SettingOptions(platform="ice-lake", host="azure", epc="8G"),
        *("-t", "set"),
        differs="Only SET. No native time is published. The report names an Azure VM, so "
        "clock reads are priced as OCALLs.",
    ),
    *(
        _case(f"gdoc-redis-{name}", options, "-t", "set", differs="No native time is published.")
        for name, options in {
            "exit": SettingOptions(platform="coffee-lake"),
            "exitless": SettingOptions(
                platform="coffee-lake", calling="exitless", overrides={"responders": 8}
            ),
        }.items()
    ),
    _in_tdx("get", "-t", "get"),
    _in_tdx("mset", "-t", "mset"),
    _in_tdx("lrange_600", "lrange", "mylist", "0", "599", requests=_LIST_REQUESTS),
    *(_pipelined(f"{vm}-redis-pipelined{tls}") for vm in ("tdx", "snp") for tls in ("", "-tls")),
]

NOT_REPRODUCED = {"tyche-redis-p99.9": "A prediction gives no percentile beyond the 99th."}
