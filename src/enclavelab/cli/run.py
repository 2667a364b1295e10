"""`enclavelab run`."""

import sys
from typing import Annotated

from typer import Option

from enclavelab.cli import options
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.stopping import interrupt_on_sigterm
from enclavelab.core.errors import BadInput


def run(
    job: options.JobArguments = None,
    on: options.OnOption = None,
    runs: options.RunsOption = None,
    warmup: options.WarmupOption = None,
    sweep: options.SweepOption = None,
    pin: options.PinOption = None,
    seed: options.SeedOption = 0,
    serve: Annotated[
        bool, Option("--serve", help="Keep the target up for your own client, until Ctrl-C.")
    ] = False,
    load: options.LoadOption = None,
    port: options.PortOption = None,
    prepare: options.PrepareOption = None,
    timeout: options.TimeoutOption = None,
    metric: options.MetricOption = None,
    platform: options.OptionalPlatformOption = None,
    runtime: options.RuntimeOption = None,
    calling: options.OptionalCallingOption = None,
    cores: options.CoresOption = None,
    epc: options.EpcOption = None,
    mount: options.MountOption = None,
    set_: options.SetOption = None,
    cpu_speed: Annotated[float, Option("--cpu-speed", hidden=True)] = 1.0,
    ssbd: options.EmulatedSsbdOption = False,
    wait_startup: Annotated[
        bool, Option("--wait-startup", help="Wait out the emulated start-up, not just report it.")
    ] = False,
    manifest: Annotated[
        str | None,
        Option("--manifest", metavar="FILE", help="Your own configuration for a real runtime."),
    ] = None,
    define: options.DefineOption = None,
    key: options.KeyOption = None,
    show_output: Annotated[
        bool, Option("--show-output", help="Pass a batch target's output to standard error.")
    ] = False,
    json: options.JsonOption = None,
    html: options.HtmlOption = None,
) -> None:
    """Run a program natively and in an emulated or a real enclave, and compare."""
    from enclavelab import measure as measuring
    from enclavelab.cli.progress import progress_display
    from enclavelab.jobs import Launch
    from enclavelab.jobs.settings import job_keys, job_settings
    from enclavelab.measure.backends.registry import open_backend
    from enclavelab.measure.repeats import DEFAULT_BACKENDS, DEFAULT_RUNS, DEFAULT_WARMUP
    from enclavelab.measure.variants import check_configurable
    from enclavelab.platforms import SettingOptions
    from enclavelab.report.terminal import measurement_screen, show

    overrides = [*(set_ or ()), *([] if cpu_speed == 1 else [f"cpu_speed={cpu_speed}"])]
    settings = SettingOptions(platform, runtime, calling, cores, epc, mount or (), overrides)
    target_cpus, load_cpus = options.pinned(pin)
    launch = Launch(
        target_cpus=target_cpus, load_cpus=load_cpus, output="stderr" if show_output else "capture"
    )
    if serve and (len(on or ()) > 1 or sweep or runs or warmup):
        raise BadInput(
            "--serve starts one target, once.",
            "Leave out --runs, --warmup, --sweep and extra --on.",
        )
    target = options.job_from_arguments(job, load, port, prepare, timeout, metric)
    configuration, defines = options.assignments("--key", key), options.assignments("-D", define)
    if defines and not manifest:
        raise BadInput("-D sets a variable of a template, and there is none.", "Add --manifest.")
    outputs = Outputs(json, html)
    outputs.check_words(platform, manifest, *job or ())

    interrupt_on_sigterm()
    with progress_display() as progress:
        if serve:
            name = on[0] if on else "emulator"
            if manifest or configuration:
                check_configurable([name])
            backend = open_backend(
                name,
                job_settings(target, settings),
                launch=launch,
                ssbd=ssbd,
                wait_startup=wait_startup,
                manifest=manifest,
                configuration=job_keys(target, configuration),
                defines=defines,
            )
            result = measuring.keep_serving(target, backend, ready=_announce, progress=progress)
        else:
            result = measuring.measure(
                target,
                settings,
                on=on or DEFAULT_BACKENDS,
                runs=DEFAULT_RUNS if runs is None else runs,
                warmup=DEFAULT_WARMUP if warmup is None else warmup,
                sweep=options.swept(sweep),
                seed=seed,
                launch=launch,
                ssbd=ssbd,
                wait_startup=wait_startup,
                manifest=manifest,
                configuration=configuration,
                defines=defines,
                progress=progress,
            )
    outputs.write(result)
    if not outputs.takes_stdout:
        show(measurement_screen(result))
    if result.interrupted:
        raise KeyboardInterrupt
    result.raise_if_failed()


def _announce(address: str) -> None:
    print(f"Serving on {address}. Press Ctrl-C to stop.", file=sys.stderr, flush=True)
