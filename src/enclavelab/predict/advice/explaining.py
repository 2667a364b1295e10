"""What advice says beside its choice: what binds, findings that agree with it, and doubts."""

import json
import re
from collections.abc import Iterator, Sequence

from enclavelab.core.units import format_size
from enclavelab.platforms import Settings
from enclavelab.platforms.resolve import read_overrides
from enclavelab.predict.advice.candidates import Candidate
from enclavelab.predict.advice.search import Search
from enclavelab.profiles import Profile
from enclavelab.profiles.sizing import enclave_for, mapped_bytes, memory_need, recorded_cpus
from enclavelab.results import Finding, Prediction
from enclavelab.results.advice import Bound, Choice
from enclavelab.runtimes.registry import runtime_for

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_KEY_SET = re.compile(r"([\w.]+)(?: ?=| to \d)")
_ARENA_MAX = "MALLOC_ARENA_MAX"
# Recordings disagree when their native throughput dips by this factor.
_DISAGREEMENT = 1.05
_CAUSES: dict[Bound, tuple[str, ...]] = {
    "call": (
        *("transitions", "copies", "library_os", "traps", "clock_reads", "host_work", "polling"),
        *("file_crypto", "pipe_crypto", "fork", "allocation", "edmm", "notifications"),
    ),
    "memory": ("memory",),
    "paging": ("paging",),
    "wake-up": ("wake_ups", "cross_wakes", "timers"),
}
# A cost binds once it takes this share of the CPU time.
_BINDING_SHARE = 0.15


def bound(prediction: Prediction) -> tuple[Bound, float]:
    """The class, and the share of the enclave's CPU time that goes on it."""
    added, total = prediction.added_cpu_seconds, prediction.enclave.cpu_seconds
    if prediction.server:  # forks that no request waits for bind nothing
        beside = min(added.get("fork", 0), prediction.server.background_cpu_seconds)
        added, total = added | {"fork": added.get("fork", 0) - beside}, total - beside
    shares = {
        name: max(sum(added.get(cause, 0) for cause in causes), 0) / (total or 1)
        for name, causes in _CAUSES.items()
    }
    largest = max(shares, key=shares.__getitem__)
    if shares[largest] >= _BINDING_SHARE:
        return largest, shares[largest]
    return "compute", 1 - sum(shares.values())


def is_resolved(finding: Finding, choice: Choice, profile: Profile, settings: Settings) -> bool:
    """Whether the keys or sizes that are shown for the choice leave nothing of the finding."""
    runtime = runtime_for(settings)
    if finding.id == "thread-slots":
        return bool(choice.thread_slots) or runtime.key("thread_slots") in choice.manifest
    if finding.id not in ("malloc-arenas", "large-reservation"):
        return False
    arenas = _arena_limit(choice)
    if not finding.breaks:  # with EDMM an arena's pages are added only as they are used
        return finding.id == "malloc-arenas" and (choice.edmm or arenas == 1)
    if not (size := runtime.settings_of(choice.manifest).get("enclave_bytes")):
        return False
    if arenas:
        needed = enclave_for(mapped_bytes(profile, settings, arenas), settings).needed_bytes
    else:
        needed = memory_need(profile, settings).least.needed_bytes
    return needed <= read_overrides({"enclave_bytes": size})["enclave_bytes"]


def _arena_limit(choice: Choice) -> int | None:
    return next((int(v) for key, v in choice.manifest.items() if key.endswith(_ARENA_MAX)), None)


def reconciled(finding: Finding, best: Choice, settings: Settings) -> Finding:
    """Findings try one fix at a time, with the clients elsewhere. The search has the last word."""
    options, sentences = finding.options, _SENTENCE_END.split(finding.fix)
    refuted = None
    if finding.id == "fork" and best.enclaves > 1:
        finding = _without_memory(finding)
    if "--calling" in options and best.calling not in options:
        refuted = options[options.index("--calling") + 1]
    elif f"edmm={str(not best.edmm).lower()}" in options and not finding.breaks:
        refuted = "edmm"
    elif not finding.breaks and any(each.split("=")[0] in settings.overridden for each in options):
        return finding  # it questions what the user set, which the search did not
    elif finding.id == "malloc-arenas" and not finding.breaks and best.manifest:
        # Its own values are for one arena, where `configure` may have kept several.
        step = f"As a further step, set {runtime_for(settings).variable(_ARENA_MAX, '1')}"
        step += f" in place of the {most} above." if (most := _arena_limit(best)) else "."
        fix = " ".join([step, *sentences[1:]])
        return finding.model_copy(update={"fix": fix})
    names = re.compile(rf"(?<![a-z]){refuted}(?![a-z])", re.IGNORECASE)
    kept = [each for each in sentences if not (refuted and names.search(each))]
    kept = [_with_values_of(best, settings, each) for each in kept]
    if kept == sentences and not refuted:
        return finding
    fix = " ".join(kept).removeprefix("Or ") or "The search found no setting that is worth it."
    changes: dict[str, object] = {"fix": fix[0].upper() + fix[1:]}
    if refuted or kept[0] != sentences[0]:
        changes |= {"options": [], "gain": None, "security": None}
    return finding.model_copy(update=changes)


def _without_memory(finding: Finding) -> Finding:
    """The choice says how many enclaves there are, and how large, so the finding must not."""
    kept = [each for each in _SENTENCE_END.split(finding.message) if "alive at once" not in each]
    gain = finding.gain and finding.gain.model_copy(update={"memory_bytes": 0})
    return finding.model_copy(update={"message": " ".join(kept), "gain": gain})


def _with_values_of(best: Choice, settings: Settings, sentence: str) -> str:
    """The sentence, unless it gives a key another value than the best choice does."""
    runtime = runtime_for(settings)
    chosen = [f"{key} = {json.dumps(value)}" for key, value in best.manifest.items()] or [
        words
        for name in ("enclave_bytes", "thread_slots")
        if (value := getattr(best, name)) and (words := runtime.assignment(name, value))
    ]
    named = [each for each in chosen if _KEY_SET.findall(each)[0] in _KEY_SET.findall(sentence)]
    if all(re.search(rf"{re.escape(each)}(?!\w)", sentence) for each in named):
        return sentence
    return f"The best choice sets {' and '.join(named)}."


def fewer_responders(search: Search, safe: Candidate) -> str | None:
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
    profile = search.base.profile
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
    if best.enclaves > search.base.processes and used > search.settings.values["epc_bytes"]:
        yield (
            f"{best.enclaves} enclaves may use {format_size(used)}, which is more than the EPC. "
            "The paging that the added ones cause is not counted."
        )


def notes(search: Search, chosen_threads: Sequence[int]) -> Iterator[str]:
    base = search.base
    if (calling := search.settings.calling) not in search.settings.runtime_model.callings:
        reason = f"is not a mode of {search.settings.runtime}"
        if calling == "sse-software":
            reason = "is a research design that no runtime ships"
        yield f"{calling} {reason}, so it is shown but never chosen."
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
            yield f"No count above the load's {base.most_threads} connections is tried."
    elif search.scaling == "fixed" and base.profile.window:
        worker = "process" if base.in_processes else "thread"
        yield f"The server has a {worker} for each connection, so the load sets their number."
    elif search.scaling == "fixed":
        yield "Most of the work ran one thread at a time, so no other count is tried."
