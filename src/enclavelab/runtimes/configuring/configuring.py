"""From profiles, or a job, to a runtime's files on disk."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import scratch_path
from enclavelab.core.locales import LOCALE_VARIABLES
from enclavelab.core.secrets import marked, redact_command, secrets_among, secrets_in
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.fields import as_text
from enclavelab.jobs.launch import Output, Progress, no_progress
from enclavelab.jobs.settings import default_settings, job_keys
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile, open_profile
from enclavelab.results.configuration import Configuration
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.configuring.writing import check_directory, check_free, write_files
from enclavelab.runtimes.registry import runtime_named

Source = Profile | Path | str | Job


def configure(
    runtime: str,
    profiles: Source | Sequence[Source],
    settings: Settings | None = None,
    directory: Path | str = ".",
    *,
    name: str = "app",
    force: bool = False,
    pass_env: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    insecure: Iterable[str] = (),
    secrets: Iterable[Path | str] = (),
    on: str | None = None,
    output: Output = "inherit",
    progress: Progress = no_progress,
) -> Configuration:
    """Write the files that `runtime` needs into `directory`, sized for the machine of `settings`.

    A job is recorded first, on a throw-away copy of its files, and its parameters give the settings
    and variables that they stand for. Nothing is overwritten without `force`.
    `Request` describes the other arguments.
    """
    writer = runtime_named(runtime)
    sources = [profiles] if isinstance(profiles, Source) else list(profiles)
    first = sources[0] if sources else None
    settings, directory = settings or default_settings(first), Path(directory)
    variables, keys, private = dict(env or {}), {}, {}
    if isinstance(first, Job):
        ours = {n: text for n, text in first.parameter_variables().items() if n not in pass_env}
        variables, keys = ours | variables, job_keys(first)
        # A configuration gets its library path and locale from the recording.
        given = {*variables, *pass_env, "LD_LIBRARY_PATH", *LOCALE_VARIABLES}
        private = {n: first.expand(text) for n, text in first.target.env.items() if n not in given}
    check_directory(directory)
    paths = [os.path.abspath(os.path.expanduser(path)) for path in secrets]
    if paths and not writer.takes_secrets:
        raise BadInput(f"configure {runtime} does not take --secret.", "Leave it out.")
    if writer.main_file:
        check_free(directory / writer.main_file.format(name=name), force)
    with profiles_of(sources, output=output, progress=progress) as opened:
        unsafe = frozenset(insecure)
        request = Request(
            opened, settings, name, pass_env, unsafe, variables, on, keys, paths, directory, private
        )
        draft = writer.draft(request)
    write_files(draft.files, draft.private_files, directory, force)
    gaps = (f"The profile has a gap: {note}" for each in opened for note in each.gap_notes())
    unset = (
        f"The job's {key} = {as_text(value)} is not applied. Set that key by hand."
        for key, value in keys.items()
        if not draft.has_keys
    )
    command = opened[0].run.command
    return Configuration(
        machine=opened[0].run.machine,
        settings=settings,
        runtime=runtime,
        name=name,
        command=redact_command(marked(command, secrets_in(command) | secrets_among(variables))),
        profiles=len(opened),
        directory=str(directory),
        files=list(draft.files),
        values=list(draft.values),
        notes=list(dict.fromkeys([*unset, *draft.notes, *gaps])),
        next_commands=[list(command) for command in draft.next_commands],
        other_steps=list(draft.other_steps),
        encrypted=list(draft.encrypted),
        host_readable=list(draft.host_readable),
    )


@contextmanager
def profiles_of(
    sources: Source | Sequence[Source],
    *,
    output: Output = "inherit",
    progress: Progress = no_progress,
) -> Iterator[list[Profile]]:
    """Each profile opened, and each job recorded into a file that lasts as long as the block."""
    with ExitStack() as stack:
        profiles = []
        for source in [sources] if isinstance(sources, Source) else sources:
            if isinstance(source, Job):
                from enclavelab.profiles.recording import record

                scratch = stack.enter_context(scratch_path())
                launch = Launch(output=output, on_copy=True)
                source = record(source, scratch, launch=launch, progress=progress)
            profiles.append(source if isinstance(source, Profile) else open_profile(source))
        yield profiles
