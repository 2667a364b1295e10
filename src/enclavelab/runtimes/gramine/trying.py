"""What a manifest means for a trial: the job's files, arguments and variables."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from posixpath import dirname, join, normpath, relpath
from typing import cast

from enclavelab.core.files import under
from enclavelab.core.units import first_few
from enclavelab.jobs import Job
from enclavelab.platforms import FileKind, Settings
from enclavelab.profiles import Profile, trial
from enclavelab.runtimes.configured import Configured
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine import RUNTIME
from enclavelab.runtimes.gramine.checking.files import is_needed
from enclavelab.runtimes.gramine.keys import MOCK_YIELD
from enclavelab.runtimes.gramine.manifest.files import FileRules, is_host_file
from enclavelab.runtimes.gramine.manifest.reading import Manifest, parse_manifest
from enclavelab.runtimes.gramine.running import environment
from enclavelab.runtimes.gramine.writing.images import NULL_DEVICE, lost_logs
from enclavelab.runtimes.gramine.writing.manifest import manifest_template
from enclavelab.runtimes.gramine.writing.program import START_SCRIPT, program_of, scripted_variables
from enclavelab.runtimes.gramine.writing.usage import used_paths

_FLOCK = "syscall-flock"
# A profile has no permissions, and the kinds of single files do not say which share a mount.
_UNRECORDED = ("file-permission", "rename-across-mounts")
_TURNED_OFF_BY = {
    _FLOCK: "sys.experimental__enable_flock",
    "eventfd-fork": "sys.insecure__allow_eventfd",
}


def as_configured(
    job: Job | None, profiles: Sequence[Profile], settings: Settings, file: Manifest | None
) -> Configured:
    if job is None:
        return _as_recorded(profiles, settings, file)
    manifest, offered = file, job.environment()
    if manifest is None:
        told = environment.for_manifest(offered)
        text = manifest_template(Request(profiles, settings, env=told, on="gramine-direct"))
        manifest = parse_manifest(text, job.cwd() / "app.manifest.template")
    rules = FileRules(manifest, profiles[0].run.cwd, profiles[0].root)
    inside = environment.as_manifest_has_it(manifest.table, offered, job.cwd())
    if file is None:
        inside |= offered  # as `run` does
    else:
        inside |= scripted_variables(manifest.get("loader.argv") or (), job.variables())
    kinds = dict(_kinds(manifest, rules, profiles))
    points = [mount["path"] for mount in _mounts(manifest)]
    # In the trial such a log still leads to a pipe.
    discards = any(mount.get("uri") == NULL_DEVICE for mount in _mounts(manifest))
    notes = list(lost_logs(used_paths(profiles), rules.root)) if discards else []
    files = trial.FileRules(kinds, points, [*_waived(manifest), *["fifo"] * bool(notes)])
    notes += _key_notes(profiles, rules) if file is None and rules.root.is_image else ()
    unset = offered.keys() - inside
    if lost := [name for name in job.variables() if name in unset]:
        notes.append(
            f"The job sets {first_few(lost)} and the manifest does not, so it was tried without. "
            "To add a variable, run configure again."
        )
    configured = Configured(files, _mocked(manifest), env=inside, unset=unset, notes=notes)
    return _with_arguments(configured, manifest, profiles[0])


def _as_recorded(
    profiles: Sequence[Profile], settings: Settings, file: Manifest | None
) -> Configured:
    """Only the kinds of what was written, so that it needs none of the files to be here."""
    fixes = [fix for known in RUNTIME.known(profiles) for fix in known.fix]
    mounts = {path: kind for fix in fixes for path, kind in fix.mounts.items()} | settings.mounts
    kinds: dict[str, trial.MountKind] = {"/": "allowed"}
    is_partial = False
    for profile in profiles:
        rules = file and FileRules(file, profile.run.cwd, profile.root)
        for use in (use for use in profile.files if is_host_file(use.path)):
            if not rules:
                if use.written and not any(under(use.path, top) for top in mounts):
                    kinds[use.path] = "encrypted"
            elif not (cover := rules.cover(use.path, made=use.created)):
                is_partial |= is_needed(use)
            elif use.written:
                is_partial |= cover.kind == "trusted"
                kinds[use.path] = "allowed" if cover.kind == "trusted" else _kind(cover.kind)
    if file:
        files = trial.FileRules(kinds, waived=[*_UNRECORDED, *_waived(file)])
        return Configured(files, _mocked(file), is_partial=is_partial)
    kinds |= {path: _kind(kind) for path, kind in mounts.items() if kind != "trusted"}
    files = trial.FileRules(kinds, waived=[*_UNRECORDED, _FLOCK])
    return Configured(files, {name: 0 for fix in fixes for name in fix.mocked})


def _key_notes(profiles: Sequence[Profile], rules: FileRules) -> Iterator[str]:
    """No run without SGX shows this."""
    existing = (path for path in used_paths(profiles) if rules.root.isfile(path))
    data = [p for p in existing if (cover := rules.cover(p)) and cover.kind == "encrypted"]
    if data and program_of(profiles).libc != "glibc":
        yield (
            f"Under SGX, {first_few(data)} needs your key, which Gramine can fetch only with its "
            "glibc. If the image has no shell on glibc, or has musl, configure will refuse it."
        )


def _kinds(
    manifest: Manifest, rules: FileRules, profiles: Sequence[Profile]
) -> Iterator[tuple[str, trial.MountKind]]:
    """A trial runs among the host's files, so a path counts under both of its names."""
    cwd, mounts = profiles[0].run.cwd, _mounts(manifest)
    bases = {cwd} if rules.root.is_image else {cwd, str(manifest.path.absolute().parent)}
    tops = [
        (top, source)
        for top in ("/", *(mount["path"] for mount in mounts))
        for source in rules.sources(top)
    ]
    paths = {path for pair in tops for path in pair} | {mount["path"] for mount in mounts}
    for key in ("sgx.trusted_files", "sgx.allowed_files"):
        for entry in manifest.get(key) or ():
            uri = (entry["uri"] if isinstance(entry, dict) else entry).removeprefix("file:")
            for path in {normpath(join(base, uri)) for base in bases if "{{" not in uri}:
                paths.add(path)
                moved = (pair for pair in tops if pair[0] != pair[1] and under(path, pair[1]))
                names = (normpath(join(top, relpath(path, source))) for top, source in moved)
                paths.update(filter(rules.root.exists, names))
    # This machine's loader finds a library by its own cache, perhaps under another name.
    loaded = {use.path for each in profiles for use in each.files if use.executed}
    for path in filter(os.path.isabs, paths | loaded):
        if cover := rules.cover(path):
            yield path, _kind(cover.kind)
        elif path in paths and (path != "/" or "/" in rules.sources("/")):
            yield path, "unlisted"


def _with_arguments(configured: Configured, manifest: Manifest, profile: Profile) -> Configured:
    own, argv = program_of([profile]).argv, manifest.get("loader.argv")
    if not argv or argv[1:] == own[1:]:
        return configured
    named = (part for word in argv[1:] for part in (word, word.partition("=")[2]))
    paths = [path for path in named if os.path.isabs(path) and is_host_file(path)]
    paths = [path for path in paths if not any(path in word for word in own)]
    if START_SCRIPT in argv:
        note = (
            "The arguments, and the values of variables, came from the job. If you changed any "
            "since you ran configure, run it again."
        )
    elif absent := [path for path in paths if not profile.root.isdir(dirname(path))]:
        note = (
            "It was tried with the job's arguments, because those in the manifest refer to "
            f"{absent[0]}, which is not on this machine."
        )
    else:
        return replace(configured, command=[own[0], *argv[1:]])
    return replace(configured, notes=[*configured.notes, note])


def _kind(kind: FileKind) -> trial.MountKind:
    return cast("trial.MountKind", kind)


def _mounts(manifest: Manifest) -> list[dict[str, str]]:
    mounts = manifest.get("fs.mounts") or ()
    return [m for m in mounts if isinstance(m, dict) and os.path.isabs(m.get("path", ""))]


def _waived(manifest: Manifest) -> list[str]:
    waived = [id for id, key in _TURNED_OFF_BY.items() if manifest.flag(key)]
    # A template's branch on Gramine's release is unknown, and so is its mount.
    recovers = "enable_recovery" in str(manifest.written("fs.mounts"))
    return waived if recovers else [*waived, "recovery-file"]


def _mocked(manifest: Manifest) -> dict[str, int]:
    mocks = (mock for mock in manifest.get(MOCK_YIELD.name) or () if isinstance(mock, dict))
    return {mock["name"]: mock.get("return", 0) for mock in mocks}
