"""From a profile, or a job, to advice."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import scratch_path
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.inputs import with_repeatable_input
from enclavelab.jobs.launch import Output, Progress, no_progress
from enclavelab.jobs.settings import default_settings
from enclavelab.platforms import Settings, specs
from enclavelab.predict.advice import choices, explaining, sweeps
from enclavelab.predict.advice.alternatives import alternatives
from enclavelab.predict.advice.candidates import CAN_HANG
from enclavelab.predict.advice.capacity import capacity
from enclavelab.predict.advice.goal import Goal
from enclavelab.predict.advice.porting.sensitive import Sensitive
from enclavelab.predict.advice.porting.verdict import port_or_shim, refuse_if_unportable, uncalled
from enclavelab.predict.advice.search import Search
from enclavelab.predict.advice.targets import on_platforms, on_technologies
from enclavelab.predict.advice.threads_parameter import threads_parameter
from enclavelab.predict.prediction import as_priced, opened, prediction_for, target_of
from enclavelab.profiles import Profile, ecall_problems
from enclavelab.profiles.workers import finish, working
from enclavelab.results import Finding, Prediction
from enclavelab.results.advice import Advice, Choice
from enclavelab.results.capacity import Capacity
from enclavelab.results.porting import PortOrShim
from enclavelab.runtimes.reading.configuration import RuntimeFile


def advise(
    source: Profile | Path | str | Job,
    settings: Settings | None = None,
    *,
    rate: float | None = None,
    p99_seconds: float | None = None,
    load_threads: int = 0,
    sensitive: Sensitive | None = None,
    ecalls: Sequence[str] = (),
    ssbd: bool = False,
    keep_profile: Path | str | None = None,
    output: Output = "inherit",
    progress: Progress = no_progress,
    manifest: RuntimeFile | Path | str | None = None,
) -> Advice:
    """Compare the technologies, and choose the settings for the machine of `settings`.

    A `rate` in operations a second, a `p99_seconds` or both ask for a server's capacity. The
    findings and the prediction's latency are then for the rate that one replica would serve.
    `load_threads` puts that many client threads on the same cores. A job with a threads parameter
    is recorded at each of its values, and `keep_profile` keeps the default's, the only one that
    works on the real files. `sensitive`, or the `ecalls` of a job, asks "port or shim?".
    The other arguments are those of `predict`.
    What a `manifest` changes from the default stays as it is, as what the user set does.
    """
    settings, sensitive = settings or default_settings(source), sensitive or Sensitive()
    goal, target = Goal(rate, p99_seconds), target_of(source, settings, manifest)
    if sensitive.asked or ecalls:
        refuse_if_unportable(settings)
    if ecalls and not isinstance(source, Job):
        raise BadInput(
            "--ecall names functions to record, so it cannot go with a finished profile.",
            "Give the job instead. A profile recorded with --ecall needs no option.",
        )
    source = source if isinstance(source, Job) else opened(source, ssbd)
    _check_server_options(source, load_threads, goal)
    with ExitStack() as stack:
        parameter, profiles = None, {0: source} if isinstance(source, Profile) else {}
        if isinstance(source, Job):
            from enclavelab.profiles.recording import record

            parameter, counts = threads_parameter(source) or (None, [0])
            repeated = with_repeatable_input(source) if len(counts) > 1 else source
            # The run on the real files comes last, so that all start from the same data.
            for count in reversed(counts):
                first, scratch = count == counts[0], stack.enter_context(scratch_path())
                profiles[count] = record(
                    repeated.with_parameters({parameter: count}) if parameter else source,
                    (first and keep_profile) or scratch,
                    ssbd=ssbd and first,
                    ecalls=ecalls if first else (),
                    launch=Launch(output=output if first else "capture", on_copy=not first),
                    progress=progress,
                )
                if problems := ecall_problems(profiles[count]):
                    raise problems[0]
            profiles = {count: profiles[count] for count in counts}
        profiles = {count: as_priced(each, target) for count, each in profiles.items()}
        workers, profile = stack.enter_context(working()), next(iter(profiles.values()))
        prediction = prediction_for(profile, target, progress)
        fixed = {"overridden": (*settings.overridden, *_changed(settings, target.settings))}
        settings = prediction.settings.model_copy(update=fixed)
        if not (porting := port_or_shim(profile, settings, prediction, sensitive)):
            warnings = [*prediction.warnings, *uncalled(profile)]
            prediction = prediction.model_copy(update={"warnings": warnings})
        search = Search(profiles, settings, load_threads, workers, progress)
        elsewhere = on_platforms(profile, settings)
        advice = _advice(search, prediction, parameter, porting, elsewhere.values())
        if advice.verdict == "cannot-run":
            advice = _without_throughput(advice)
        elif goal.asked:
            needed = capacity(search, prediction, goal)
            advice = advice.model_copy(update={"capacity": needed})
            if rate := _rate_of_a_replica(needed):
                # The replays are kept, so this only simulates that rate.
                paced = prediction_for(profile, target, progress, rate=rate)
                paced = paced.model_copy(update={"warnings": prediction.warnings})
                findings = _findings(search, paced, advice.best, advice.best_secure)
                advice = advice.model_copy(update={"prediction": paced, "findings": findings})
        rows = alternatives(search, advice, on_technologies(settings, elsewhere), goal)
        return advice.model_copy(update={"alternatives": rows, **vars(goal)})


def _rate_of_a_replica(needed: Capacity) -> float | None:
    """In the plan that machines are ordered by. A lightly loaded server has findings of its own."""
    return need.rate / need.replicas if (need := needed.to_order) else needed.rate


def _findings(
    search: Search, prediction: Prediction, best: Choice, secure: Choice
) -> list[Finding]:
    """Those that the keys of the two choices leave, in words that agree with the best."""
    profile, settings = search.base.profile, search.settings
    return [
        explaining.reconciled(each, best, settings)
        for each in prediction.findings
        if not all(explaining.is_resolved(each, c, profile, settings) for c in (best, secure))
    ]


def _without_throughput(advice: Advice) -> Advice:
    ranked = [choice.model_copy(update={"throughput": None}) for choice in advice.choices]
    update = {
        "best": ranked[0],
        "best_secure": next(choice for choice in ranked if choice.secure),
        "choices": ranked,
        "curves": [curve for curve in advice.curves if curve.calling is None],
        "crossovers": [],
        "edmm": [],
    }
    return advice.model_copy(update=update)


def _changed(settings: Settings, decided: Settings) -> list[str]:
    """By a manifest. With EDMM a size is only address space, which suits no other platform."""
    names = [name for name, value in decided.values.items() if value != settings.values[name]]
    return [name for name in names if not (name == "enclave_bytes" and decided.values["edmm"])]


def _check_server_options(source: Profile | Job, load_threads: int, goal: Goal) -> None:
    most = int(specs()["cores"].max)
    if not 0 <= load_threads <= most:
        raise BadInput(f"--load-threads cannot be {load_threads}.", f"Give from 0 to {most}.")
    if source.load if isinstance(source, Job) else source.window:
        return
    if goal.asked:
        raise BadInput(
            "--rate and --p99 are for a server, and this job has no load.",
            "Leave them out, or record with --load and --port.",
        )
    if load_threads:
        raise BadInput(
            "--load-threads counts a server's clients, and this job has no load.",
            "Leave it out, or record with --load and --port.",
        )


def _advice(
    search: Search,
    prediction: Prediction,
    parameter: str | None,
    porting: PortOrShim | None,
    elsewhere: Iterable[Settings],
) -> Advice:
    # These need nothing from the search, and fill the cores that it leaves idle.
    platforms = search.workers.start(lambda: sweeps.platforms(search, elsewhere))
    epc = search.workers.start(lambda: sweeps.epc_sizes(search.base, search.settings))
    sides = search.edmm_sides()
    edmm = search.wants_edmm(sides)
    curves = search.curves(edmm)
    bests = [best for curve in curves for best in search.best_of(curve, edmm)]
    ranked = choices.rank(search, [*bests, search.candidate("exit", search.threads, edmm)])
    risky = [each for each in bests if each.calling in CAN_HANG][:1]
    fewer = search.map("Trying responders", partial(explaining.fewer_responders, search), risky)
    kind, share = explaining.bound(prediction)
    settings, progress = search.settings, search.progress
    secure = next(choice for choice in ranked if choice.secure)
    return Advice(
        machine=prediction.machine,
        settings=settings,
        image=prediction.image,
        verdict=prediction.verdict,
        verdict_for=prediction.verdict_for,
        check_command=prediction.check_command,
        prediction=prediction,
        findings=_findings(search, prediction, ranked[0], secure),
        bound=kind,
        bound_share=share,
        load_threads=search.load_threads,
        recorded_threads=search.threads,
        scaling=search.scaling,
        threads_parameter=parameter,
        workers="process" if search.base.in_processes else "thread",
        best=ranked[0],
        best_secure=secure,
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
        warnings=list(explaining.warnings(search, ranked[0])),
        notes=[*explaining.notes(search, [each.threads for each in ranked]), *filter(None, fewer)],
    )
