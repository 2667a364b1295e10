"""Joins of two relations, written from the algorithms' papers and not from the published code.

The joins on SGX1 (`teebench-*`) are weak evidence. Their published code leaves the input outside
the enclave and asks for a heap of 27 GiB, and ours follow it. Its Makefile builds the enclave with
`-O0` and the native program with `-O3`, and its scripts leave that default alone. Much of these
slowdowns is therefore the compiler's, as is nearly all of the sort's (`PSM`), which works outside
the enclave. That part is measured on our code, not on theirs.

Three choices were made with those cases in view: that every page of an SDK heap faults once the
heap outgrows the EPC, the range of `epc_bytes` on `skylake`, and the recorder's short first rests.

Only the plain hash join (`PHT`) spends most of its time on the encryption engine, and its count of
writes varies by half between recordings. The small concise table (`CHT`) comes out a little too
fast. It is little larger than the cache, where the sampler sees least. The large one comes out too
slow. It faults in proportion to its excess over the EPC, of which that heap's version arrays take
54 MiB, and the published configuration also lists smaller heaps. What a fault costs when four
threads page at once is not fitted.

The radix joins lose most of their time to store bypass, as the histograms among the loops over
large arrays do. The note on those applies here too.
"""

from dataclasses import replace

from enclavelab.core.units import GIB
from enclavelab.platforms import SettingOptions
from validation.reproduction import Reproduction
from validation.reproductions._phases import phase

_ICE_LAKE = SettingOptions(platform="ice-lake", runtime="sdk-port")
# A Core i7-8565U has the cores and the cache of `skylake`. In agora-ecosystem/tee-bench@d34d543,
# Enclave.config.xml asks for a heap of 27 GiB, and Enclave.edl copies in only each table's header.
_LAPTOP = SettingOptions(
    platform="skylake", runtime="sdk-port", overrides={"enclave_bytes": 27 * GIB}
)
_INPUT_OUTSIDE = "-DINPUT_OUTSIDE"
_SOURCES = {
    "RHO": "join_radix.c",
    "PHT": "join_hash.c",
    "CHT": "join_concise.c",
    "PSM": "join_sort.c",
}
_LARGE = 13_107_200
_DATASETS = {"cache-fit": _LARGE // 10, "cache-exceed": _LARGE}
_UNROLLED = "-DBATCH=8"


def _join(
    case: str, algorithm: str, keys: int, threads: int, options: SettingOptions, *defines: str
) -> Reproduction:
    """R has `keys` tuples and S four times as many. Throughput counts both."""
    differs = "Our own join, with `--ssbd`."
    if _INPUT_OUTSIDE in defines:
        differs += " Its input is outside the enclave, as the published one's is."
    if threads > 1:
        differs += " Not emulated, which would need a core for each thread."
    return phase(
        case,
        (_SOURCES[algorithm], keys, threads, 1),
        options,
        5 * keys,
        defines=defines,
        differs=differs,
        ssbd=True,
        emulate=threads == 1,
    )


def _teebench(algorithm: str, dataset: str) -> Reproduction:
    """Its Makefile builds the enclave with -O0 unless told otherwise, which its scripts do not."""
    common = (f"teebench-{algorithm}-{dataset}", algorithm, _DATASETS[dataset], 4, _LAPTOP)
    native = _join(*common, _INPUT_OUTSIDE)
    return replace(
        native,
        enclave_job=_join(*common, _INPUT_OUTSIDE, "-DUNOPTIMIZED").job,
        differs=f"{native.differs} The enclave's side is a build with `-O0`, as published.",
    )


REPRODUCTIONS = [
    _join("v2-radixjoin-plain", "RHO", _LARGE, 1, _ICE_LAKE),
    _join("v2-radixjoin-unroll", "RHO", _LARGE, 1, _ICE_LAKE, _UNROLLED),
    *(_join(f"v2-join16-{name}", name, _LARGE, 16, _ICE_LAKE) for name in ("PHT", "RHO")),
    *(
        _join(
            f"v2-join-edmm-{edmm}",
            "RHO",
            _LARGE,
            16,
            replace(_ICE_LAKE, overrides={"edmm": edmm}),
            _UNROLLED,
            "-DMATERIALIZE=1",
        )
        for edmm in ("false", "true")
    ),
    *(
        _teebench(name, dataset)
        for name in _SOURCES
        for dataset in _DATASETS
        if (name, dataset) != ("PHT", "cache-exceed")
    ),
]

NOT_REPRODUCED = {
    **dict.fromkeys(
        ("v2-join16-MWAY", "v2-join16-INL", "v2-join16-CrkJoin"),
        "Its cost depends on details of the code that the case does not give.",
    ),
    "v2-join-mutex": "It measures 16 cores that contend for one mutex.",
}
