"""From a profile, or a job, to advice."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from enclavelab.advice import choices, modes, sweeps
from enclavelab.advice.bound import bound
from enclavelab.advice.porting import (
    Sensitive,
    port_or_shim,
    refuse_if_never_called,
    refuse_if_unportable,
    uncalled,
)
from enclavelab.advice.refuted import reconciled
from enclavelab.advice.search import Search
from enclavelab.advice.study import study
from enclavelab.advice.threads_parameter import threads_parameter
from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_size
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.launch import Progress, no_progress
from enclavelab.jobs.settings import default_settings
from enclavelab.platforms import Settings, specs
from enclavelab.predict import predict
from enclavelab.predict.workers import Workers, finish, working
from enclavelab.profiles import Profile, ecall_problems, open_profile
from enclavelab.results.advice import Advice, Choice
from enclavelab.sizing.threads import recorded_cpus

# Recordings disagree when their native throughput dips by this factor.
_DISAGREEMENT = 1.05


def advise(
    source: Profile | Path | str | Job,
    settings: Settings | None = None,
    *,
    load_threads: int = 0,
    sensitive: Sensitive | None = None,
    ecalls: Sequence[str] = (),
    ssbd: bool = False,
    keep_profile: Path | str | None = None,
    output: Literal["inherit", "stderr", "capture"] = "inherit",
    progress: Progress = no_progress,
) -> Advice:
    """Choose the calling mode, threads, responders and EDMM for the machine of `settings`.

    `load_threads` puts that many client threads on the same cores. A job with a threads parameter
    is recorded at each of its values, and `keep_profile` keeps the default's. `sensitive`, or
    the `ecalls` of a job, asks "port or shim?". The other arguments are those of `predict`.
    """
    settings, sensitive = settings or default_settings(source), sensitive or Sensitive()
    if sensitive.asked or ecalls:
        refuse_if_unportable(settings)
    if ecalls and not isinstance(source, Job):
        raise BadInput(
            "--ecall names functions to record, so it cannot go with a finished profile.",
            "Give the job instead. A profile recorded with --ecall needs no option.",
        )
    if not isinstance(source, Profile | Job):
        source = open_profile(source)
    _check_load_threads(source, load_threads)
    with ExitStack() as stack:
        parameter, profiles = None, {0: source} if isinstance(source, Profile) else {}
        if isinstance(source, Job):
            from enclavelab.recording import record

            parameter, counts = threads_parameter(source) or (None, [0])
            for count in counts:
                # A file with no name is gone however this process ends.
                scratch = f"/dev/fd/{stack.enter_context(tempfile.TemporaryFile()).fileno()}"
                first = count == counts[0]
                profiles[count] = record(
                    source.with_parameters({parameter: count}) if parameter else source,
                    Path((first and keep_profile) or scratch),
                    ssbd=ssbd and first,
                    ecalls=ecalls if first else (),
                    launch=Launch(output=output if first else "capture"),
                    progress=progress,
                )
                refuse_if_never_called(profiles[count])
                if problems := ecall_problems(profiles[count]):
                    raise problems[0]
        workers = stack.enter_context(working())
        return _advise(
            profiles, parameter, settings, load_threads, sensitive, ssbd, workers, progress
        )


def _check_load_threads(source: Profile | Job, load_threads: int) -> None:
    most = int(specs()["cores"].max)
    if not 0 <= load_threads <= most:
        raise BadInput(f"--load-threads cannot be {load_threads}.", f"Give from 0 to {most}.")
    if load_threads and not (source.load if isinstance(source, Job) else source.window):
        raise BadInput(
            "--load-threads counts a server's clients, and this job has no load.",
            "Leave it out, or record with --load and --port.",
        )


def _advise(
    profiles: dict[int, Profile],
    parameter: str | None,
    settings: Settings,
    load_threads: int,
    sensitive: Sensitive,
    ssbd: bool,
    workers: Workers,
    progress: Callable[..., None],
) -> Advice:
    """`profiles` are by the value of `parameter`, the default first."""
    profile = next(iter(profiles.values()))
    prediction = predict(profile, settings, ssbd=ssbd, progress=progress)
    porting = port_or_shim(profile, prediction.settings, prediction, sensitive)
    if porting is None:
        warnings = [*prediction.warnings, *uncalled(profile)]
        prediction = prediction.model_copy(update={"warnings": warnings})
    settings = prediction.settings
    made = workers.map(
        lambda each: study(each, settings, workers, load_threads),
        profiles.values(),
        lambda share: progress("Pricing", share),
    )
    # These need nothing from the search, and fill the cores that it leaves idle.
    platforms = workers.start(lambda: sweeps.platforms(made[0], settings))
    epc = workers.start(lambda: sweeps.epc_sizes(made[0], settings))
    studies = dict(zip(profiles, made, strict=True)) if parameter else {made[0].threads: made[0]}
    search = Search(studies, next(iter(studies)), settings, workers, progress)

    sides = search.edmm_sides()
    edmm = search.wants_edmm(sides)
    curves = search.curves(edmm)
    bests = [best for curve in curves for best in search.best_of(curve, edmm)]
    ranked = choices.rank(search, [*bests, search.configuration("exit", search.threads, edmm)])
    risky = [each for each in bests if each.calling in modes.CAN_HANG][:1]
    fewer = search.map("Trying responders", lambda each: _fewer_responders(search, each), risky)
    kind, share = bound(prediction)
    return Advice(
        machine=prediction.machine,
        settings=settings,
        prediction=prediction,
        findings=[reconciled(finding, ranked[0]) for finding in prediction.findings],
        bound=kind,
        bound_share=share,
        load_threads=load_threads,
        recorded_threads=search.threads,
        scaling=search.scaling,
        threads_parameter=parameter,
        workers="process" if made[0].in_processes else "thread",
        best=ranked[0],
        best_secure=next(choice for choice in ranked if choice.secure),
        choices=ranked,
        too_close_to_call=any(
            choice.too_close_to_call and choice.calling != ranked[0].calling for choice in ranked
        ),
        curves=curves,
        crossovers=choices.crossovers(curves),
        edmm=sides,
        epc=finish([epc], lambda _: progress("Trying EPC sizes"))[0],
        platforms=finish([platforms], lambda _: progress("Trying platforms"))[0],
        port_or_shim=porting,
        warnings=list(_warnings(search, ranked[0])),
        notes=[*_notes(search, [choice.threads for choice in ranked]), *filter(None, fewer)],
    )


def _fewer_responders(search: Search, safe: modes.Configuration) -> str | None:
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


def _warnings(search: Search, best: Choice) -> Iterator[str]:
    profile = search.study(search.threads).profile
    if search.scaling == "recorded":
        if search.zigzag > _DISAGREEMENT:
            yield (
                "The recordings disagree: native throughput falls and rises again by "
                f"{search.zigzag - 1:.0%}. A smaller gain is ignored, and a crossover may be "
                "noise. Record on a quiet machine, or for longer."
            )
        if max(search.studies) > (cpus := recorded_cpus(profile)):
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


def _notes(search: Search, chosen_threads: Sequence[int]) -> Iterator[str]:
    base = search.study(search.threads)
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
