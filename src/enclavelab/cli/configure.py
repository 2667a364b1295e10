"""`enclavelab configure`."""

import os
from typing import Annotated

from typer import Argument, Option

from enclavelab.cli import options, sources
from enclavelab.cli.outputs import Outputs
from enclavelab.core.errors import BadInput, LimitExceeded


def configure(
    runtime: Annotated[
        str | None,
        Argument(metavar="RUNTIME", help="gramine, occlum, scone, sgx-lkl or sgx-sdk."),
    ] = None,
    job: options.JobArguments = None,
    profile: Annotated[
        list[str] | None,
        Option("--profile", metavar="FILE", help="Use this profile; repeat it to merge several."),
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="DIR", help="Where to write (default: here)."),
    ] = None,
    name: Annotated[
        str, Option("--name", metavar="NAME", help="The application's name, in file names.")
    ] = "app",
    force: Annotated[bool, Option("--force", help="Overwrite existing files.")] = False,
    check: Annotated[
        str | None,
        Option("--check", metavar="FILE", help="Review this manifest or Occlum.json instead."),
    ] = None,
    define: options.DefineOption = None,
    memory: Annotated[
        str | None,
        Option("--memory", metavar="SIZE", help="With --check: the target's RAM plus swap."),
    ] = None,
    env: Annotated[
        list[str] | None,
        Option("--env", metavar="NAME=VALUE", help="Give a variable a fixed value."),
    ] = None,
    pass_env: Annotated[
        list[str] | None,
        Option("--pass-env", metavar="NAME", help="Let the host set this variable at run time."),
    ] = None,
    secret: Annotated[
        list[str] | None,
        Option("--secret", metavar="PATH", help="Encrypt this file or folder, with your own key."),
    ] = None,
    insecure: Annotated[
        list[str] | None,
        Option(
            "--insecure",
            metavar="WHAT",
            help="Give up one protection: argv, env, files, eventfd or debug.",
        ),
    ] = None,
    on: Annotated[
        str | None,
        Option("--on", metavar="BACKEND", help="Write for gramine-sgx or gramine-direct only."),
    ] = None,
    load: options.LoadOption = None,
    port: options.PortOption = None,
    prepare: options.PrepareOption = None,
    timeout: options.TimeoutOption = None,
    metric: options.MetricOption = None,
    platform: options.OptionalPlatformOption = None,
    calling: options.OptionalCallingOption = None,
    cores: options.CoresOption = None,
    smt: options.SmtOption = None,
    epc: options.EpcOption = None,
    mount: options.MountOption = None,
    set_: options.SetOption = None,
    json: options.JsonOption = None,
    html: options.HtmlOption = None,
) -> None:
    """Write a runtime's configuration for a program, or review one."""
    from enclavelab.cli.progress import progress_display
    from enclavelab.jobs.launch import Output
    from enclavelab.platforms import SettingOptions
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.configuration import configuration_screen
    from enclavelab.runtimes.configuring import configuring as feature
    from enclavelab.runtimes.registry import runtime_named, runtime_names

    if check is not None:
        from enclavelab.predict import reviewing as checking

        if runtime and not profile and runtime not in runtime_names():
            job = [runtime, *(job or ())]  # it was left out, and this is the job
            runtime = None
        runtime = checking.runtime_of(check, runtime)
    elif runtime is None:
        raise BadInput("No runtime was named.", f"Choose from {', '.join(runtime_names())}.")
    elif define or memory:
        raise BadInput("-D and --memory are for reviewing a file.", "Add --check FILE.")
    chosen = SettingOptions(
        platform=platform,
        runtime=runtime_named(runtime).priced_as(calling or "exit"),
        calling=calling,
        cores=cores,
        smt=smt,
        epc=epc,
        mounts=mount or (),
        overrides=set_ or (),
    )
    given = [
        sources.job_or_profile(job, each, None, load, port, prepare, timeout, metric)
        for each in [*(profile or ())] or [None]
        if each or job or load or check is None
    ]
    settings = sources.settings_for(given[0] if given else None, chosen)
    outputs = Outputs(json, html)
    outputs.check(*profile or (), what="profile")
    outputs.check(check)
    outputs.check_words(platform, *job or ())
    stream: Output = "stderr" if outputs.takes_stdout else "inherit"

    if check is not None:
        writing = sources.given_flags(
            output=output,
            force=force or None,
            env=env,
            pass_env=pass_env,
            secret=secret,
            insecure=insecure,
        )
        if writing:
            raise BadInput(
                f"--check writes nothing, so it cannot go with {writing[0][0]}.",
                "Leave out one of the two.",
            )
        from enclavelab.core.units import parse_size
        from enclavelab.report.terminal.review import review_screen

        variables = options.assignments("-D", define)
        host_bytes = None if memory is None else parse_size(memory)
        checking.check(check, (), settings, runtime, variables=variables)  # before any recording
        with (
            progress_display() as progress,
            feature.profiles_of(given, output=stream, progress=progress) as profiles,
        ):
            review = checking.check(
                check, profiles, settings, runtime, variables=variables, host_bytes=host_bytes
            )
        outputs.write(review)
        if not outputs.takes_stdout:
            show(review_screen(review))
        if review.fails:
            raise LimitExceeded(f"{check} would fail.", "Correct the errors in the review.")
        return

    with progress_display() as progress:
        configuration = feature.configure(
            runtime,
            given,
            settings,
            output or ".",
            name=name,
            force=force,
            pass_env=pass_env or (),
            env=options.assignments("--env", env),
            insecure=insecure or (),
            secrets=secret or (),
            on=on,
            output=stream,
            progress=progress,
        )
    written = (os.path.join(configuration.directory, file.name) for file in configuration.files)
    outputs.check(*written, what="configuration")
    outputs.write(configuration)
    if not outputs.takes_stdout:
        show(configuration_screen(configuration))
