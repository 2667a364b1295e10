"""What is made for a job before it runs: its templates, filled in, and its build."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from enclavelab.core.cache import cached, cached_file
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.programs import find_program
from enclavelab.processes.capture import Capture
from enclavelab.processes.inherited import inherited_environment
from enclavelab.processes.process import Process
from enclavelab.processes.spec import ProcessSpec, describe_exit

BUILD = "build"
"""In braces, the folder that the build fills."""

_TEMPLATE_SUFFIXES = (".in", ".template", ".tmpl")
_STOP_SECONDS = 1
_TOO_SLOW = "Raise 'timeout' under [build]."


@dataclass(frozen=True)
class Recipe:
    """A build, with every name replaced but its own folder's."""

    command: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    inputs: Sequence[str] | None

    def sources(self) -> list[Path]:
        """The files and folders whose content decides whether an earlier build still serves."""
        listed = [self.cwd / path for path in self.inputs or ()]
        for path in listed:
            if not os.path.exists(path):
                raise BadInput(f"There is no {path}.", "Correct 'inputs' under [build].")
        named = [self.cwd / word for word in self.command if os.path.isfile(self.cwd / word)]
        if self.inputs is None and not named:
            raise BadInput(
                "The build's command names no file, so a change to its sources would go unseen.",
                'List them under [build], like inputs = ["Makefile", "src"].',
            )
        return [*listed, *named]


def filled_in(template: str, text: str) -> Path:
    """A file that holds `text`, named after its template."""
    stem, suffix = os.path.splitext(os.path.basename(template))
    return cached_file("templates", stem if suffix in _TEMPLATE_SUFFIXES else stem + suffix, text)


@dataclass(frozen=True)
class Products:
    """What a job and its copies have built in this process. Jobs are equal whatever that is."""

    _made: dict[str, Path | JobFailed] = field(default_factory=dict, compare=False)

    def __reduce__(self) -> tuple[type["Products"], tuple[()]]:
        return Products, ()  # another machine has none of these files

    def build(self, recipe: Recipe, timeout: float) -> Path:
        """The folder that the recipe filled. One that failed is not tried again."""

        def make(folder: Path) -> list[Path]:
            sources = recipe.sources()
            (folder / "out").mkdir()
            return [_run(recipe, folder / "out", timeout), *sources]

        if (key := repr(recipe)) not in self._made:
            try:
                self._made[key] = cached("builds", vars(recipe), make) / "out"
            except JobFailed as error:
                self._made[key] = error
        if isinstance(made := self._made[key], JobFailed):
            raise JobFailed(made.cause, made.fix, made.output)
        return made


def _run(recipe: Recipe, folder: Path, timeout: float) -> Path:
    """Returns the program that it ran."""

    def placed(text: str) -> str:
        return text.replace(f"{{{BUILD}}}", str(folder))

    argv, cwd = [placed(word) for word in recipe.command], str(recipe.cwd)
    if not os.path.isdir(cwd):
        raise BadInput(f"Cannot enter the folder {cwd}.", "Correct 'cwd' under [build].")
    env = inherited_environment() | {"PWD": cwd}
    env |= {name: placed(value) for name, value in recipe.env.items()}
    program = find_program(argv[0], Path(cwd), env.get("PATH", os.defpath))
    spec = ProcessSpec(str(program), argv, cwd, env, _STOP_SECONDS)
    with (
        Capture() as output,
        open(os.devnull) as null,
        Process(spec, null.fileno(), output.fd, output.fd) as process,
    ):
        process.start()
        status = process.wait(timeout, lambda: None)
        process.stop()
    if status != 0:
        cause = f"The build ({os.path.basename(argv[0])}) {describe_exit(status, timeout)}."
        fix = "Check that its command works by itself." if status else _TOO_SLOW
        raise JobFailed(cause, fix, output.last_lines())
    return program
