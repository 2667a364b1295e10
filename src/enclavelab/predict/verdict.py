"""A prediction's verdict."""

from collections.abc import Sequence

from enclavelab.results.check import Check
from enclavelab.results.finding import Finding
from enclavelab.results.prediction import Prediction, Server
from enclavelab.results.verdict import Verdict, fails
from enclavelab.runtimes.judging import Judgement, combined


def with_findings(judged: Judgement, findings: Sequence[Finding]) -> Judgement:
    """With those of the replay, which may show that a size is too small. Those that break lead."""
    breaks = any(finding.breaks for finding in findings)
    return combined([judged, Judgement("needs-changes" if breaks else "runs", list(findings))])


def promised(server: Server | None, verdict: Verdict) -> Server | None:
    """A program that cannot run is promised no throughput and no latency."""
    if server and verdict == "cannot-run":
        unknown = {"enclave": None, "enclave_range": None}
        latency = server.latency and server.latency.model_copy(update=unknown)
        update: dict[str, object] = {
            "enclave_throughput": None,
            "latency": latency,
            "enclave_latency_curve": [],
        }
        return server.model_copy(update=update)
    return server


def settled(prediction: Prediction, tried: Check) -> Prediction:
    """With the verdict of a trial, unless the prediction has shown that the program fails."""
    if fails(prediction.verdict):
        return prediction
    verdict, findings = with_findings(Judgement(tried.verdict, tried.findings), prediction.findings)
    update = {
        "verdict": verdict,
        "verdict_basis": tried.basis,
        "check_command": [],
        "findings": findings,
        "server": promised(prediction.server, verdict),
    }
    return prediction.model_copy(update=update)
