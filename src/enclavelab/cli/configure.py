"""`enclavelab configure`."""

import os
from dataclasses import replace
from typing import Annotated

from enclavelab.cli import options, sources
from enclavelab.cli.declaring import Question, answers, argument, option, without
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.core.errors import BadInput, LimitExceeded


@answers(Question.DEPLOYMENT)
def configure(
    *,
    runtime: str | None = argument(
        "RUNTIME", "The runtime to write for: gramine, occlum, scone, sgx-lkl or sgx-sdk."
    ),
    job_flags: options.JobFlags,
    profile: list[str] | None = option(
        "--profile FILE",
        "Use this profile in place of a job. Repeat it to merge runs that took different paths. "
        "The first gives the command.",
    ),
    output: str | None = option("--output -o DIR", "The folder to write to (default: here)."),
    name: str = option(
        "--name NAME", "What the names of the written files begin with.", default="app"
    ),
    force: bool = option(
        "--force", "Overwrite the files of an earlier configure. Keys and encrypted data are kept."
    ),
    check: str | None = option(
        "--check FILE",
        "Review this file, and write nothing. A name that ends in .xml is taken for the SDK's, one "
        "in .json, .yaml or .yml for Occlum's, and any other for Gramine's. RUNTIME overrides it.",
    ),
    define: list[str] | None = options.DEFINE,
    memory: str | None = option(
        "--memory SIZE", "With --check: the RAM plus swap of the enclave's machine."
    ),
    env: list[str] | None = option(
        "--env NAME=VALUE",
        "Give a variable a fixed value. One that looks like a secret is kept out of the public "
        "files. Repeatable.",
    ),
    pass_env: list[str] | None = option(
        "--pass-env NAME", "Let the host set this variable at each start. Repeatable."
    ),
    secret: list[str] | None = option(
        "--secret PATH",
        "Encrypt this file or folder with your own key, for Gramine or Occlum. With an image, "
        "give its path in the image, or its path on this machine if it is in a volume. Repeatable.",
    ),
    insecure: list[str] | None = option(
        "--insecure WHAT",
        "Give up one protection. The host then chooses the arguments (argv) or the variables "
        "(env), can read and change written files (files), keeps eventfd counters (eventfd), or "
        "can read the enclave (debug). Repeatable.",
    ),
    on: str | None = option(
        "--on BACKEND",
        "Write only for gramine-sgx, or only for gramine-direct. Without it the template serves "
        "both, and you render it with -Ddirect=1 for gramine-direct.",
    ),
    flags: Annotated[options.SettingFlags, without("runtime", "cpu_speed")],
    outputs: Outputs,
    verbose: bool = options.VERBOSE,
) -> None:
    """Write a runtime's configuration for a program, or review one.

    A job is recorded once, on a throw-away copy of your files. The files are written, and the exit
    status is 0, whatever the verdict is. To stop a script for a program that would not run, use
    `check`. With `--check`, an error in the file gives exit status 3.

    The folder gets a `.gitignore` that keeps keys and data out of git. If it already has one, lines
    are added to its end.

    A job's parameters take their defaults, which in a tuned `best.toml` are the tuned values. An
    option overrides a parameter's `setting` or `env`, but a parameter's `key` overrides any option.
    `best.toml` holds no mounts, so repeat any `--mount` that you tuned with. A job's templates and
    builds are in enclavelab's cache, so point the job at lasting copies before you deploy it.

    For Gramine, `--set` takes `enclave_bytes`, `stack_bytes`, `edmm`, `preheat`, `responders`,
    `check_pointers`, `mock_yield` and `recovery`. The other runtimes take `enclave_bytes` and
    `stack_bytes`. Occlum and the SDK also take `edmm`, and SCONE and SGX-LKL the settings of `mn`
    calls.
    """
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of
    from enclavelab.runtimes.configuring import configuring as feature
    from enclavelab.runtimes.registry import runtime_named, runtime_names, runtime_of_file

    if check is not None:
        from enclavelab.predict import reviewing as checking

        if runtime and not profile and runtime not in runtime_names():
            # It was left out, and this is the job.
            job_flags = replace(job_flags, job=[runtime, *(job_flags.job or ())])
            runtime = None
        runtime = runtime_of_file(check, runtime).name
    elif runtime is None:
        raise BadInput("No runtime was named.", f"Choose from {', '.join(runtime_names())}.")
    elif define or memory:
        raise BadInput("-D and --memory are for reviewing a file.", "Add --check FILE.")
    priced_as = runtime_named(runtime).priced_as(flags.calling or "exit")
    chosen = replace(flags, runtime=priced_as).chosen()
    given = [
        sources.job_or_profile(job_flags, each, None)
        for each in [*(profile or ())] or [None]
        if each or job_flags.job or job_flags.image or job_flags.load or check is None
    ]
    settings = sources.settings_for(given[0] if given else None, chosen)
    outputs.check(*profile or (), what="profile")
    outputs.check(check)
    outputs.check_words(flags.platform, *job_flags.job or ())
    stream = outputs.target_output

    if check is not None:
        protecting = options.given_flags(
            env=env, pass_env=pass_env, secret=secret, insecure=insecure
        )
        if writing := options.given_flags(output=output, force=force or None) + protecting:
            raise BadInput(
                f"--check writes nothing, so it cannot go with {writing[0][0]}.",
                "Leave out one of the two.",
            )
        from enclavelab.core.units import parse_size
        from enclavelab.report.views import view_of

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
            show(view_of(review), verbose)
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
        show(view_of(configuration, here=True), verbose)
