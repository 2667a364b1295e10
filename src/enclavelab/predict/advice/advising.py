"""From a profile, or a job, to advice."""

from collections.abc import Callable, Sequence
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
from enclavelab.predict import caveats, predict
from enclavelab.predict.advice import choices, modes, remarks, sweeps
from enclavelab.predict.advice.bound import bound
from enclavelab.predict.advice.porting import (
    Sensitive,
    port_or_shim,
    refuse_if_never_called,
    refuse_if_unportable,
    uncalled,
)
from enclavelab.predict.advice.refuted import reconciled
from enclavelab.predict.advice.replayer import replayer_for
from enclavelab.predict.advice.search import Search
from enclavelab.predict.advice.threads_parameter import threads_parameter
from enclavelab.profiles import Profile, ecall_problems, open_profile
from enclavelab.profiles.workers import Workers, finish, working
from enclavelab.results import Prediction
from enclavelab.results.advice import Advice
from enclavelab.runtimes.gramine.manifest.reading import Manifest, read_manifest
from enclavelab.runtimes.gramine.manifest.settings import with_manifest


def advise(
    source: Profile | Path | str | Job,
    settings: Settings | None = None,
    *,
    load_threads: int = 0,
    sensitive: Sensitive | None = None,
    ecalls: Sequence[str] = (),
    ssbd: bool = False,
    keep_profile: Path | str | None = None,
    output: Output = "inherit",
    progress: Progress = no_progress,
    manifest: Manifest | Path | str | None = None,
    calling_given: bool = False,
) -> Advice:
    """Choose the calling mode, threads, responders and EDMM for the machine of `settings`.

    `load_threads` puts that many client threads on the same cores. A job with a threads parameter
    is recorded at each of its values, and `keep_profile` keeps the default's, the only one that
    works on the real files. `sensitive`, or the `ecalls` of a job, asks "port or shim?".
    The other arguments are those of `predict`.
    What a `manifest` changes from the default stays as it is, as what the user set does.
    """
    settings, sensitive = settings or default_settings(source), sensitive or Sensitive()
    decided = settings
    if manifest is not None:
        manifest = manifest if isinstance(manifest, Manifest) else read_manifest(manifest)
        manifest.require_valid()
        decided, _ = with_manifest(settings, manifest, calling_given=calling_given)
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
            from enclavelab.profiles.recording import record

            parameter, counts = threads_parameter(source) or (None, [0])
            repeated = with_repeatable_input(source) if len(counts) > 1 else source
            # The run on the real files comes last, so that all start from the same data.
            for count in reversed(counts):
                scratch = stack.enter_context(scratch_path())
                first = count == counts[0]
                profiles[count] = record(
                    repeated.with_parameters({parameter: count}) if parameter else source,
                    (first and keep_profile) or scratch,
                    ssbd=ssbd and first,
                    ecalls=ecalls if first else (),
                    launch=Launch(output=output if first else "capture", on_copy=not first),
                    progress=progress,
                )
                refuse_if_never_called(profiles[count])
                if problems := ecall_problems(profiles[count]):
                    raise problems[0]
            profiles = {count: profiles[count] for count in counts}
        workers = stack.enter_context(working())
        prediction = predict(
            next(iter(profiles.values())),
            settings,
            ssbd=ssbd,
            progress=progress,
            manifest=manifest,
            calling_given=calling_given,
        )
        if isinstance(source, Job):
            warnings = [*caveats.of_job(source), *prediction.warnings]
            prediction = prediction.model_copy(update={"warnings": warnings})
        fixed = {"overridden": (*settings.overridden, *_changed(settings, decided))}
        settings = prediction.settings.model_copy(update=fixed)
        return _advise(
            profiles, parameter, prediction, settings, load_threads, sensitive, workers, progress
        )


def _changed(settings: Settings, decided: Settings) -> list[str]:
    """By a manifest. With EDMM a size is only address space, which suits no other platform."""
    names = [name for name, value in decided.values.items() if value != settings.values[name]]
    return [name for name in names if not (name == "enclave_bytes" and decided.values["edmm"])]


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
    prediction: Prediction,
    settings: Settings,
    load_threads: int,
    sensitive: Sensitive,
    workers: Workers,
    progress: Callable[..., None],
) -> Advice:
    """`profiles` are by the value of `parameter`, the default first. That one is predicted."""
    profile = next(iter(profiles.values()))
    porting = port_or_shim(profile, settings, prediction, sensitive)
    if porting is None:
        warnings = [*prediction.warnings, *uncalled(profile)]
        prediction = prediction.model_copy(update={"warnings": warnings})
    made = workers.map(
        lambda each: replayer_for(each, settings, workers, load_threads),
        profiles.values(),
        lambda share: progress("Pricing", share),
    )
    # These need nothing from the search, and fill the cores that it leaves idle.
    platforms = workers.start(lambda: sweeps.platforms(made[0], settings))
    epc = workers.start(lambda: sweeps.epc_sizes(made[0], settings))
    replayers = dict(zip(profiles, made, strict=True)) if parameter else {made[0].threads: made[0]}
    search = Search(replayers, next(iter(replayers)), settings, workers, progress)

    sides = search.edmm_sides()
    edmm = search.wants_edmm(sides)
    curves = search.curves(edmm)
    bests = [best for curve in curves for best in search.best_of(curve, edmm)]
    ranked = choices.rank(search, [*bests, search.candidate("exit", search.threads, edmm)])
    risky = [each for each in bests if each.calling in modes.CAN_HANG][:1]
    fewer = search.map("Trying responders", partial(remarks.fewer_responders, search), risky)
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
        warnings=list(remarks.warnings(search, ranked[0])),
        notes=[*remarks.notes(search, [each.threads for each in ranked]), *filter(None, fewer)],
    )
