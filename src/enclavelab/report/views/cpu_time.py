"""Why a prediction's CPU time grows by more, or by less, than its slowdown."""

from enclavelab.core.units import format_seconds, format_times
from enclavelab.report.text import sentences
from enclavelab.results import Prediction

# Two ratios that are this close need no explanation.
_AGREEMENT = 1.25


def cpu_against_slowdown(prediction: Prediction) -> str:
    """Empty if they agree. Each reason is taken off in turn, until what is left does."""
    native, slowdown = prediction.native.cpu_seconds, prediction.slowdown.estimate
    left, server = prediction.enclave.cpu_seconds, prediction.server
    if native <= 0 or 1 / _AGREEMENT <= left / native / slowdown <= _AGREEMENT:
        return ""
    opening = f"That is {format_times(left / native)}, which is not the slowdown"
    if left / native < slowdown:
        return (
            f"{opening}: threads also wait for each other, or for a core, without using CPU time."
        )
    added, reasons = prediction.added_cpu_seconds, []
    background = server.background_cpu_seconds if server else 0
    beside = "is added to threads that no request waits for"
    if added.get("fork", 0) > background / 2:
        beside += ", mostly to start processes, which delays a connection that needs one"
    polling = "is polling by responders, on other cores"
    for seconds, words in ((background, beside), (added.get("polling", 0), polling)):
        if seconds > left * (1 - 1 / _AGREEMENT) / 2:
            reasons.append(f"{format_seconds(seconds)} {words}")
            left -= seconds
    told = f"{opening}: {', and '.join(reasons)}." if reasons else f"{opening}."
    if reasons:
        told += f" The rest is {format_seconds(left)}, or {format_times(left / native)}."
    return sentences(told, _diluted(prediction) if left / native > _AGREEMENT * slowdown else "")


def _diluted(prediction: Prediction) -> str:
    if not (server := prediction.server):
        return "The job also waits, or works in parallel, which hides some of the added time."
    words = "Requests also wait, as for a disk or their client, which takes no longer"
    at_peak = server.peak_ocalls_per_operation * (prediction.operations or server.requests)
    if at_peak * _AGREEMENT < prediction.counts.ocalls:
        words += ", and at its peak the server makes fewer calls than were recorded"
    return f"{words}."
