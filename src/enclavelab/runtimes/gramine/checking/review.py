"""Every check of a manifest, in turn.

Not checked are the contents of `sys.ioctl_structs`, encrypted files, and the least memory that
Gramine itself needs in an enclave. A rendered manifest is held to the rules of `gramine-manifest`
too, though Gramine ignores an unknown key once it starts.
"""

import os
from collections.abc import Iterator

from enclavelab.core.nesting import dotted, leaves
from enclavelab.results.finding import Finding
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine.checking import command, files, locales, sizes
from enclavelab.runtimes.gramine.checking.refusals import why_elsewhere
from enclavelab.runtimes.gramine.keys import KEYS
from enclavelab.runtimes.gramine.manifest.files import MADE_BY_STEPS
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.reading.configuration import Unknown
from enclavelab.runtimes.subject import Subject


def review(subject: Subject) -> Iterator[Finding]:
    manifest = subject.file
    assert isinstance(manifest, Manifest)
    subject.unchecked += _unknowns(manifest)
    if why := why_elsewhere(manifest, subject.cwd):
        subject.unchecked.append(f"Whether the files that it names are there, since {why}.")
    uris = (str(value).removeprefix("file:") for _, value in leaves(manifest.table))
    if any(MADE_BY_STEPS.search(uri) and not os.path.exists(uri) for uri in uris):
        subject.unchecked.append("The encrypted data, since 'enclavelab encrypt' has not made it.")
    yield from _weakened(subject, manifest)
    yield from sizes.check_alone(subject, manifest)
    if not subject.profiles:
        return
    yield from sizes.check(subject, manifest)
    if not manifest.is_partial:
        yield from command.check(subject, manifest)
        yield from files.check(subject, manifest)
        yield from locales.check(subject, manifest)


def _weakened(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    fix = "Remove it for production."
    for name, key in KEYS.items():
        if (value := manifest.get(name)) is not None and key.is_weakened(value):
            yield subject.remark(ReviewId.INSECURE, "insecure", name, key.risk, fix)
    for name, value in (manifest.get("loader.env") or {}).items():
        if name.startswith("LD_") and value == {"passthrough": True}:
            risk = "It lets the host choose which code is loaded."
            yield subject.remark(ReviewId.INSECURE, "insecure", ("loader", "env", name), risk, fix)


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
