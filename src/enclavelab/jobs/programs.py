"""The programs of a job: its target, its load and its build."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from enclavelab.jobs import contained
from enclavelab.jobs.fields import Command, JobTable, Seconds, Text, variable_name
from enclavelab.jobs.loads.custom import Metric


def _check_names(env: dict[str, str]) -> dict[str, str]:
    return {variable_name(name): text for name, text in env.items()}


class _Program(JobTable):
    command: Command
    """The program and its arguments, as a list or as one string that is split as a shell splits
    words. No shell runs it, so write `sh -c '...'` for pipes and redirection.
    """
    cwd: Text = "."
    """The folder to run in, starting from the job file's. For a target in an image it is a folder
    of the image, and starts from the image's working directory.
    """
    env: Annotated[dict[str, Text], AfterValidator(_check_names)] = Field(default_factory=dict)
    """Variables to add to the environment. A target in an image starts from the image's variables,
    and every other program from yours.
    """

    def texts(self) -> list[str]:
        """Where names in braces may stand."""
        return [*self.command, self.cwd, *self.env.values()]


class Target(_Program):
    """The program to study. It is a server if it has a port, and otherwise a batch job.

    A batch job has your standard input and output, and fails unless it exits with 0. A server reads
    /dev/null, and its last output is shown only if it fails. Whatever a batch job leaves running is
    stopped half a second after it exits, with a warning.
    """

    command: Command = ()
    """The program and its arguments, as a list or as one string that is split as a shell splits
    words. With an image it replaces the image's command and follows its entry point, and may be
    left out.
    """
    image: Annotated[Text, Field(min_length=1)] | None = None
    """The container image to run in: the path of an archive or folder, or a name with
    `docker-archive:`, `oci-archive:`, `oci:`, `dir:`, `docker://`, `containers-storage:` or
    `docker-daemon:` before it, as skopeo spells them. Add `:TAG` to choose among the images in an
    OCI archive or folder, or `:NAME:TAG` in a Docker archive.
    """
    entrypoint: Text | None = None
    """A program to start in place of the image's entry point and command. An empty string leaves no
    entry point.
    """
    volumes: tuple[Annotated[Text, AfterValidator(contained.checked_volume)], ...] = ()
    """Files and folders to bring into the image, each as `SOURCE:TARGET`, or `SOURCE:TARGET:ro` to
    keep it read-only. The source is a path that exists, and never a named volume. Docker's options
    `z`, `Z`, `cached` and the like are accepted and change nothing.
    """
    stdin: Text | None = None
    """A file for the target to read as standard input."""
    host: Annotated[Text, Field(min_length=1)] = "127.0.0.1"
    """The address of this machine that the server listens on."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The TCP port that the server listens on. A job with a load and an image may leave it out if
    the image exposes exactly one.
    """
    timeout: Seconds | None = None
    """The time that a batch job may take. Without it there is no limit."""
    ready_timeout: Seconds = 30
    """The time that a server may take to open its port. It then has as long again to take its first
    connection.
    """
    stop_timeout: Seconds = 5
    """The time between SIGTERM and SIGKILL when the target is stopped. It is at most 1 s after an
    error, Ctrl-C or the death of enclavelab.
    """

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.command or self.image):
            raise ValueError("'command' is missing.\nAdd it, or name an 'image'.")
        if (self.volumes or self.entrypoint is not None) and not self.image:
            what = "a volume" if self.volumes else "an entry point"
            raise ValueError(
                f"{what} belongs to an image.\nAdd --image, or 'image' under [target]."
            )
        return self

    def texts(self) -> list[str]:
        return [*super().texts(), *self.volumes]


class Load(_Program):
    """The client that sends requests to a server. Only the time that it runs for is measured. It
    runs on this machine, even if the target is in an image.

    A load fails if it exits with an error, reports errors, completes no operations, or never
    reaches the server. A known generator is also read behind `taskset`, `env` and the like. Inside
    a script it is recognised by its report, but its options are then unknown. If it reports several
    kinds of operation, each percentile is that of the slowest kind.
    """

    prepare: Command | None = None
    """A command that runs once before the load and is not measured, such as a warm-up or `pgbench
    -i`.
    """
    timeout: Seconds = 600
    """The time that the load may take. The preparing step has as long."""
    metrics: dict[str, Metric] = Field(default_factory=dict)
    """Figures to read from the load's output, by name."""
    connections: Annotated[int, Field(ge=1, lt=1 << 32)] | None = None
    """The number of clients, if it cannot be read from the generator's options or report."""
    pipeline: Annotated[int, Field(ge=1, lt=1 << 32)] | None = None
    """The requests that each client keeps in flight, if that cannot be read either."""
    redirects: Annotated[bool, Field(strict=True)] = False
    """Whether a redirect, which is any HTTP status from 300 to 399, is a right answer for ab, wrk,
    hey and oha. Errors still fail the load. ab also needs `-v 2`, without which it counts redirects
    and errors together. hey follows a redirect unless it has `-disable-redirects`.
    """


class Build(_Program):
    """A command that builds the program, so that a parameter can be a compile-time option.

    It writes into `{build}`, a cached folder for each distinct command, and should write nowhere
    else. It runs on the machine that runs the job, and runs again only when its inputs change.
    While tuning, a failed build is a failed trial.
    """

    inputs: tuple[Text, ...] | None = None
    """The files and folders that it reads, such as headers, besides those that its command names.
    It is needed if the command names none.
    """
    timeout: Seconds = 3600
    """The time that the build may take."""
