"""SGXGauge's workloads at Table 2's sizes, recorded once and replayed on the paper's machine.

Each is replayed under Gramine in an enclave of 4 GiB, and as a port. A replay covers the whole
process, which also makes its input and checks its answer. Five ports run wholly inside, in an
enclave that is 64 MiB larger than they map. Start-up counts in the evictions and load-backs, but in
no time. With --quick the replays keep the paper's EPC and sizes, and the servers get fewer
requests.

TLB misses are modelled. The emulator makes no real transitions, so a hardware counter would show
none of their flushes.

The paper's jump from low to medium is mostly its hash join's, whose page faults go from 3 to 244
times vanilla's (its Fig. 8d). That join scans one table again and again. Once the table and the
runtime no longer fit, every page faults in every pass, and a larger table is no worse.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from enclavelab import _native
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.units import GIB, PAGE_BYTES
from enclavelab.jobs import Job, Target, run_job
from enclavelab.platforms import Settings
from enclavelab.platforms.quantities import Value
from enclavelab.profiles import Profile
from enclavelab.profiles.bill import Bill
from enclavelab.profiles.replays import run_replay
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.kernels import printed_figures
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.steps import porting_runtime
from enclavelab.research.suite.workload import QUICK_EPC_BYTES, SIZES, Case, installed

PORTED = ("blockchain", "openssl", "btree", "hashjoin", "bfs", "pagerank")
ONLY_WHOLE = ("memcached", "xsbench", "lighttpd", "svm")
_LIBOS_ENCLAVE_BYTES = 4 * GIB
_FILE_TAKES = 3

Mode = Literal["ported", "LibOS"]


@dataclass(frozen=True)
class Replayed:
    slowdown: float
    bill: Bill
    used_pages: float
    native_tlb_misses: float
    """Each page's first use, and its reuses beyond the TLB's reach."""
    added_tlb_misses: float

    @property
    def evictions(self) -> float:
        """With start-up, as the driver counts them."""
        return self.bill.startup_pages.evictions + self.bill.pages.evictions

    @property
    def load_backs(self) -> float:
        return self.bill.startup_pages.load_backs + self.bill.pages.load_backs

    @property
    def tlb_misses(self) -> float:
        return self.native_tlb_misses + self.added_tlb_misses


def settings_of(lab: Lab, case: Case, mode: Mode, **changes: Value) -> Settings:
    """The paper's, apart from what the user has chosen. A replay needs no smaller EPC if quick."""
    chosen = lab.plan.settings
    if not chosen.technology.has_epc:
        raise NoFigure(f"The paper is about the EPC, and {chosen.technology.title} has none.")
    papers: dict[str, Value] = {}
    if lab.plan.quick and chosen.values["epc_bytes"] == QUICK_EPC_BYTES:
        papers["epc"] = int(replace(lab.plan.options, epc=None).resolve().values["epc_bytes"])
    if mode == "ported":
        papers |= {"runtime": porting_runtime(), "calling": "exit"}
    elif "enclave_bytes" not in chosen.overridden:
        papers["enclave_bytes"] = _LIBOS_ENCLAVE_BYTES
    try:
        return lab.settings(case, **papers | changes)
    except BadInput as error:
        raise NoFigure(error.cause) from error


def replayed(lab: Lab, case: Case, mode: Mode, **changes: Value) -> Replayed:
    profile, settings = lab.profile(case), settings_of(lab, case, mode, **changes)
    try:
        inside, native = (run_replay(profile, settings, n, lambda _: None) for n in (False, True))
    except BadInput as error:
        raise NoFigure(f"{case.job.name} could not be replayed: {error.cause}") from error
    # The sample may hold no page of a very small program.
    bill, used = inside.bill, max(1, profile.sizing.used_bytes / PAGE_BYTES)
    reach = settings.values["tlb_reach_bytes"]
    reuses = next((point.misses for point in bill.curve if point.bytes >= reach), 0)
    return Replayed(inside.seconds / native.seconds, bill, used, used + reuses, bill.tlb.misses)


def case_at(lab: Lab, name: str, size: str) -> Case:
    return lab.cases(f"gauge/{name}", f"paper-{size}")[0]


def at_sizes(lab: Lab, name: str, mode: Mode) -> list[Replayed]:
    """Low, medium and high."""

    def at(size: str) -> Replayed:
        case = case_at(lab, name, size)
        is_partial = (name, mode) == ("blockchain", "ported")
        return _only_hashes_inside(lab, case) if is_partial else replayed(lab, case, mode)

    return lab.once(("sgxgauge", name, mode), lambda: [at(size) for size in SIZES])


def by_workload(lab: Lab, names: Sequence[str], mode: Mode) -> dict[str, list[Replayed]]:
    """Those that could be recorded."""
    found = {}
    for name in names:
        with suppress(NoFigure):
            found[name] = at_sizes(lab, name, mode)
    return found or {names[0]: at_sizes(lab, names[0], mode)}  # which says why not


def empty_program(lab: Lab) -> Case:
    """The paper's only returns 0. `true` comes nearer than our kernel, which has more libraries."""
    case = lab.cases("gauge/empty")[0]
    path = installed("true")
    return replace(case, job=Job(target=Target(command=[path]))) if path else case


def file_runs(lab: Lab) -> dict[str, tuple[Profile, Bill]]:
    """For each kind of file, from the recording with the fastest calls.

    A virtual machine may have to get the page cache's memory from its host, which makes a first
    native write several times slower than on the paper's machine, and so hides the enclave's cost.
    """

    def run(case: Case) -> tuple[Profile, Bill]:
        takes = [lab.profile(case, take=take) for take in range(_FILE_TAKES)]
        best = min(takes, key=lambda each: sum(use.kernel_ns for use in each.totals.by_syscall))
        try:
            return best, run_replay(
                best, settings_of(lab, case, "LibOS"), False, lambda _: None
            ).bill
        except BadInput as error:
            raise NoFigure(f"{case.job.name} could not be replayed: {error.cause}") from error

    return {case.point["files"]: run(case) for case in lab.cases("gauge/io", full=True)}


def _only_hashes_inside(lab: Lab, case: Case) -> Replayed:
    """The other ports run wholly inside. This one makes an ECALL for each hash, and its threads'
    stacks and arenas stay outside, so its enclave is the smallest."""
    try:
        hashes = printed_figures(run_job(case.job, lab.plan.launch))["operations"]
    except JobFailed as error:
        raise NoFigure(f"The blockchain failed: {error.cause}") from error
    model = settings_of(lab, case, "ported").model()
    whole = replayed(lab, case, "ported", enclave_bytes=_native.plan_enclave(model, 0)[1])
    bill = whole.bill
    added_ns = hashes * _native.ecall_ns(model, bill.user_ns / hashes)
    faults = bill.pages.load_backs + bill.pages.allocations
    return replace(
        whole,
        slowdown=whole.slowdown + added_ns / bill.native_ns,
        added_tlb_misses=_native.tlb_misses(model, bill.exits + hashes, faults, bill.user_ns),
    )
