"""Keys of a manifest that the user chose, with --key or as a job's parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.jobs.fields import as_text, spelled
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.checking.refusals import refusals
from enclavelab.runtimes.gramine.checking.review import review
from enclavelab.runtimes.gramine.keys import EDMM
from enclavelab.runtimes.gramine.manifest.reading import parse_manifest
from enclavelab.runtimes.gramine.writing.template import KeyEntry, key_part, render
from enclavelab.runtimes.reading.configuration import shown
from enclavelab.runtimes.subject import Subject

_REASON = "A parameter of the job sets it."
_TEXT_KEYS = ("size", "log_level", "entrypoint")


def typed(key: str, value: object) -> object:
    """Text from a command line as the value that it spells, and a size as the text it must be."""
    if (key.startswith("loader.env.") and key.count(".") == 2) or key.endswith(_TEXT_KEYS):
        return as_text(value)
    return spelled(value)


def given_edmm(keys: Mapping[str, object]) -> bool | None:
    """Other keys follow from this one, so it is needed before they are written."""
    edmm = spelled(keys.get(EDMM.name))
    return edmm if isinstance(edmm, bool) else None


def with_keys(
    entries: Sequence[KeyEntry], variables: Mapping[str, str], request: Request
) -> tuple[list[KeyEntry], list[str]]:
    """The request's keys replace any entry that is the same, above or below one.

    The result is reviewed as by --check. With it come notes on what it replaced, and would break.
    """
    given = [
        KeyEntry(".".join(map(key_part, key.split("."))), typed(key, value), _REASON)
        for key, value in request.keys.items()
    ]
    kept = list(entries)
    said: list[str] = []
    for entry in given:
        replaced = [each for each in kept if _overlap(each.key, entry.key)]
        kept = [*(each for each in kept if each not in replaced), entry]
        said += (
            f"The job's {entry.key} takes the place of {each.key}"
            + ("." if isinstance(each.value, list) else f" = {shown(each.value)}.")
            for each in replaced
            if each.value != entry.value
        )
    manifest = parse_manifest(
        render([], kept, variables, request.root), Path(request.profiles[0].run.cwd, "app")
    )
    if problem := next((each for each in manifest.problems if each.breaks), None):
        raise BadInput(
            f"With the job's keys, {problem.key}: {problem.message}",
            f"{problem.fix} The keys are under [parameters], or in the job's ready space.",
        )
    subject = Subject(manifest, request.profiles, request.settings)
    remarks = [*refusals(manifest, subject.cwd, subject.root), *review(subject)]
    said += (
        f"With the job's keys it would fail, at {each.key}. {each.message} {each.fix}"
        for each in remarks
        if each.severity == "error"
    )
    risky = [each.key for each in remarks if each.severity == "insecure"]
    marked = [
        replace(each, insecure=any(_overlap(each.key, key) for key in risky))
        if each in given
        else each
        for each in kept
    ]
    return marked, said


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")
