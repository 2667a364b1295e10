"""Which technology to use: one recording, judged and priced on each."""

from collections.abc import Iterable
from functools import partial

from enclavelab.platforms import Settings
from enclavelab.platforms.startup import attestation_seconds, boot_seconds
from enclavelab.predict.advice.capacity import at_high_end, planned, side
from enclavelab.predict.advice.goal import Goal
from enclavelab.predict.advice.search import Search
from enclavelab.predict.slowdown import slowdown
from enclavelab.predict.steadiness import of_recording
from enclavelab.profiles import Profile
from enclavelab.profiles.replays import priced_server, run_replays
from enclavelab.profiles.workers import Workers
from enclavelab.results.advice import Advice
from enclavelab.results.alternatives import PLAIN_MACHINES, Alternative
from enclavelab.results.capacity import Side
from enclavelab.results.prediction import Slowdown
from enclavelab.runtimes.judging import Judgement, judge
from enclavelab.runtimes.registry import runtime_for


def alternatives(
    search: Search, advice: Advice, targets: Iterable[Settings], goal: Goal
) -> list[Alternative]:
    """The target's row repeats the figures of `advice`."""
    rows = [_row(search, advice, settings, goal) for settings in targets]
    return [
        row.model_copy(
            update={"too_close_to": [each.name for each in rows if row.is_too_close_to(each)]}
        )
        for row in rows
    ]


def judged(profile: Profile, settings: Settings, workers: Workers) -> Judgement:
    """Once for each runtime."""
    make = partial(judge, [profile], settings, runtime_for(settings))
    return workers.once(("judged", workers.identity(profile), settings.runtime), make)


def _row(search: Search, advice: Advice, settings: Settings, goal: Goal) -> Alternative:
    profile, technology, runtime = search.base.profile, settings.technology, runtime_for(settings)
    is_target = settings is search.settings
    verdict, findings = (
        (advice.verdict or "unsure", advice.prediction.findings)
        if is_target
        else judged(profile, settings, search.workers)
    )
    # A program that cannot fork never gets as far as what its processes share.
    breaking = sorted((each for each in findings if each.breaks), key=lambda f: f.id != "fork")
    title = settings.runtime_model.title
    row = Alternative(
        name=technology.title + f" with {title}" * technology.has_enclave,
        technology=technology.name,
        platform=settings.platform,
        runtime=settings.runtime,
        calling=settings.calling,
        is_target=is_target,
        verdict=verdict,
        obstacles=list(dict.fromkeys(each.id for each in breaking)),
        reason=breaking[0].message if breaking else "",
        trusts=_trusts(settings),
        baseline="native" if technology.has_enclave else "a plain VM",
        doubts=runtime.doubts(profile),
    )
    if verdict == "cannot-run":
        return row
    replays = run_replays(profile, settings, partial(search.progress, f"Trying {row.name}"))
    slower = slowdown(profile, settings, replays)
    startup = replays.estimate.bill.startup_ns / 1e9 + attestation_seconds(settings)
    startup += boot_seconds(settings, profile.sizing.used_bytes)
    figures: dict[str, object] = {"slowdown": slower, "startup_seconds": startup}
    gaps = (f"Incomplete: {note}" for note in profile.gap_notes())
    figures["warnings"] = [*gaps, *of_recording(profile, replays), *profile.run.warnings]
    if goal.asked:
        given = advice.capacity if is_target else None
        figures["plan"] = plan = given.high if given else _plan(search, settings, slower, goal)
        if plan.need:
            figures["p99_seconds"] = plan.need.p99_seconds
            figures["machines"] = plan.need.machines if goal.rate else None
    else:
        latency = replays.estimate.latency
        if profile.window and (pace := profile.run.pace):
            server = priced_server(profile, settings, False, search.workers.check)
            latency = server.at_rate(pace, settings)
        figures["p99_seconds"] = latency and latency.p99_seconds
        figures["machines"] = _machines(search, settings, slower)
    return row.model_copy(update=figures)


def _trusts(settings: Settings) -> str:
    model = settings.runtime_model
    if not settings.technology.has_enclave:
        return "a whole guest, with its kernel"
    return f"{'all its processes' if model.shares_enclave else 'the process'} and {model.title}"


def _plan(search: Search, settings: Settings, slower: Slowdown, goal: Goal) -> Side:
    profiles = {count: each.profile for count, each in search.replayers.items()}
    there = Search(profiles, settings, 0, search.workers, search.progress)
    replica = at_high_end(planned(there), slower)
    return there.map("Finding the capacity", partial(side, goal), [replica])[0]


def _machines(search: Search, settings: Settings, slower: Slowdown) -> int:
    """Each machine is filled with copies of the job, as far as its cores and its EPC allow."""
    values, sizing, busy = settings.values, search.base.profile.sizing, search.threads
    plain = max(values["cores"] // busy, 1)
    # In any other mode, a thread that calls keeps a responder busy too.
    copies = plain if settings.calling == "exit" else max(values["cores"] // (2 * busy), 1)
    if settings.technology.has_epc:
        others, sharing = values["other_epc_bytes"], values["epc_replicas"]
        each = sizing.used_bytes + (settings.epc_beside_bytes(sizing) - others) / sharing
        copies = min(copies, max((values["epc_bytes"] - others) // max(each, 1), sharing))
    return round(PLAIN_MACHINES * slower.estimate * plain / copies)
