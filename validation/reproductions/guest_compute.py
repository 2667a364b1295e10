"""Programs that compute, compile or start cold in a confidential VM.

The share of time that encrypted memory takes, `vm_memory_share`, was chosen with the cases that
only compute in view, so their small errors show little.

`snp-sebs-graph-mst-cold` is the only case that accepts pages, and it is missed. Our cold start
takes about a quarter of the published one's time, so it probably touches less memory.
"""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from enclavelab.jobs import Job, Target
from validation.reproduction import BUILD, Reproduction, guest
from validation.reproductions._phases import phase

_ALEXNET_MIB = 233
_PASSES = 10
_SYSTEM_PYTHON = "/usr/bin/python3"
"""It must have igraph."""
_CALLS = 10
_CALL = "igraph.Graph.Barabasi(10_000, 10).spanning_tree(None, False)"
_FILES_IN_USE = """import igraph, sys
print(*(getattr(module, "__cached__", "") for module in list(sys.modules.values())))
print(open("/proc/self/maps").read())"""


def _build() -> Job:
    sources = BUILD / "sources"
    shutil.copytree(Path(__file__).with_name("programs"), sources, dirs_exist_ok=True)
    objects = sorted(f"{path.stem}.o" for path in sources.glob("join_*.c"))
    objects += ["blobs.o", "compute.o", "histogram.o", "random_access.o"]
    command = ("make", "-s", "-B", "-j4", "CFLAGS=-O2", *objects)
    return Job(target=Target(command=command, cwd=str(sources)))


def _python(code: str) -> Job:
    return Job(target=Target(command=(_SYSTEM_PYTHON, "-c", code)))


def _warm(calls: int) -> Job:
    return _python(f"import igraph\nfor _ in range({1 + calls}): {_CALL}")


def _cold() -> Job:
    """Drops the files that the import reads from the page cache."""
    listing = _python(_FILES_IN_USE).command()
    words = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split()
    for path in filter(os.path.isfile, set(words)):
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return _warm(0)


_GRAPH = "The installed igraph, on a graph of 10,000 vertices: the published size is a guess."

REPRODUCTIONS = [
    phase(
        "tdx-blender-t1",
        ("compute.c", "nbody", 5_000_000),
        guest("tdx-blender-t1", 1),
        None,
        differs="A stand-in that only computes, in the cache.",
    ),
    phase(
        "tdx-pytorch-t1",
        ("weights.c", _ALEXNET_MIB, _PASSES),
        guest("tdx-pytorch-t1", 1),
        _PASSES / 1000,
        differs="A stand-in, not PyTorch: it streams weights of AlexNet's size for each image.",
    ),
    Reproduction(
        "snp-build-linux",
        _build,
        guest("snp-build-linux", 16),
        None,
        needs=("make", "cc"),
        differs="`make -j4` of eight small C files, not of Linux.",
        emulate=False,
        in_view=True,
    ),
    Reproduction(
        "snp-sebs-graph-mst-warm",
        partial(_warm, _CALLS),
        guest("snp-sebs-graph-mst-warm", 1),
        _CALLS,
        needs=(_SYSTEM_PYTHON,),
        differs=_GRAPH,
        setup=partial(_warm, 0),
        emulate=False,
        in_view=True,
    ),
    Reproduction(
        "snp-sebs-graph-mst-cold",
        _cold,
        guest("snp-sebs-graph-mst-cold", 1, fresh_guest=True),
        1,
        needs=(_SYSTEM_PYTHON,),
        differs=f"{_GRAPH} The time is taken to include its import, from uncached files.",
        setup=partial(_python, "pass"),
        emulate=False,
        in_view=True,
    ),
]

NOT_REPRODUCED = {
    **dict.fromkeys(
        ("tdx-pytorch-t2", "tdx-openvino-t2", "tdx-tensorflow-t16"),
        "It needs the benchmark's own model. In a stand-in, how often the threads meet would be "
        "a guess.",
    ),
    "snp-build-llvm": "It needs 16 cores for 12 minutes. A stand-in would repeat the other build.",
    "tdx-dstack-pool-1x4": "The program is not published.",
}
