"""`enclavelab predict`."""

import os
from typing import Annotated

from typer import Option

from enclavelab.cli import options
from enclavelab.core.errors import BadInput


def predict(
    job: options.JobArguments = None,
    profile: Annotated[
        str | None,
        Option("--profile", metavar="FILE", help="Use this profile instead of running a job."),
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Keep the job's profile, to use again."),
    ] = None,
    load: options.LoadOption = None,
    port: options.PortOption = None,
    prepare: options.PrepareOption = None,
    timeout: options.TimeoutOption = None,
    metric: options.MetricOption = None,
    platform: options.PlatformOption = "sapphire-rapids",
    runtime: options.RuntimeOption = None,
    calling: options.CallingOption = "exit",
    cores: options.CoresOption = None,
    smt: options.SmtOption = None,
    epc: options.EpcOption = None,
    mount: options.MountOption = None,
    set_: options.SetOption = None,
    cpu_speed: options.CpuSpeedOption = 1.0,
    ssbd: options.SsbdOption = False,
    json: options.JsonOption = None,
) -> None:
    """Predict how much slower a program will be in an enclave, and why."""
    from enclavelab import predict as feature
    from enclavelab.cli.progress import progress_display
    from enclavelab.core.files import check_writable
    from enclavelab.platforms import DEFAULT_PLATFORM, resolve_settings
    from enclavelab.profiles import is_profile
    from enclavelab.report.terminal import Invocation, prediction_screen, show
    from enclavelab.results import write_result

    speed = None if cpu_speed == 1 else cpu_speed
    job_flags = _flags(load=load, port=port, prepare=prepare, timeout=timeout, metric=metric)
    setting_flags = _flags(
        platform=None if platform == DEFAULT_PLATFORM else platform,
        runtime=runtime,
        calling=None if calling == "exit" else calling,
        cores=cores,
        smt=smt,
        epc=epc,
        mount=mount,
        set=set_,
        cpu_speed=speed,
    )
    settings = resolve_settings(
        platform=platform,
        runtime=runtime,
        calling=calling,
        cores=cores,
        smt=smt,
        epc=epc,
        mounts=mount or (),
        overrides=set_ or (),
        cpu_speed=speed,
    )
    if profile is not None and (job or job_flags or output):
        extra = "a job" if job else job_flags[0][0] if job_flags else "-o"
        raise BadInput(
            f"--profile replays a finished recording, so it cannot go with {extra}.",
            "Leave out one of the two.",
        )
    if job and is_profile(job[0]):
        raise BadInput(f"{job[0]} is a profile, not a job.", f"Write --profile {job[0]}.")
    source = profile or options.job_from_arguments(job, load, port, prepare, timeout, metric)
    if json is not None and json != "-":
        if (kept := profile or output) and os.path.realpath(json) == os.path.realpath(kept):
            raise BadInput(f"--json would overwrite the profile {json}.", "Name another file.")
        check_writable(json)

    with progress_display() as progress:
        prediction = feature.predict(
            source,
            settings,
            ssbd=ssbd,
            keep_profile=output,
            output="stderr" if json == "-" else "inherit",
            progress=progress,
        )
    if json is not None:
        write_result(prediction, json)
    if json != "-":
        again = [word for flag in job_flags for word in flag] + ["--", *job] if job else []
        show(prediction_screen(prediction, Invocation(again, profile or output, setting_flags)))


def _flags(**values: object) -> list[tuple[str, str]]:
    """The options that were given, as they would be typed again."""
    return [
        (f"--{name.replace('_', '-')}", str(value))
        for name, given in values.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None
    ]
