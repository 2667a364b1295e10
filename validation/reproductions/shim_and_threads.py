"""What Port or Shim and the study of enclave parallelism measured, as far as their text says."""

from functools import partial

from enclavelab.core.units import KIB, MIB
from enclavelab.jobs import Job, Target
from enclavelab.platforms import Calling, SettingOptions
from enclavelab.research.suite.kernels import kernel_command
from enclavelab.research.suite.servers import Traffic, server_job
from validation.reproduction import BUILD, Reproduction

_IN_WORDS = "The paper says only that it matches its baseline, Graphene without SGX."
_COPIES = 10_000
_REQUESTS = 100_000


def _kernel(name: str, **arguments: int | str) -> Job:
    # Threads get their arenas before the timed loop, and in the set-up alone some would share one.
    env = {"MALLOC_ARENA_MAX": "1"}
    return Job(target=Target(command=kernel_command(name, arguments), env=env))


def _scan(loops: int) -> Reproduction:
    return Reproduction(
        f"port-or-shim-{loops}",
        partial(_kernel, "port/combined", outside_loops=loops),
        SettingOptions(platform="skylake"),
        1,
        differs="Our kernel of its Algorithm 4. The shim's time is derived from where a port ties.",
        setup=partial(_kernel, "port/combined", outside_loops=0, inside_loops=0),
        at_published_speed=True,
        in_view=True,
    )


def _copy(name: str, calling: Calling, threads: int, calls: int) -> Reproduction:
    copy = partial(
        _kernel, "parallel/copy", bytes=2 * MIB, threads=threads, calls=calls, folder=str(BUILD)
    )
    return Reproduction(
        f"seed-copy-{name}",
        partial(copy, iterations=_COPIES),
        SettingOptions(platform="skylake", calling=calling, mounts={str(BUILD): "allowed"}),
        None,
        differs=f"Our kernel. {_IN_WORDS}",
        setup=partial(copy, iterations=1),
        emulate=False,
        in_view=True,
    )


def _memcached() -> Job:
    traffic = Traffic(_REQUESTS, connections=16, item_bytes=2 * KIB, skew=0)
    return server_job("memcached", BUILD, traffic, threads=1)


REPRODUCTIONS = [
    *(_scan(loops) for loops in (1000, 2000)),
    _copy("light", "exit", 4, 0),
    _copy("exitless", "exitless", 3, 2),
    Reproduction(
        "seed-memcached-exitless",
        _memcached,
        SettingOptions(platform="skylake", calling="exitless"),
        _REQUESTS,
        needs=("memcached",),
        differs=f"Our load, with fewer requests. {_IN_WORDS}",
        emulate=False,
        in_view=True,
    ),
]

NOT_REPRODUCED = {
    "port-or-shim-ecalls": "It is the source of `skylake`'s `ecall_ns`, and would only repeat it."
}
