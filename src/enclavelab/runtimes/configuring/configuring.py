"""From profiles, or a job, to a runtime's files on disk."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import atomic_write, blank, cannot_write, scratch_path, under
from enclavelab.core.locales import LOCALE_VARIABLES
from enclavelab.core.secrets import marked, redact_command, secrets_among, secrets_in
from enclavelab.core.units import first_few
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.contained import check_sources
from enclavelab.jobs.fields import as_text
from enclavelab.jobs.launch import Output, Progress, no_progress
from enclavelab.jobs.settings import default_settings, job_keys
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile, RecordedRun, open_profile
from enclavelab.profiles.summary import shared_root
from enclavelab.results.configuration import Configuration
from enclavelab.runtimes.configuring.ignoring import GITIGNORE, build_context_notes, gitignore
from enclavelab.runtimes.configuring.request import Draft, Request
from enclavelab.runtimes.judging import judge, verdict_fields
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
    The other arguments are as the options of `enclavelab configure`.
    """
    writer = runtime_named(runtime)
    sources = [profiles] if isinstance(profiles, Source) else list(profiles)
    first = sources[0] if sources else None
    settings, directory = settings or default_settings(first), Path(directory)
    variables, keys = dict(env or {}), job_keys(first) if isinstance(first, Job) else {}
    _check_directory(directory)
    secrets = list(secrets)
    writer.check_root(any(isinstance(each, Job) and each.target.image for each in sources))
    if secrets and not writer.takes_secrets:
        raise BadInput(f"configure {runtime} does not take --secret.", "Leave it out.")
    if writer.main_file:
        _check_free(directory / writer.main_file.format(name=name), force)
    with profiles_of(sources, output=output, progress=progress) as opened:
        unsafe = frozenset(insecure)
        writer.check_root(any(each.run.image for each in opened))
        check_sources(shared_root(opened).volumes)
        paths = [_secret_path(path, opened) for path in secrets]
        # A configuration gets its library path and locale from the recording.
        given = {*variables, *pass_env, "LD_LIBRARY_PATH", *LOCALE_VARIABLES}
        own, ours, taken = dict[str, str](), dict[str, str](), list[str]()
        if isinstance(first, Job):
            ours = first.parameter_variables()
            own = {n: first.expand(text) for n, text in first.target.env.items() if n not in given}
        elif opened:
            own, ours, taken = _recorded_variables(opened[0].run, given)
        variables = {n: text for n, text in ours.items() if n not in pass_env} | variables
        private = {n: text for n, text in own.items() if n not in given}
        request = Request(
            opened, settings, name, pass_env, unsafe, variables, on, keys, paths, directory, private
        )
        draft = writer.draft(request)
        verdict, findings = judge(opened, settings, writer)
    _check_directory(directory)
    ignored, ignoring = gitignore(draft, directory)
    _write_files(draft, directory, force, ignored)
    ignoring += build_context_notes(draft, directory)
    for path in draft.blanked:
        blank(path)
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
        **verdict_fields(verdict, writer, first if isinstance(first, Job) else opened[0]),
        findings=findings,
        runtime=runtime,
        name=name,
        command=redact_command(marked(command, secrets_in(command) | secrets_among(variables))),
        profiles=len(opened),
        directory=str(directory),
        files=list(draft.files),
        values=list(draft.values),
        enclave_bytes=draft.enclave_bytes,
        edmm=draft.edmm,
        notes=list(dict.fromkeys([*taken, *unset, *draft.notes, *ignoring, *gaps])),
        next_commands=[list(command) for command in draft.next_commands],
        starts_enclave=draft.starts_enclave,
        trial_command=list(draft.trial_command),
        key_steps=list(draft.key_steps),
        host_step=draft.host_step,
        container_steps=list(draft.container_steps),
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


def _recorded_variables(
    run: RecordedRun, given: Collection[str]
) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """Those of the job's `target.env` and parameters, and notes. A profile has only names."""
    if not (names := [name for name in run.job_variables if name not in given]):
        return {}, {}, []
    own, ours = run.job_file.variables(run.port) if run.job_file else ({}, {})
    notes = []
    if run.job_file and (found := [name for name in names if name in own | ours]):
        notes.append(f"It took {first_few(found)} from the job file {run.job_file.path}.")
    if lost := [name for name in names if name not in own | ours]:
        notes.append(
            f"The recorded job set {first_few(lost)}, and the program will not get that here. A "
            "profile keeps no values, so give the job in place of the profile, or use --env."
        )
    return own, ours, notes


def _secret_path(given: Path | str, profiles: Sequence[Profile]) -> str:
    """As the program names it. A file in a volume may be given as the host names it."""
    path = os.path.abspath(os.path.expanduser(given))
    if not (profiles and (run := profiles[0].run).image):
        return path
    inside = os.path.normpath(os.path.join(run.cwd, given))
    real = os.path.realpath(path)
    through = {
        os.path.normpath(os.path.join(each.target, os.path.relpath(name, top)))
        for each in run.root.volumes
        for name, top in ((path, each.source), (real, os.path.realpath(each.source)))
        if under(name, top)
    }
    found = sorted(filter(run.root.lexists, {inside, *through}))
    if len(found) > 1:
        raise BadInput(
            f"--secret {given} could be {found[0]} or {found[1]} in the image.",
            "Give its absolute path in the image.",
        )
    if not found and os.path.lexists(path):
        raise BadInput(
            f"--secret {given} is on this machine, but not in the image or any of its volumes.",
            f"Bring it in with --volume {path}:PATH, where PATH is its place in the image. "
            "--secret then takes either of the two paths.",
        )
    return found[0] if found else inside


def _check_directory(directory: Path) -> None:
    """Fail now, before a job is recorded, if nothing can be written there."""
    nearest = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not os.path.isdir(nearest):
        raise BadInput(f"{nearest} is not a folder.", "Give -o a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise BadInput(f"Cannot write in {nearest}: permission denied.", "Choose another folder.")


def _check_free(path: Path, force: bool) -> None:
    if os.path.lexists(path) and not force:
        raise BadInput(f"{path} exists.", "Add --force to overwrite it, or choose another -o.")


def _write_files(draft: Draft, directory: Path, force: bool, ignored: bytes) -> None:
    """All of them, or none. `ignored` is the new .gitignore, if any, and needs no `force`."""
    contents = {file.name: file.text.encode(errors="backslashreplace") for file in draft.files}
    contents |= draft.private_files
    for name in contents:
        _check_free(directory / name, force)
    contents |= {GITIGNORE: ignored} if ignored else {}  # The last is the first to get its name.
    paths = [directory / name for name in contents]
    fresh = [path for path in paths if not os.path.lexists(path)]
    folders = {folder for path in paths for folder in path.parents if not os.path.lexists(folder)}
    try:
        # No file gets its name until every one has been written.
        with ExitStack() as stack:
            for path, name in zip(paths, contents, strict=True):
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                except OSError as error:
                    raise cannot_write(path, error) from error
                output = stack.enter_context(
                    atomic_write(path, private=name in draft.private_files)
                )
                output.write(contents[name])
                output.flush()
    except BaseException:
        for path in fresh:
            with suppress(OSError):
                path.unlink()
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise
