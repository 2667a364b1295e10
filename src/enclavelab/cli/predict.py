"""`enclavelab predict`."""

from typing import Annotated

from typer import Option

from enclavelab.cli import options, sources
from enclavelab.cli.outputs import Outputs


def predict(
    job: options.JobArguments = None,
    profile: options.ProfileOption = None,
    output: options.KeepProfileOption = None,
    load: options.LoadOption = None,
    port: options.PortOption = None,
    prepare: options.PrepareOption = None,
    timeout: options.TimeoutOption = None,
    metric: options.MetricOption = None,
    platform: options.OptionalPlatformOption = None,
    runtime: options.RuntimeOption = None,
    calling: options.OptionalCallingOption = None,
    cores: options.CoresOption = None,
    smt: options.SmtOption = None,
    epc: options.EpcOption = None,
    mount: options.MountOption = None,
    set_: options.SetOption = None,
    cpu_speed: options.CpuSpeedOption = 1.0,
    ssbd: options.SsbdOption = False,
    max_slowdown: Annotated[
        str | None,
        Option(
            "--max-slowdown", metavar="X", help="Exit with status 3 if the estimate is above X."
        ),
    ] = None,
    json: options.JsonOption = None,
    manifest: options.ManifestOption = None,
    define: options.DefineOption = None,
    html: options.HtmlOption = None,
) -> None:
    """Predict how much slower a program will be in an enclave, and why."""
    from enclavelab import predict as feature
    from enclavelab.cli.progress import progress_display
    from enclavelab.jobs.settings import job_choices
    from enclavelab.platforms import DEFAULT_PLATFORM, SettingOptions
    from enclavelab.predict.limit import SlowdownLimit
    from enclavelab.report.terminal import Invocation, prediction_screen, show

    speed = None if cpu_speed == 1 else cpu_speed
    limit = None if max_slowdown is None else SlowdownLimit.parse(max_slowdown)
    job_flags = sources.given_flags(
        load=load, port=port, prepare=prepare, timeout=timeout, metric=metric
    )
    setting_flags = sources.given_flags(
        platform=None if platform == DEFAULT_PLATFORM else platform,
        runtime=runtime,
        calling=None if calling == "exit" and not manifest else calling,
        cores=cores,
        smt=smt,
        epc=epc,
        mount=mount,
        set=set_,
        cpu_speed=speed,
        manifest=manifest,
        define=define,
    )
    chosen = SettingOptions(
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
    source = sources.job_or_profile(job, profile, output, load, port, prepare, timeout, metric)
    settings = sources.settings_for(source, chosen)
    if output and not isinstance(source, str):  # a profile does not hold them
        setting_flags += sources.setting_flags(job_choices(source, chosen))
    outputs = Outputs(json, html)
    outputs.check(profile, output, what="profile")
    outputs.check(manifest, what="manifest")
    outputs.check_words(platform, *job or ())
    given = sources.manifest_from(manifest, define)

    with progress_display() as progress:
        prediction = feature.predict(
            source,
            settings,
            ssbd=ssbd,
            keep_profile=output,
            output="stderr" if outputs.takes_stdout else "inherit",
            progress=progress,
            manifest=given,
            calling_given=sources.calling_given(source, chosen),
        )
    outputs.write(prediction)
    if not outputs.takes_stdout:
        again = [word for flag in job_flags for word in flag] + ["--", *job] if job else []
        show(prediction_screen(prediction, Invocation(again, profile or output, setting_flags)))
    if limit:
        limit.check(prediction)
