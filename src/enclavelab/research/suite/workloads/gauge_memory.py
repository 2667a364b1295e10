"""SGXGauge's workloads that build a structure in memory and then work through it.

Each turns the footprint that a size asks for into a count, by the bytes that its kernel needs for
one element, or takes the count from the paper's Table 2. The process's peak resident memory is
within 10% of the footprint from about 10 MiB up.

The paper gives no layouts, so they are ours. Its graphs take far less than 92 MB as lists of 32-bit
numbers, and its own BFS does not page either: it has three times vanilla's page faults at every
size. Our counts of edges are within 3% of Table 2's.
"""

import math
from collections.abc import Iterator

from enclavelab.core.units import KIB, MIB
from enclavelab.research.suite.kernels import kernel_case
from enclavelab.research.suite.workload import ALL_FORMS, ALL_SIZES, Case, CaseRequest, Workload

PROCESS_BYTES = 2400 * KIB
"""Resident in `enclavelab-workloads` before it makes any data: code, libraries and stack."""
_LEAST_BYTES = 64 * KIB


def data_bytes(footprint: int) -> int:
    """What is left of a footprint for data."""
    return max(footprint - PROCESS_BYTES, _LEAST_BYTES)


def _count(
    request: CaseRequest, paper: tuple[int, int, int], fitting: float, least: int = 1
) -> int:
    return request.by_level(*paper) if request.paper else max(least, round(fitting))


def _case(
    name: str, request: CaseRequest, size: float, seconds_per_mib: float, **arguments: int
) -> Case:
    """With `size` bytes of data. The time is rough, and includes generation and the check."""
    footprint, seconds = round(size) + PROCESS_BYTES, seconds_per_mib * size / MIB
    return kernel_case(
        name, request, arguments, footprint_bytes=footprint, expected_seconds=seconds
    )


def btree(request: CaseRequest) -> Iterator[Case]:
    if request.paper:
        # As in the program that the paper cites, with its default number of lookups.
        rows = request.by_level(1_000_000, 1_500_000, 2_000_000)
        counts = {"elements": rows, "lookups": 10_000_000}
        yield _case("gauge/btree", request, rows * 64, 0.004, **counts, one_key=True)
        return
    # A leaf of 608 bytes holds 10.6 rows on average, and branches add 3%.
    row_bytes = 59.2
    rows = max(1, round(data_bytes(request.footprint_bytes) / row_bytes))
    lookups = math.ceil(rows / 4) if request.quick else rows
    yield _case("gauge/btree", request, rows * row_bytes, 0.02, elements=rows, lookups=lookups)


def hashjoin(request: CaseRequest) -> Iterator[Case]:
    row_bytes = 28
    if request.paper:
        # As in the program that the paper cites, whose "data table" is the one that probes.
        rows, probes = 100_000, request.by_level(500_000, 750_000, 1_000_000)
        size = rows * row_bytes + probes * 128
        yield _case("gauge/hashjoin", request, size, 0.006, rows=rows, probes=probes, passes=50)
        return
    rows = math.ceil(data_bytes(request.footprint_bytes) / row_bytes)
    probes = math.ceil(rows / 4) if request.quick else rows
    yield _case("gauge/hashjoin", request, rows * row_bytes, 0.015, rows=rows, probes=probes)


def bfs(request: CaseRequest) -> Iterator[Case]:
    edges = 13
    # Both ends of each edge, then the start of the node's list, its depth and its place in line.
    node_bytes = 2 * edges * 4 + 8 + 4 + 4
    fitting = data_bytes(request.footprint_bytes) / node_bytes
    nodes = _count(request, (70_000, 100_000, 150_000), fitting, 16)
    yield _case("gauge/bfs", request, nodes * node_bytes, 0.01, nodes=nodes, edges_per_node=edges)


def pagerank(request: CaseRequest) -> Iterator[Case]:
    fitting = math.sqrt(data_bytes(request.footprint_bytes) / 4)
    nodes = _count(request, (4500, 4750, 5000), fitting, 32)
    edges = _count(request, (10_100_000, 11_200_000, 12_500_000), nodes * nodes / 2)
    graph = {"nodes": nodes, "edges_per_node": round(edges / nodes)}
    passes = 12 if request.quick and not request.paper else 20
    yield _case("gauge/pagerank", request, 4 * nodes * nodes, 0.006, **graph, iterations=passes)


def xsbench(request: CaseRequest) -> Iterator[Case]:
    nuclides = 355
    # Every point but a nuclide's last has an energy in the union and an index for each nuclide.
    union_bytes = 16 + 4 * nuclides
    point_bytes, unused_bytes = 48 + union_bytes, nuclides * union_bytes
    fitting = (data_bytes(request.footprint_bytes) + unused_bytes) / point_bytes
    points = _count(request, (53_000, 88_000, 768_000), fitting, 2 * nuclides)
    lookups, seconds_per_mib = (100, 0.001) if request.paper else (2 * points, 0.007)
    size = points * point_bytes - unused_bytes
    yield _case("gauge/xsbench", request, size, seconds_per_mib, points=points, lookups=lookups)


WORKLOADS = [
    Workload(
        "gauge/btree",
        "EPC paging, by chasing pointers",
        btree,
        ALL_FORMS,
        ALL_SIZES,
        description="Fills a B+ tree with random keys, and then looks keys up. At the paper's "
        "sizes it copies the program that the paper cites, whose tree has one row, "
        "so use low, medium and high for a real tree.",
    ),
    Workload(
        "gauge/hashjoin",
        "EPC paging and cache misses, at random",
        hashjoin,
        ALL_FORMS,
        ALL_SIZES,
        description="Builds a hash table from one table, and probes it with another. At the "
        "paper's sizes a small hash table is probed in 50 passes, as in the program "
        "that the paper cites.",
    ),
    Workload(
        "gauge/bfs",
        "EPC paging, with some locality",
        bfs,
        ALL_FORMS,
        ALL_SIZES,
        description="Searches a random graph, breadth first. The paper's sizes take only 8 to "
        "17 MiB and do not page, so use low, medium and high to cross the EPC.",
    ),
    Workload(
        "gauge/pagerank",
        "EPC paging, in repeated sweeps",
        pagerank,
        ALL_FORMS,
        ALL_SIZES,
        description="Makes 20 iterations of PageRank over an adjacency matrix. The paper gives "
        "neither the layout nor the number of iterations.",
    ),
    Workload(
        "gauge/xsbench",
        "computation over large tables",
        xsbench,
        sizes=ALL_SIZES,
        description="Builds a reactor's energy grid, and looks up cross sections in it. The "
        "paper's sizes make only 100 lookups, so nearly all of their time is "
        "building.",
    ),
]
