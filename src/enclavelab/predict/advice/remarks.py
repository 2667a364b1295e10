"""What advice says about its own search: warnings, and notes."""

from collections.abc import Iterator, Sequence

from enclavelab.core.units import format_size
from enclavelab.predict.advice import modes
from enclavelab.predict.advice.search import Search
from enclavelab.profiles.sizing import recorded_cpus
from enclavelab.results.advice import Choice

# Recordings disagree when their native throughput dips by this factor.
_DISAGREEMENT = 1.05


def fewer_responders(search: Search, safe: modes.Candidate) -> str | None:
    """What could hang is never chosen, but its gain is told."""
    tuned = search.tuned(safe)
    if tuned == safe:
        return None
    gain = search.throughput(tuned) / search.throughput(safe) - 1
    return (
        f"Cutting {safe.calling}'s responders from {safe.responders} to {tuned.responders} would "
        f"make it {gain:.0%} faster, but it hangs if more threads block at once than in the "
        "recording, so that is not advised."
    )


def warnings(search: Search, best: Choice) -> Iterator[str]:
    profile = search.replayer(search.threads).profile
    if search.scaling == "recorded":
        if search.zigzag > _DISAGREEMENT:
            yield (
                "The recordings disagree: native throughput falls and rises again by "
                f"{search.zigzag - 1:.0%}. A smaller gain is ignored, and a crossover may be "
                "noise. Record on a quiet machine, or for longer."
            )
        if max(search.replayers) > (cpus := recorded_cpus(profile)):
            yield (
                f"Counts above {cpus} were recorded with more threads than this machine has "
                "processors, so they took turns. Record on one as large as the target."
            )
    used = best.enclaves * profile.sizing.working_set_bytes
    if best.enclaves > profile.sizing.peak_processes and used > search.settings.values["epc_bytes"]:
        yield (
            f"{best.enclaves} enclaves may use {format_size(used)}, which is more than the EPC. "
            "The paging that the added ones cause is not counted."
        )


def notes(search: Search, chosen_threads: Sequence[int]) -> Iterator[str]:
    base = search.replayer(search.threads)
    if reason := modes.why_unavailable(search.settings):
        yield reason
    if search.scaling == "hypothetical":
        yield (
            f"One {'process' if base.in_processes else 'thread'} served every request, and the "
            "program may have no way to use more, so the choice keeps one. If it has, record it "
            "with more."
        )
    elif search.scaling == "extrapolated":
        yield (
            "Extrapolation assumes that the work divides evenly and meets no new locks. To record "
            "each count instead, give the job a threads parameter."
        )
        if base.most_threads in chosen_threads:
            yield f"The load's {base.most_threads} connections can keep no more threads busy."
    elif search.scaling == "fixed" and base.profile.window:
        yield "The server has a thread for each connection, so the load sets their number."
    elif search.scaling == "fixed":
        yield "Most of the work ran one thread at a time, so no other count is tried."
