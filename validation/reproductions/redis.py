"""redis under redis-benchmark and memtier_benchmark."""

from functools import partial

from enclavelab.jobs import Job, Load, Target
from enclavelab.platforms import SettingOptions
from validation.reproduction import BUILD, Reproduction

_NEEDS = ("redis-server", "redis-benchmark")
_BENCHMARK = ("redis-benchmark", "-h", "{host}", "-p", "{port}", "--csv")
_SERVER = Target(
    command=("redis-server", "--bind", "{host}", "--port", "{port}", "--save", ""),
    port=26390,
    cwd=str(BUILD),
)
_REQUESTS = 50_000
_LIST_REQUESTS = 10_000
_CONNECTIONS = 396
_EACH = 250


def _benchmark(test: str, requests: int) -> Job:
    # As when all the tests run in turn, GET finds its key.
    prepare = (*_BENCHMARK, "-t", "set,lpush", "-n", "1000")
    # The LRANGE tests would fill their list within the measured window.
    what = (
        ("lrange", "mylist", "0", str(_ELEMENTS[test] - 1)) if test in _ELEMENTS else ("-t", test)
    )
    command = (*_BENCHMARK, "-n", str(requests), *what)
    return Job(target=_SERVER, load=Load(prepare=prepare, command=command))


def _memtier() -> Job:
    command = (
        *("memtier_benchmark", "-s", "{host}", "-p", "{port}", "--hide-histogram"),
        *("-t", "1", "-c", str(_CONNECTIONS), "-n", str(_EACH), "--ratio", "1:10", "-d", "32"),
    )
    return Job(target=_SERVER, load=Load(command=command))


_ELEMENTS = {"lrange_100": 100, "lrange_300": 300, "lrange_500": 450, "lrange_600": 600}
_TESTS = dict.fromkeys(("ping_inline", "set", "get", "lpush", "mset"), _REQUESTS)
_TESTS |= dict.fromkeys(_ELEMENTS, _LIST_REQUESTS)
_SHORTER = "The installed redis, not 6.0, and fewer requests."

REPRODUCTIONS = [
    *(
        Reproduction(
            f"gtdx-redis-{test}",
            partial(_benchmark, test, requests),
            SettingOptions(platform="sapphire-rapids", overrides={"enclave_bytes": "1G"}),
            requests,
            needs=_NEEDS,
            differs=_SHORTER,
            client_limited=True,
            in_view=True,
        )
        for test, requests in _TESTS.items()
    ),
    Reproduction(
        "tyche-redis",
        _memtier,
        SettingOptions(platform="coffee-lake", epc="94M"),
        _CONNECTIONS * _EACH,
        needs=("redis-server", "memtier_benchmark"),
        differs=f"Scaled down to {_EACH} requests on each connection, from 80,000, on loopback.",
        in_view=True,
    ),
]
