"""`enclavelab run`."""

import sys
from dataclasses import replace

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.cli.stopping import interrupt_on_sigterm
from enclavelab.core.errors import BadInput


@answers(Question.LOAD)
def run(
    *,
    given: options.JobFlags,
    on: list[str] | None = options.ON,
    runs: int | None = options.RUNS,
    warmup: int | None = options.WARMUP,
    sweep: list[str] | None = option(
        "--sweep NAME=1,2,4",
        "Run at each of these values of a job's parameter, a setting, or platform, runtime, "
        "calling, cores or epc. Repeat it for every combination. A parameter hides a setting of "
        "the same name.",
    ),
    seed: int = options.SEED,
    serve: bool = option(
        "--serve",
        "Keep the server up for your own client until Ctrl-C, and then show its counts. It takes "
        "one backend, by default the emulator. The job's prepare step runs, but not its load.",
    ),
    flags: options.RunSettingFlags,
    cpu_speed: float = option("--cpu-speed", default=1.0, hidden=True),
    backend_flags: options.BackendFlags,
    wait_startup: bool = option(
        "--wait-startup",
        "Make the emulator wait for the enclave's start-up, and not only report it. It is never "
        "part of the run time.",
    ),
    manifest: str | None = option(
        "--manifest FILE",
        "Your own configuration for a real runtime, which is only read. Its encrypted mounts are "
        "used in place, with your keys.",
    ),
    show_output: bool = option("--show-output", "Pass a batch job's output to standard error."),
    outputs: Outputs,
    verbose: bool = options.VERBOSE,
) -> None:
    """Time a job natively and in an emulated or a real enclave.

    The runs, the warm-up included, work on your real files. Every run of a batch job gets all of
    its input, so a pipe is first saved to a temporary file of up to 8 GiB. A terminal counts as no
    input. With a load, times and counts cover only the time of the load.

    A run that fails is kept with its last output, the others go on, and the exit status is 1.
    Nothing is started if a setting is impossible, or if a sweep would change nothing. After Ctrl-C
    or SIGTERM, the finished runs are still shown and written.

    Here `--cores` confines the program to that many of this machine's processors. `--platform` and
    `--epc` do not change the machine that a real runtime runs on.
    """
    from enclavelab import measure as measuring
    from enclavelab.jobs.settings import job_keys, job_settings
    from enclavelab.measure.backends.registry import open_backend
    from enclavelab.measure.repeats import DEFAULT_BACKENDS, DEFAULT_RUNS, DEFAULT_WARMUP
    from enclavelab.measure.variants import check_configurable
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of

    speed = [] if cpu_speed == 1 else [f"cpu_speed={cpu_speed}"]
    settings = replace(flags, set_=[*(flags.set_ or ()), *speed]).chosen()
    keywords = backend_flags.keywords(show_output)
    keywords["wait_startup"] = wait_startup
    if serve and (len(on or ()) > 1 or sweep or runs or warmup):
        raise BadInput(
            "--serve starts one target, once.",
            "Leave out --runs, --warmup, --sweep and extra --on.",
        )
    target = given.read()
    if keywords["defines"] and not manifest:
        raise BadInput("-D sets a variable of a template, and there is none.", "Add --manifest.")
    outputs.check_words(flags.platform, manifest, *given.job or ())

    interrupt_on_sigterm()
    with progress_display() as progress:
        if serve:
            name = on[0] if on else "emulator"
            if manifest or backend_flags.key:
                check_configurable([name])
            keywords["configuration"] = job_keys(target, keywords["configuration"])
            backend = open_backend(name, job_settings(target, settings), **keywords)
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
                progress=progress,
                **keywords,
            )
    outputs.write(result)
    if not outputs.takes_stdout:
        show(view_of(result), verbose)
    if result.interrupted:
        raise KeyboardInterrupt
    result.raise_if_failed()


def _announce(address: str) -> None:
    print(f"Serving on {address}. Press Ctrl-C to stop.", file=sys.stderr, flush=True)
