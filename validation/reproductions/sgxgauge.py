"""SGXGauge's file I/O, its lighttpd, and the means of its Table 4.

SGXGauge gives no native speed for its files, so those errors follow the speed of the recording
machine's page cache. Version arrays and the runtime's memory were counted against the EPC with
`sgxgauge-libos-*` in view.
"""

from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp

from enclavelab.core.units import MIB
from enclavelab.jobs import Job, Target
from enclavelab.platforms import SettingOptions
from enclavelab.research.suite.papers.sgxgauge_replays import ONLY_WHOLE, PORTED
from enclavelab.research.suite.selection import all_workloads
from enclavelab.research.suite.workload import SIZES, Case, CaseRequest
from validation.reproduction import BUILD, Reproduction, compiled

_FOLDER = BUILD / "sgxgauge"
_BLOCKS = 64
_NEEDS = {"memcached": ("memcached",), "lighttpd": ("lighttpd", "ab")}


def _options(files: str = "") -> SettingOptions:
    """Its Graphene had no crash recovery."""
    overrides = {"enclave_bytes": "4G", "recovery": "false"}
    mounts = {str(_FOLDER): files} if files else {}
    return SettingOptions(platform="coffee-lake", mounts=mounts, overrides=overrides)


def _file_job(direction: str, blocks: int) -> Job:
    _FOLDER.mkdir(parents=True, exist_ok=True)
    path = _FOLDER / direction
    if direction == "write":
        path.unlink(missing_ok=True)
    elif not path.exists():
        path.write_bytes(bytes(_BLOCKS * 4 * MIB))
    command = (compiled("file_blocks.c", "-O2"), direction, str(path), str(blocks))
    return Job(target=Target(command=command))


@cache
def _cases(name: str, size: str, quick: bool) -> list[Case]:
    _FOLDER.mkdir(parents=True, exist_ok=True)
    is_server = name.partition("-")[0] in _NEEDS
    folder = Path(mkdtemp(dir=_FOLDER)) if is_server else _FOLDER
    request = CaseRequest(size, 92 * MIB, folder, quick=quick)
    return list(all_workloads()[f"gauge/{name}"].cases(request))


def _workload(name: str, size: str) -> Reproduction:
    def job() -> Job:
        return _cases(name, f"paper-{size}", True)[0].job

    return Reproduction(name, job, _options("allowed" if name == "openssl" else ""), None)


def _busiest_lighttpd() -> Job:
    return _cases("lighttpd-latency", "", False)[-1].job


REPRODUCTIONS = [
    *(
        Reproduction(
            f"sgxgauge-{files}-{direction}",
            partial(_file_job, direction, _BLOCKS),
            _options(kind),
            None,
            needs=("cc",),
            differs="256 MiB in the page cache, not IOzone. The published percentage is taken as "
            "the share of bandwidth that is lost. No native time is published, so the slowdown "
            "follows the speed of the page cache here, in the fastest of five recordings.",
            takes=5,
            in_view=True,
            setup=partial(_file_job, direction, 0),
        )
        for files, kind in (("plain", "allowed"), ("encrypted", "encrypted"))
        for direction in ("read", "write")
    ),
    Reproduction(
        "sgxgauge-lighttpd-256",
        _busiest_lighttpd,
        _options(),
        None,
        needs=_NEEDS["lighttpd"],
        in_view=True,
        differs="The installed lighttpd, priced by Gramine 1.9 and not by the Graphene of 2021. "
        "Connections are kept alive and the page is trusted, as in Graphene's example.",
    ),
    *(
        Reproduction(
            f"sgxgauge-libos-{size}",
            _workload(PORTED[0], size).job,
            _options(),
            None,
            needs=(*_NEEDS["memcached"], *_NEEDS["lighttpd"]),
            needs_bytes=1500 * MIB,
            differs="The geometric mean of our ten workloads, as `bench --paper sgxgauge --quick` "
            "records them. Not emulated.",
            emulate=False,
            in_view=True,
            mean_of=[_workload(name, size) for name in PORTED + ONLY_WHOLE],
        )
        for size in SIZES
    ),
]

NOT_REPRODUCED = dict.fromkeys(
    (f"sgxgauge-ported-{size}" for size in SIZES),
    "Its mean includes a partial port, which `predict` does not price. "
    "[The papers](papers.md) has ours.",
)
