"""`enclavelab advise`."""

from typing import Annotated

from typer import Option

from enclavelab.cli import options, porting_options, sources
from enclavelab.cli.outputs import Outputs


def advise(
    job: options.JobArguments = None,
    profile: options.ProfileOption = None,
    output: options.KeepProfileOption = None,
    load: options.LoadOption = None,
    port: options.PortOption = None,
    prepare: options.PrepareOption = None,
    timeout: options.TimeoutOption = None,
    metric: options.MetricOption = None,
    load_threads: Annotated[
        int,
        Option("--load-threads", metavar="N", help="Client threads that share the target's cores."),
    ] = 0,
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
    sensitive_bytes: porting_options.SensitiveBytesOption = None,
    sensitive_share: porting_options.SensitiveShareOption = None,
    ecall_rate: porting_options.EcallRateOption = None,
    ecall: options.EcallOption = None,
    json: options.JsonOption = None,
    html: options.HtmlOption = None,
    manifest: options.ManifestOption = None,
    define: options.DefineOption = None,
) -> None:
    """Choose the calling mode and threads for an enclave, and whether to port or shim."""
    from enclavelab.cli.progress import progress_display
    from enclavelab.platforms import SettingOptions
    from enclavelab.predict import advice as feature
    from enclavelab.report.terminal import advice_screen, show

    chosen = SettingOptions(
        platform=platform,
        runtime=runtime,
        calling=calling,
        cores=cores,
        smt=smt,
        epc=epc,
        mounts=mount or (),
        overrides=set_ or (),
        cpu_speed=None if cpu_speed == 1 else cpu_speed,
    )
    sensitive = porting_options.sensitive_from(sensitive_bytes, sensitive_share, ecall_rate)
    source = sources.job_or_profile(job, profile, output, load, port, prepare, timeout, metric)
    settings = sources.settings_for(source, chosen)
    outputs = Outputs(json, html)
    outputs.check(profile, output, what="profile")
    outputs.check(manifest, what="manifest")
    outputs.check_words(platform, *job or ())
    given = sources.manifest_from(manifest, define)

    with progress_display() as progress:
        advice = feature.advise(
            source,
            settings,
            load_threads=load_threads,
            sensitive=sensitive,
            ecalls=ecall or (),
            ssbd=ssbd,
            keep_profile=output,
            output="stderr" if outputs.takes_stdout else "inherit",
            progress=progress,
            manifest=given,
            calling_given=sources.calling_given(source, chosen),
        )
    outputs.write(advice)
    if not outputs.takes_stdout:
        show(advice_screen(advice))
