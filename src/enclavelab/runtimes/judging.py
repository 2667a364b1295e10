"""Whether a program will run, as far as its profiles can tell. Every verdict starts here."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from enclavelab.core.nesting import leaves
from enclavelab.core.secrets import redact_command
from enclavelab.core.units import format_size
from enclavelab.jobs import Job
from enclavelab.jobs.root import ImageUse
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.job_file import JobFile
from enclavelab.profiles.opening import shared_files
from enclavelab.profiles.summary import is_kernel_path
from enclavelab.profiles.trial import FileRules, Refusal, refusals_in
from enclavelab.results.finding import Evidence, Finding, seen
from enclavelab.results.verdict import Verdict, worst
from enclavelab.runtimes.finding_ids import VerdictId
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.known import Fix, Known
from enclavelab.runtimes.lookups import is_only_lookups
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.refusals import finding_id, findings_of, is_harmless, words_for
from enclavelab.runtimes.registry import runtime_named

# A profile lacks the arguments by which a runtime may refuse these.
_UNSEEN = {
    *("connect", "sendmsg", "sendmmsg", "recvmsg", "fallocate", "mknod", "mknodat"),
    *("setitimer", "msync", "kill", "setpgid"),
}
_MAPPING = "shared-file-mapping"
_ANONYMOUS = ("", "/dev/zero")
_MOST_EVIDENCE = 3


class Judgement(NamedTuple):
    verdict: Verdict
    findings: list[Finding]


def combined(parts: Iterable[Judgement]) -> Judgement:
    """The worst verdict, and the findings, of which those that break lead.

    One is left out if another part has given its id already, unless it is about another key.
    """
    parts, kept = list(parts), list[tuple[int, Finding]]()
    found = ((number, each) for number, part in enumerate(parts) for each in part.findings)
    for number, new in sorted(found, key=lambda pair: not pair[1].breaks):
        if not any(
            old == new or (place != number and old.id == new.id and new.key in ("", old.key))
            for place, old in kept
        ):
            kept.append((number, new))
    return Judgement(worst(part.verdict for part in parts), [each for _, each in kept])


def judge(
    profiles: Sequence[Profile],
    settings: Settings,
    runtime: Runtime,
    file: RuntimeFile | None = None,
    placed: Callable[[Runtime, Finding, Sequence[Refusal]], Finding] | None = None,
) -> Judgement:
    """Under `file`, or else under the configuration that `configure` would write.

    `placed` adds to a finding where in the code it happens.
    """
    if runtime.runs_everything:
        return Judgement("runs", [])
    if not profiles or (file and any(problem.breaks for problem in file.problems)):
        return Judgement("unsure", [])
    known, rules = runtime.known(profiles), runtime.trial_rules
    configured = runtime.as_configured(None, profiles, settings, file)
    files, mocked = configured.files, configured.mocked
    refusals = [
        refusal
        for each in profiles
        for refusal in (refusals_in(each, rules, files, mocked=mocked) if rules else ())
        if not is_only_lookups(refusal, each, settings)
    ]
    parts = [*obstacles(known), *silent_failures(profiles, runtime, known, files, refusals)]
    parts += missing_fixes(known, file) if file else oversized(profiles, settings, runtime)
    for found in filter(None, map(runtime.oversized_call, profiles)):
        parts.append(Judgement("needs-changes", [found]))
    if unsuited := runtime.unsuited(profiles):
        parts.append(Judgement("runs" if unsuited.severity == "note" else "unsure", [unsuited]))
    if not rules or configured.is_partial or any(map(_hides_much, profiles)):
        parts.append(Judgement("unsure", []))
    # A known obstacle is the cause of what is refused, and has the fix that works.
    if not any(each.obstacle for each in known):
        left = (
            r for r in refusals if not (is_harmless(runtime, r) or tolerates(runtime, known, r))
        )
        parts += _refused(runtime, {refusal.id: refusal for refusal in left}.values())
    verdict, findings = with_other_runtimes(combined(parts), profiles, settings, runtime)
    return Judgement(verdict, [placed(runtime, f, refusals) if placed else f for f in findings])


def with_other_runtimes(
    judged: Judgement, profiles: Sequence[Profile], settings: Settings, runtime: Runtime
) -> Judgement:
    """A fix points to a runtime that allows what was refused, unless that cannot run it either."""

    def pointing(finding: Finding) -> Finding:
        if not (name := runtime.trial_rules and words_for(runtime, finding.id).instead):
            return finding
        other = runtime_named(name)
        there = settings.model_copy(update={"runtime": other.model, "calling": "exit"})
        if judge(profiles, there, other).verdict == "cannot-run":
            more = (
                f"{other.title} has no such limit, but cannot run this program for another reason."
            )
        else:
            more = f"{other.title} has no such limit, so check it with --runtime {name}."
        return finding.model_copy(update={"fix": f"{finding.fix} {more}"})

    return Judgement(judged.verdict, list(map(pointing, judged.findings)))


def verdict_fields(
    verdict: Verdict, runtime: Runtime, source: Job | Profile, file: RuntimeFile | None = None
) -> dict[str, Any]:
    """Those of a `Judged` document."""
    command = []
    if verdict == "unsure" and runtime.trial_rules:
        command = ["enclavelab", "check", "--runtime", runtime.name]
        command += [*(["--manifest", str(file.path)] if file else []), *_job_words(source)]
    fields = {"verdict": verdict, "verdict_for": runtime.place, "check_command": command}
    return {**fields, "image": _image_of(source)}


def tolerates(runtime: Runtime, known: Sequence[Known], refusal: Refusal) -> bool:
    names = {refusal.id, finding_id(runtime, refusal.id)}
    return any(names.intersection(each.tolerates) for each in known)


def obstacles(known: Sequence[Known]) -> Iterator[Judgement]:
    for each in known:
        if found := each.obstacle:
            message, fix = " ".join(one.why for one in found), " ".join(one.fix for one in found)
            finding = Finding(id=each.name, severity="error", message=message, fix=fix)
            yield Judgement(worst(one.verdict for one in found), [finding])


def oversized(
    profiles: Sequence[Profile], settings: Settings, runtime: Runtime
) -> Iterator[Judgement]:
    if found := runtime.too_large(profiles, settings):
        finding = Finding(
            id=VerdictId.LARGE_RESERVATION, severity="error", message=found.cause, fix=found.fix
        )
        yield Judgement("needs-changes", [finding])


def missing_fixes(known: Sequence[Known], file: RuntimeFile | None) -> Iterator[Judgement]:
    """Those that `configure` would apply, and that the user's own file lacks."""
    for each in known:
        if lacking := [fix for fix in each.fix if file and not _has(file, fix)]:
            done = "; ".join(fix.words() for fix in lacking)
            finding = Finding(
                id=each.name,
                message=" ".join(fix.why for fix in lacking),
                fix=f"Do as configure does for {each.title}. It would have {done}.",
            )
            yield Judgement("unsure", [finding])


def silent_failures(
    profiles: Sequence[Profile],
    runtime: Runtime,
    known: Sequence[Known],
    files: FileRules,
    refusals: Sequence[Refusal],
) -> Iterator[Judgement]:
    """What goes wrong with no error, so that not even a real run would show it."""
    if any(each.obstacle for each in known):
        return  # The program will be another once that is put right.
    mapped = _mapped_files(profiles, refusals)
    shared = [
        seen("file", path, "two processes map it shared")
        for path in mapped
        if not _is_spared(known, path)
    ]
    forked = [each for profile in profiles for each in _forked_memory(profile, known)]
    if how := runtime.hints.get("shared-memory"):
        # Its processes are in one enclave. It has no fork, which is a finding of its own.
        if shared:
            finding = Finding(
                id=VerdictId.SHARED_MEMORY,
                message="Processes map the same file shared. By default each gets a copy, and no "
                "error says that their writes go unseen.",
                fix=how,
                evidence=_few(shared),
            )
            yield Judgement("unsure", [finding])
        shared, forked = [], []
    shared += (evidence for evidence, is_certain in forked if is_certain)
    if shared or forked:
        doubt = " The profile does not say whether the child ran a program, which ends that."
        finding = Finding(
            id=VerdictId.SHARED_MEMORY,
            severity="error" if shared else "warning",
            message="Processes share writable memory, and enclaves share none: each process gets "
            "a copy, and no error says that their writes go unseen." + ("" if shared else doubt),
            fix="Use threads or a single process, or pass the data through a pipe.",
            evidence=_few(shared or [evidence for evidence, _ in forked]),
        )
        yield Judgement("cannot-run" if shared else "unsure", [finding])
    if not shared and (lost := runtime.lost_data(profiles, files)):
        finding = Finding(
            id=VerdictId.SHARED_FILE, severity="error", message=lost.cause, fix=lost.fix
        )
        yield Judgement("needs-changes", [finding])


def _few(evidence: Sequence[Evidence]) -> list[Evidence]:
    return [*{(each.name, each.detail): each for each in evidence}.values()][:_MOST_EVIDENCE]


def _is_spared(known: Sequence[Known], path: str, programs: Sequence[str] = ()) -> bool:
    """Whether a known program does without this mapping, which a process of these names has."""
    if path not in _ANONYMOUS:
        return any(each.spares_files and re.search(each.spares_files, path) for each in known)
    names = set(map(os.path.basename, programs))
    return any(
        each.spares_memory and re.fullmatch(each.programs, name) for each in known for name in names
    )


def _forked_memory(profile: Profile, known: Sequence[Known]) -> Iterator[tuple[Evidence, bool]]:
    """Each with whether it is certain. A child that runs a program has let go of the memory."""
    processes, files = profile.processes, profile.files
    pairs = [(processes[each.parent], each) for each in processes if each.parent is not None]
    changed = sum(parent.executable != child.executable for parent, child in pairs)
    execs = (use for use in profile.whole.by_syscall if use.name in ("execve", "execveat"))
    all_seen = sum(use.calls - use.errors for use in execs) <= changed + 1  # and the job's start
    for parent, child in pairs:
        name, kept = (
            files[child.executable].path or profile.run.executable,
            child.shared_with_parent,
        )
        if not (kept or (kept is None and parent.shared_at_fork_bytes)):
            continue
        names = (name, profile.root.realpath(name))
        if kept is not None:
            needed = (each for each in kept if not _is_spared(known, files[each.path].path, names))
            size = sum(each.bytes * each.count for each in needed)
        elif child.executable == parent.executable and not _is_spared(known, "", names):
            size = parent.shared_at_fork_bytes
        else:
            continue
        if size:
            detail = f"forks with {format_size(size)} of MAP_SHARED memory"
            yield seen("process", name, detail), kept is not None or all_seen


def _mapped_files(profiles: Sequence[Profile], refusals: Sequence[Refusal]) -> Iterator[str]:
    paths = [path for each in refusals if each.id == _MAPPING for path in each.examples]
    for each in profiles:
        paths += (each.files[u.path].path for u in shared_files(each) if u.through == "mapping")
    return (path for path in paths if path.startswith("/dev/shm/") or not is_kernel_path(path))


def _refused(runtime: Runtime, refusals: Iterable[Refusal]) -> Iterator[Judgement]:
    doubtful = []
    for refusal in refusals:
        if words_for(runtime, refusal.id).grade == "fatal":
            yield Judgement("cannot-run", findings_of(runtime, [refusal], "error"))
        else:
            doubtful.append(refusal)
    if doubtful:
        yield Judgement("unsure", findings_of(runtime, doubtful, "warning"))


def _hides_much(profile: Profile) -> bool:
    worked = {use.name for use in profile.whole.by_syscall if use.calls > use.errors}
    return bool(
        profile.gaps or profile.lacks_image or len(profile.processes) != 1 or worked & _UNSEEN
    )


def _has(file: RuntimeFile, fix: Fix) -> bool:
    """Its variables and mounts are left to the checks of sizes and files."""
    options = {str(value).partition("=")[0] for _, value in leaves(file.table)}
    return (
        all(word.partition("=")[0] in options for word in fix.arguments[:1])
        and set(fix.mocked) <= set(file.added_syscalls)
        and all(file.written(key) is not None for key in fix.keys)
    )


def _image_of(source: Job | Profile) -> ImageUse | None:
    image = source.run.image if isinstance(source, Profile) else source.image_use()
    return image and ImageUse(**image.model_dump())


def _job_words(source: Job | Profile) -> list[str]:
    # Only a job file can give the job's variables and limits.
    file = source.run.job_file if isinstance(source, Profile) else JobFile.of(source)
    if file and file.is_unchanged:
        path, here = Path(file.path), Path.cwd()
        is_plain = path.is_relative_to(here) and not str(path.relative_to(here)).startswith("-")
        return [*file.options, str(path.relative_to(here) if is_plain else path)]
    if isinstance(source, Profile):
        run = source.run
        command, port = run.command[run.entry_words :], run.port
        steps = {"--prepare": run.prepare_command, "--load": run.load_command}
    else:
        port, load = source.target.port, source.load
        command = source.command(source.target.command) if source.target.command else []
        given = {"--prepare": load.prepare, "--load": load.command} if load else {}
        steps = {flag: source.command(words) for flag, words in given.items() if words}
    flags = [(flag, shlex.join(redact_command(words))) for flag, words in steps.items() if words]
    flags += [("--port", str(port))] if port else []
    entrypoint = (source.run if isinstance(source, Profile) else source.target).entrypoint
    flags += [] if entrypoint is None else [("--entrypoint", entrypoint)]
    words = [word for pair in flags for word in pair]
    words += image.options() if (image := _image_of(source)) else []
    return [*words, "--", *command] if command else words
