"""Every check of a manifest, in turn."""

from collections.abc import Iterator
from dataclasses import replace

from enclavelab.platforms.catalog import specs
from enclavelab.profiles.replays import with_values
from enclavelab.results.finding import Finding
from enclavelab.runtimes.gramine.checking import costs, files, locales, security, sizes, start
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.reading.configuration import Unknown, dotted, leaves
from enclavelab.runtimes.subject import Subject


def review(subject: Subject) -> Iterator[Finding]:
    manifest = subject.file
    assert isinstance(manifest, Manifest)
    subject.unchecked += _unknowns(manifest)
    yield from security.check(subject, manifest)
    yield from sizes.check_alone(subject, manifest)
    if not subject.profiles:
        return
    # The file is what is reviewed, so its faults must not keep the sizes from being checked.
    given = {"enclave_bytes": manifest.enclave_bytes, "stack_bytes": manifest.stack_bytes}
    known = {
        name: min(max(value, specs()[name].min), specs()[name].max)
        for name, value in given.items()
        if value
    }
    sized = replace(subject, settings=with_values(subject.settings, **known))
    yield from sizes.check(sized, manifest)
    yield from start.check(subject, manifest)
    yield from files.check(subject, manifest)
    yield from locales.check(subject, manifest)
    if any(problem.breaks for problem in manifest.problems):
        subject.unchecked.append("Paging and other costs, until Gramine would take the manifest.")
    else:
        yield from costs.check(subject, manifest)


def _unknowns(manifest: Manifest) -> Iterator[str]:
    keys = dict.fromkeys(
        dotted(key).partition("[")[0]
        for key, value in leaves(manifest.table)
        if isinstance(value, Unknown) and "{{ gramine." not in value
    )
    keys |= dict.fromkeys(f"line {line}" for line in manifest.skipped_lines)
    if keys:
        defines = " ".join(f"-D {name}=VALUE" for name in manifest.missing_variables)
        yield (f"Unknown values in {', '.join(keys)}. Give {defines or 'the rendered manifest'}.")
    if manifest.environment_names:
        names = ", ".join(manifest.environment_names)
        yield f"Other values of {names}, which the template takes from the environment."
