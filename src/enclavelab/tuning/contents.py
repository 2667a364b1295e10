"""The content of what a job runs, so that a changed program is not mixed into an old study.

Data files are left to `inputs`, since one may be a database or an output that the job writes.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job

_INTERPRETER = re.compile(r"((ba|da|z|k)?sh|python|pypy|perl|ruby|node|php|lua|java|Rscript)[\d.]*")
SCRIPTS = {".sh", ".py", ".pl", ".rb", ".js", ".mjs", ".php", ".lua", ".jar", ".R"}
_SOURCES = {".c", ".h", ".cc", ".cpp", ".hpp", ".S", ".rs", ".go", ".java", ".mk", "Makefile"}


def as_written(job: Job) -> Job:
    """With {build} and its templates left in braces, so that nothing is made."""
    return job.model_copy(update={"build": None, "templates": {}})


def contents(job: Job) -> dict[str, str]:
    """A digest of each program, script, standard input and build input that this machine has."""
    jobs = [job] + [
        job.with_parameters({name: choice})
        for name, parameter in job.parameters.items()
        for choice in parameter.choices or ()
        if isinstance(choice, str)
    ]
    files = {name: path for each in jobs for name, path in _files(each)}
    digests = {}
    for name, path in sorted(files.items()):
        # Without the path, which `content_digest` counts: a study may move with its folder.
        if os.path.isfile(path):
            with suppress(OSError), path.open("rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _files(job: Job) -> Iterator[tuple[str, Path]]:
    plain = as_written(job)
    if stdin := plain.stdin():
        yield "standard input", stdin
    commands = [(each, each.command) for each in (job.target, job.load) if each]
    if job.load and job.load.prepare:
        commands.append((job.load, job.load.prepare))
    for program, command in commands:
        with suppress(BadInput):  # it is built, or only the nodes have it
            words, cwd = plain.command(command), plain.cwd(program)
            yield from ((word, cwd / word) for word in _scripts(words, cwd))
            yield words[0], plain.find(words[0], program)
    if job.build:
        cwd = job.folder / plain.expand(job.build.cwd)
        yield from ((word, cwd / word) for word in map(plain.expand, job.build.command))
        for name in map(plain.expand, job.build.inputs or ()):
            yield from _under(name, cwd / name, job)


def _scripts(words: Sequence[str], cwd: Path) -> Iterator[str]:
    """An interpreter's first operand or, if that is no file, the first named like a script."""
    for index, word in enumerate(words):
        if _INTERPRETER.fullmatch(os.path.basename(word)):
            rest = list(words[index + 1 :])
            end = next((i for i, each in enumerate(rest) if each in ("-c", "-m")), len(rest))
            operands = [each for each in rest[:end] if not each.startswith("-")]
            if not (operands and os.path.isfile(cwd / operands[0])):
                operands = [each for each in operands if Path(each).suffix in SCRIPTS]
            yield from operands[:1]
            return


def _under(name: str, path: Path, job: Job) -> Iterator[tuple[str, Path]]:
    yield name, path
    # The job's own folder also holds the study and what the runs write.
    mixed = job.folder.resolve().is_relative_to(path.resolve())
    for file in path.rglob("*") if os.path.isdir(path) else ():
        if not mixed or (file.suffix or file.name) in _SOURCES:
            yield os.path.join(name, file.relative_to(path)), file
