"""The figures that the SSE paper measured on its SGX machine.

The load behind Figure 3 is our choice. The paper finds the time in syscalls with strace, and we
take it from a native recording.
"""

from tempfile import mkdtemp

from enclavelab.core.units import KIB
from enclavelab.profiles.replay import PricedServer
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.papers.sse_claims import CORES
from enclavelab.research.suite.servers import Traffic, server_job
from enclavelab.research.suite.workload import Case, installed
from enclavelab.results.claims import Curve, Plot

_DESIGNS = {"BL": "exit", "EX-B": "exit", "EX-L": "exitless"}
_CONNECTIONS = 4 * CORES
_TRAFFIC = Traffic(5000, item_bytes=16 * KIB)


def lighttpd(lab: Lab) -> Plot:
    """Connections are kept alive: one thread that opened one a request would be the limit."""
    chosen = any(each.workload.name == "sse/lighttpd" for each in lab.plan.choices)
    if not chosen or lab.measurement.interrupted:
        raise NoFigure("sse/lighttpd was not run.")
    if not installed("lighttpd"):
        raise NoFigure("lighttpd is not installed.")
    job = server_job("lighttpd", mkdtemp(dir=lab.plan.scratch), _TRAFFIC, threads=1)
    profile = lab.profile(Case(job))
    curves = []
    for design, calling in _DESIGNS.items():
        settings = lab.settings(calling=calling, cores=CORES, smt=1)
        server = PricedServer(profile, settings, native=design == "BL")
        points: list[tuple[float | str, float]] = []
        for servers in range(1, CORES + 1):
            peak = server.peak(threads=servers, connections=_CONNECTIONS, client_threads=1)
            points.append((servers, server.window.requests / peak.seconds))
        curves.append(Curve(name=design, basis="predicted", points=points))
    return Plot(
        id="lighttpd",
        where="Figure 3",
        title="lighttpd with no enclave (BL), with exits (EX-B) and exitless (EX-L)",
        x="Servers",
        y="Requests a second",
        curves=curves,
        note=f"One server is recorded here, and replayed on {CORES} cores with a responder for "
        f"each server. One client thread shares them, and keeps {_CONNECTIONS} connections "
        "alive. Where a curve is flat, that client is the limit.",
    )


def _by_server(lab: Lab, figure: str, factor: float = 1) -> Curve:
    """Every backend's runs hold the figures of the same native recording."""
    name = f"extra.native_{figure}"
    found = {
        each.point["server"]: factor * each.summary[name].median
        for each in lab.measurement.results
        if each.workload == "sse/interactivity" and name in each.summary
    }
    if not found:
        raise NoFigure("sse/interactivity was not run.")
    return Curve(name="servers", basis="native", points=list(found.items()))


def syscall_rates(lab: Lab) -> Plot:
    return Plot(
        id="syscall-rates",
        where="Figure 7",
        title="How often real servers and the benchmarks make syscalls",
        x="Server",
        y="Syscalls in a second of CPU time",
        curves=[_by_server(lab, "syscalls_per_cpu_second")],
        note="Ours ran on this machine with no enclave, and hypercalls are not counted.",
    )


def syscall_shares(lab: Lab) -> Plot:
    return Plot(
        id="syscall-shares",
        where="Figure 8",
        title="The time that they spend in syscalls",
        x="Server",
        y="Share of CPU time (%)",
        curves=[_by_server(lab, "syscall_share", 100)],
        note="Ours ran on this machine with no enclave. The paper's ran with exits, under strace.",
    )


PLOTS = {"Figure 3": lighttpd, "Figure 7": syscall_rates, "Figure 8": syscall_shares}
