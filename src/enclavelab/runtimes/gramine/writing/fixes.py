"""Applying the fixes for known programs to a request, and to the manifest's keys."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from enclavelab.core.units import parse_size
from enclavelab.profiles import Profile
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine import RUNTIME
from enclavelab.runtimes.gramine.keys import MOCK_YIELD
from enclavelab.runtimes.gramine.writing.template import KeyEntry
from enclavelab.runtimes.known import Fix, Known, fixed_command


def with_fixes(request: Request) -> tuple[Request, list[Known]]:
    """As if the program had been recorded with the fixes' arguments. It has their paths too."""
    known = RUNTIME.known(request.profiles)
    fixes = list(_fixes(known))
    profiles = list(request.profiles)
    for fix in (fix for fix in fixes if fix.frees):
        profiles = [_without_mappings(each, fix) for each in profiles]
    run = profiles[0].run
    run = run.model_copy(update={"command": fixed_command(run.command, known)})
    profiles[0] = profiles[0].model_copy(update={"run": run})
    mounts = {path: kind for fix in fixes for path, kind in fix.mounts.items()}
    settings = request.settings.model_copy(update={"mounts": mounts | request.settings.mounts})
    reasons = {
        path: fix.why
        for fix in fixes
        for path in (*fix.mounts, *fix.folders)
        if path not in request.settings.mounts
    }
    return replace(request, profiles=profiles, settings=settings, fixed_paths=reasons), known


def fixed_variables(known: Sequence[Known]) -> dict[str, tuple[str, str]]:
    """Each with its reason."""
    return {name: (text, fix.why) for fix in _fixes(known) for name, text in fix.env.items()}


def with_fixed_keys(entries: Sequence[KeyEntry], known: Sequence[Known]) -> list[KeyEntry]:
    """A fix's key replaces ours, but its mocks join those that are there."""
    found = {entry.key: entry for entry in entries}
    for fix in _fixes(known):
        found |= {key: KeyEntry(key, value, fix.why) for key, value in fix.keys.items()}
        if fix.mocked:
            old = found.get(MOCK_YIELD.name, KeyEntry(MOCK_YIELD.name, [], ""))
            assert isinstance(old.value, list)
            mocks = ({"name": name, "return": 0} for name in fix.mocked)
            value = [*old.value, *(mock for mock in mocks if mock not in old.value)]
            found[old.key] = KeyEntry(old.key, value, f"{old.reason} {fix.why}".strip())
    return list(found.values())


def _fixes(known: Sequence[Known]) -> Iterator[Fix]:
    return (fix for each in known for fix in each.fix)


def _without_mappings(profile: Profile, fix: Fix) -> Profile:
    """What was touched of such a mapping still needs room."""
    processes, least = [], parse_size(fix.frees)
    for process in profile.processes:
        kept = [each for each in process.mappings if each.bytes < least or each.path]
        freed = sum(each.bytes * each.count for each in process.mappings if each not in kept)
        peak = process.peak_mapped_bytes - freed + (process.working_set_bytes if freed else 0)
        peak += fix.reserves
        processes.append(process.model_copy(update={"mappings": kept, "peak_mapped_bytes": peak}))
    most = max(process.peak_mapped_bytes for process in processes)
    sizing = profile.sizing.model_copy(update={"peak_mapped_bytes": most})
    return profile.model_copy(update={"processes": processes, "sizing": sizing})
