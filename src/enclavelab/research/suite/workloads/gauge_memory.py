"""SGXGauge's workloads that build a structure in memory and then work through it.

Each turns the footprint that a size asks for into a count, by the bytes that its kernel needs for
one element, or takes the count from the paper's Table 2.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from enclavelab.core.units import KIB, MIB
from enclavelab.research.suite.kernels import kernel_case
from enclavelab.research.suite.workload import (
    ALL_FORMS,
    ALL_SIZES,
    Case,
    CaseRequest,
    Form,
    Workload,
)

PROCESS_BYTES = 2400 * KIB
"""Resident in `enclavelab-workloads` before it makes any data: code, libraries and stack."""
_LEAST_BYTES = 64 * KIB


def data_bytes(footprint: int) -> int:
    """What is left of a footprint for data."""
    return max(footprint - PROCESS_BYTES, _LEAST_BYTES)


@dataclass(frozen=True)
class _Input:
    arguments: dict[str, int]
    bytes: float
    seconds_per_mib: float
    """Roughly, with generation and the check."""


def _count(
    request: CaseRequest, paper: tuple[int, int, int], fitting: float, least: int = 1
) -> int:
    if request.paper:
        return dict(zip(("low", "medium", "high"), paper, strict=True))[request.level]
    return max(least, round(fitting))


def _btree(request: CaseRequest) -> _Input:
    # A leaf of 608 bytes holds 10.6 rows on average, and branches add 3%.
    row_bytes = 59.2
    rows = _count(
        request, (1_000_000, 1_500_000, 2_000_000), data_bytes(request.footprint_bytes) / row_bytes
    )
    lookups = math.ceil(rows / 4) if request.quick else rows
    return _Input({"elements": rows, "lookups": lookups}, rows * row_bytes, 0.02)


def _hashjoin(request: CaseRequest) -> _Input:
    row_bytes = 28
    size = _count(request, (61 * MIB, 91 * MIB, 122 * MIB), data_bytes(request.footprint_bytes))
    rows = math.ceil(size / row_bytes)
    probes = math.ceil(rows / 4) if request.quick else rows
    return _Input({"rows": rows, "probes": probes}, rows * row_bytes, 0.015)


def _bfs(request: CaseRequest) -> _Input:
    edges = 13
    # Both ends of each edge, then the start of the node's list, its depth and its place in line.
    node_bytes = 2 * edges * 4 + 8 + 4 + 4
    nodes = _count(
        request, (70_000, 100_000, 150_000), data_bytes(request.footprint_bytes) / node_bytes, 16
    )
    return _Input({"nodes": nodes, "edges_per_node": edges}, nodes * node_bytes, 0.01)


def _pagerank(request: CaseRequest) -> _Input:
    nodes = _count(
        request, (4500, 4750, 5000), math.sqrt(data_bytes(request.footprint_bytes) / 4), 32
    )
    edges = _count(request, (10_100_000, 11_200_000, 12_500_000), nodes * nodes / 2)
    arguments = {
        "nodes": nodes,
        "edges_per_node": round(edges / nodes),
        "iterations": 12 if request.quick else 20,
    }
    return _Input(arguments, 4 * nodes * nodes, 0.006)


def _xsbench(request: CaseRequest) -> _Input:
    nuclides = 355
    # Every point but a nuclide's last has an energy in the union and an index for each nuclide.
    union_bytes = 16 + 4 * nuclides
    point_bytes, unused_bytes = 48 + union_bytes, nuclides * union_bytes
    fitting = (data_bytes(request.footprint_bytes) + unused_bytes) / point_bytes
    points = _count(request, (53_000, 88_000, 768_000), fitting, 2 * nuclides)
    arguments = {"points": points, "lookups": 100 if request.paper else 2 * points}
    return _Input(arguments, points * point_bytes - unused_bytes, 0.001 if request.paper else 0.007)


def _workload(
    name: str,
    stresses: str,
    plan: Callable[[CaseRequest], _Input],
    forms: tuple[Form, ...] = ALL_FORMS,
) -> Workload:
    def cases(request: CaseRequest) -> Iterator[Case]:
        given = plan(request)
        yield kernel_case(
            name,
            request,
            given.arguments,
            footprint_bytes=round(given.bytes) + PROCESS_BYTES,
            expected_seconds=given.seconds_per_mib * given.bytes / MIB,
        )

    return Workload(name, stresses, cases, forms, ALL_SIZES)


WORKLOADS = [
    _workload("gauge/btree", "EPC paging, by chasing pointers", _btree),
    _workload("gauge/hashjoin", "EPC paging and cache misses, at random", _hashjoin),
    _workload("gauge/bfs", "EPC paging, with some locality", _bfs),
    _workload("gauge/pagerank", "EPC paging, in repeated sweeps", _pagerank),
    _workload("gauge/xsbench", "computation over large tables", _xsbench, ("whole",)),
]
