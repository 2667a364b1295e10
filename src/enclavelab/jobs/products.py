"""What is made for a job before it runs: its templates, filled in, and its build."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.files import write_text
from enclavelab.core.programs import find_program
from enclavelab.core.units import format_seconds
from enclavelab.processes.capture import Capture
from enclavelab.processes.inherited import inherited_environment
from enclavelab.processes.process import Process
from enclavelab.processes.spec import ProcessSpec, describe_exit

BUILD = "build"
"""In braces, the folder that the build fills."""

_TEMPLATE_SUFFIXES = (".in", ".template", ".tmpl")
_STOP_SECONDS = 1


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


class Products:
    """What a job and its copies have made in this process. The rest is in the cache."""

    def __init__(self) -> None:
        self._made: dict[str, Path | JobFailed] = {}

    def __reduce__(self) -> tuple[type["Products"], tuple[()]]:
        return Products, ()  # another machine has none of these files

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Products)  # jobs are equal whatever they have made

    def __hash__(self) -> int:
        return 0

    def file(self, template: str, text: str) -> Path:
        """A file that holds `text`, named after its template."""
        stem, suffix = os.path.splitext(template)
        name = stem if suffix in _TEMPLATE_SUFFIXES else template

        def make(folder: Path) -> list[Path]:
            (folder / "out").mkdir()
            write_text(folder / "out" / name, text)
            return [folder / "out" / name]  # some servers rewrite their configuration

        return cached("templates", [name, text], make) / "out" / name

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
    title = f"The build ({os.path.basename(argv[0])})"
    if status is None:
        cause = f"{title} was still running after {format_seconds(timeout)}."
        raise JobFailed(cause, "Raise 'timeout' under [build].", output.last_lines())
    if status:
        fix = "Check that its command works by itself."
        raise JobFailed(f"{title} {describe_exit(status)}.", fix, output.last_lines())
    return program
