"""The job: what to run, as a job file describes it."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, model_validator

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.files import read_text
from enclavelab.core.programs import find_program
from enclavelab.core.secrets import (
    inherited_secrets,
    marked,
    masking_errors,
    redact_command,
    secrets_among,
    secrets_in,
)
from enclavelab.core.validation import validate
from enclavelab.jobs import contained
from enclavelab.jobs.fields import JobTable, Text, Value
from enclavelab.jobs.images import Image, absolute_reference
from enclavelab.jobs.parameters import Parameter
from enclavelab.jobs.products import BUILD, Products, Recipe, filled_in
from enclavelab.jobs.programs import Build, Load, Target
from enclavelab.jobs.root import HOST, ImageRoot, ImageUse, Root, Volume
from enclavelab.jobs.secrets import variable_secrets
from enclavelab.jobs.spaces import ready_space
from enclavelab.processes.inherited import inherited_environment

_NAME = r"[A-Za-z_][\w.-]*"
_BRACES = re.compile(rf"\{{({_NAME})\}}")
FORMAT = 1
"""The newest format of job file that this release reads."""


class Job(JobTable):
    """A program to study, with its load and parameters, as a job file describes it.

    An option on the command line overrides the file, except that `--volume` adds to its volumes. A
    duration is a number of seconds, or text such as `"500ms"` or `"5m"`. Relative paths in `cwd`,
    `stdin`, `image`, `volumes` and `templates` start from the job file's folder, and those inside a
    command start from its `cwd`. In Python, the fields hold what was written, and the methods give
    it with names in braces replaced.
    """

    format: Annotated[int, Field(ge=1, strict=True)] = FORMAT
    """The format of the file. It may be left out."""
    release: str | None = None
    """The release of enclavelab that wrote the file, if one did."""
    target: Target
    """The program to study."""
    load: Load | None = None
    """The client that sends it requests, if it is a server."""
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    """Values that commands can name in braces, and that `tune` and `--sweep` can vary."""
    templates: dict[str, Text] = Field(default_factory=dict)
    """Configuration files in which names in braces are replaced. `{NAME}` is then the path of the
    filled-in copy, which lies in a cache that only you can enter, so paths inside it should be
    absolute or start from the target's `cwd`. In an image it appears read-only at the same path.
    """
    build: Build | None = None
    """A command that builds the program."""
    tune: dict[str, Any] = Field(default_factory=dict)
    """What `tune` searches for, and how. Other commands read only its `space`."""
    borrow: dict[str, tuple[Text, ...]] = Field(default_factory=dict)
    """Keys to take from other job files, as in `"../job.toml" = ["target.env"]`. `tune` writes it,
    so that its files hold no secrets.
    """

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _source: Path | None = PrivateAttr(default=None)
    _options: tuple[str, ...] | None = PrivateAttr(default=())
    _spaces: tuple[str, ...] = PrivateAttr(default=())
    _own: dict[str, Parameter] | None = PrivateAttr(default=None)
    """The parameters as they were before any ready space was brought in."""
    _products: Products = PrivateAttr(default_factory=Products)
    _opened: contained.Opened = PrivateAttr(default_factory=contained.Opened)
    _is_whole: bool = PrivateAttr(default=False)
    _successes: tuple[int, ...] = PrivateAttr(default=(0,))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.load and self.target.port is None and (image := self.image()):
            exposed = {"port": contained.exposed_port(image)}
            vars(self)["target"] = self.target.model_copy(update=exposed)  # before it is in use
        if self.load and self.target.port is None:
            raise ValueError(
                "a load needs the server's port, to know when it is ready.\n"
                "Add --port N, or 'port' under [target]."
            )
        for name in self.parameters:
            if name in ("host", "port"):
                raise ValueError(f"'{name}' cannot be a parameter.\nSet it under [target].")
            if not re.fullmatch(_NAME, name):
                raise ValueError(f"'{name}' cannot name a parameter.\nUse letters, digits and _.")
        places = {("env", name): "'env' under [target]" for name in self.target.env}
        for name, parameter in self.parameters.items():
            for place in parameter.places:
                if places.setdefault(place, name) != name:
                    raise ValueError(
                        f"both {places[place]} and {name} set {place[1]}.\nKeep one of them."
                    )
        taken = {"host", "port", *self.parameters}
        for name in [*self.templates, *([BUILD] if self.build else [])]:
            if name in taken or not re.fullmatch(_NAME, name):
                raise ValueError(
                    f"{{{name}}} cannot stand for a template or the build.\n"
                    "Give each parameter and template a name of its own, of letters, digits and _."
                )
            taken.add(name)
        return self

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return self._folder

    @property
    def source(self) -> Path | None:
        """The job file that it was read from."""
        return self._source

    @property
    def options(self) -> tuple[str, ...] | None:
        """Those that overrode its job file, with secrets masked. None if no options could."""
        return self._options

    @property
    def spaces(self) -> tuple[str, ...]:
        """The ready spaces that its parameters include."""
        return self._spaces

    @property
    def name(self) -> str:
        """The target's program, for messages."""
        words = self._target_arguments(())
        image = self.image()
        # An entry script only makes way for the command.
        if image and (rest := words[len(image.entrypoint) :]) and words[0].endswith(".sh"):
            words = words if rest[0].startswith("-") else rest
        return os.path.basename(words[0])

    def image(self) -> Image | None:
        """The one that the target runs in. It is fetched and unpacked when it is first needed."""
        if not (reference := self.target.image):
            return None
        image = self._opened[absolute_reference(reference, self._folder)]
        return contained.with_entrypoint(image, self.target.entrypoint)

    def volumes(self) -> list[Volume]:
        """Templates and the build are the host's files, so an image gets them where they are."""
        if not self.target.image:
            return []
        given = [contained.volume(self.expand(text), self._folder) for text in self.target.volumes]
        named = self._names_in([*self.target.command, self.target.cwd, *self.target.env.values()])
        products = sorted(named & {*self.templates, *([BUILD] if self.build else [])})
        paths = (self.expand(f"{{{name}}}") for name in products)
        return [*given, *(Volume(source=path, target=path, read_only=True) for path in paths)]

    def root(self) -> Root:
        """What the target's paths resolve in."""
        image = self.image()
        return ImageRoot(image.root, self.volumes()) if image else HOST

    def image_use(self) -> ImageUse | None:
        if not (image := self.image()):
            return None
        volumes = tuple(self.volumes())
        return ImageUse(reference=image.reference, digest=image.digest, volumes=volumes)

    def in_folder(self, folder: Path) -> Self:
        """This job with its relative paths starting from `folder`."""
        job = self.model_copy()
        job._folder = folder.absolute()
        return job

    @property
    def successes(self) -> tuple[int, ...]:
        """The exit statuses of a batch target that are no failure."""
        return self._successes

    def accepting(self, status: int) -> Self:
        """This job with another of those, for a caller that checks the answer itself."""
        job = self.model_copy()
        job._successes = (*self._successes, status)
        return job

    def starting(self, command: Sequence[str]) -> Self:
        """This job with another whole command, which no entry point comes before."""
        target = self.target.model_copy(update={"command": tuple(command)})
        job = self.model_copy(update={"target": target})
        job._is_whole = True
        return job

    def from_file(self, path: Path, options: Sequence[str] = ()) -> Self:
        job = self.in_folder(path.parent)
        job._source, job._options = path.absolute(), tuple(options)
        return job

    def with_spaces(self, names: Sequence[str]) -> Self:
        """This job with the parameters of these ready spaces, and no others, under its own."""
        if tuple(names) == self._spaces:
            return self
        own = self.parameters if self._own is None else self._own
        ready = {name: p for space in names for name, p in ready_space(space).parameters.items()}
        ours = {name: p.in_place_of(ready[name]) if name in ready else p for name, p in own.items()}
        places = {place for parameter in ours.values() for place in parameter.places}
        places |= {("env", name) for name in self.target.env}
        ready = {
            name: parameter
            for name, parameter in ready.items()
            if name in own or not (name in self.templates or places.intersection(parameter.places))
        }
        job = self.model_copy(update={"parameters": ready | ours})
        job._spaces, job._own = tuple(names), own
        return job

    def is_ready_made(self, name: str) -> bool:
        """Whether the parameter comes from a ready space alone."""
        return self._own is not None and name not in self._own

    def with_parameters(self, values: Mapping[str, Value]) -> Self:
        """This job with other values for some of its parameters."""
        parameters = dict(self.parameters)
        for name, value in values.items():
            if name not in parameters:
                raise BadInput(f"The job has no parameter '{name}'.", suggest(name, parameters))
            changed = parameters[name].model_dump(exclude_none=True) | {"default": value}
            parameters[name] = validate(Parameter, changed, f"Parameter '{name}'")
        job = self.model_copy(update={"parameters": parameters})
        job._options = self._options if parameters == self.parameters else None
        return job

    def expand(self, text: str) -> str:
        """Replace the declared names in braces.

        `{NAME}` stands for a parameter's value or the path of a filled-in template, and `{build}`
        for the build's folder. A job with a port also has `{host}` and `{port}`. They are replaced
        in commands, `env` values, `cwd`, `stdin`, `volumes` and templates, but not in an image's
        own command. Other braces stay as they were typed. A value stays within its one argument,
        and never reaches a shell.

        A template or the build is made when it is first named, and the job fails if that does.
        """
        return self._expand(text, [*self.templates, BUILD])

    def command(self, words: Sequence[str] | None = None) -> list[str]:
        """The target's arguments, or those of another of the job's commands."""
        products = [*self.templates, BUILD]
        arguments = self._arguments(words, products) if words else self._target_arguments(products)
        return marked(arguments, self._given_secrets())

    def secrets(self) -> set[str]:
        """Every secret that the job is known to have, to mask in what its programs print."""
        programs = filter(None, (self.load, self.build))
        commands = [*(program.command for program in programs), self.load and self.load.prepare]
        found = (secrets_in(self._arguments(words, ())) for words in commands if words)
        return self._given_secrets().union(secrets_in(self._target_arguments(())), *found)

    def argument_secrets(self) -> list[str]:
        """Those in the target's arguments, which a profile keeps."""
        return sorted(secrets_in(marked(self._target_arguments(()), self.secrets())))

    def masked(self, words: Sequence[str]) -> list[str]:
        """One of its other commands, with none of the job's secrets."""
        return redact_command(marked(self.command(words), self.secrets()))

    def _given_secrets(self) -> set[str]:
        """Those of its variables and parameters, and of the environment that it inherits."""
        found = inherited_secrets()
        if image := self.image():
            found |= secrets_among(image.env)
        for name, parameter in self.parameters.items():
            if parameter.min is None:  # A number from a range is no secret, whatever its name.
                names = filter(None, (name, parameter.env, parameter.key))
                found |= secrets_among(dict.fromkeys(names, parameter.text))
        for program in filter(None, (self.target, self.load, self.build)):
            variables = {name: self._expand(text, ()) for name, text in program.env.items()}
            # What only passes a parameter on is as public as the parameter.
            own = {n: v for n, v in variables.items() if not _BRACES.fullmatch(program.env[n])}
            cwd = self.folder / self._expand(program.cwd, ())
            found |= secrets_among(variables) | variable_secrets(own, cwd)
        return found

    def variables(self) -> dict[str, str]:
        """What the job adds to the target's environment."""
        given = {name: self.expand(value) for name, value in self.target.env.items()}
        return given | self.parameter_variables()

    def plain_variables(self) -> dict[str, str]:
        """Those of `target.env` that name no template or build."""
        products = {*self.templates, *([BUILD] if self.build else [])}
        return {
            name: self._expand(text, ())
            for name, text in self.target.env.items()
            if products.isdisjoint(match[1] for match in _BRACES.finditer(text))
        }

    def parameter_variables(self) -> dict[str, str]:
        """The variables that parameters stand for."""
        return {p.env: p.text for p in self.parameters.values() if p.env and p.words}

    def files(self) -> dict[str, Path]:
        """Each template, filled in."""
        return {name: Path(self.expand(f"{{{name}}}")) for name in self.templates}

    def build_folder(self) -> Path | None:
        return self._built(self.build) if self.build else None

    def template_text(self, name: str) -> str:
        return read_text(self._folder / self.templates[name], "template", newline="")

    def names_used(self) -> set[str]:
        """The names in braces that reach a command, directly or through a template."""
        texts = [self.target.stdin or "", *((self.load and self.load.prepare) or ())]
        for program in filter(None, (self.target, self.load)):
            texts += program.texts()
        return self._names_in(texts)

    def _names_in(self, texts: list[str]) -> set[str]:
        used: set[str] = set()
        while texts:
            for name in set(_BRACES.findall(texts.pop())) - used:
                used.add(name)
                if name in self.templates:
                    texts.append(self.template_text(name))
                elif name == BUILD and self.build:
                    texts += self.build.texts()
        return used

    def _expand(self, text: str, products: Collection[str]) -> str:
        """Only `products` are made, so that nothing is needed to make itself."""

        def replacement(match: re.Match[str]) -> str:
            name = match[1]
            if name in self.parameters:
                return self.parameters[name].text
            if name in ("host", "port") and self.target.port is not None:
                return str(getattr(self.target, name))
            if name in products and name in self.templates:
                filled = self._expand(self.template_text(name), set(products) - {name})
                return str(filled_in(self.templates[name], filled))
            if name in products and self.build:
                return str(self._built(self.build))
            return match[0]

        return _BRACES.sub(replacement, text)

    def _target_arguments(self, products: Collection[str]) -> list[str]:
        """An image's own words are never expanded."""
        words = self.target.command
        given = self._arguments(words, products) if words else []
        image = self.image()
        return contained.image_command(image, given) if image and not self._is_whole else given

    def _arguments(self, words: Sequence[str], products: Collection[str]) -> list[str]:
        arguments: list[str] = []
        for word in words:
            whole = _BRACES.fullmatch(word)
            parameter = self.parameters.get(whole[1]) if whole else None
            arguments += parameter.words if parameter else [self._expand(word, products)]
        if not arguments:
            raise BadInput("A switch left a command empty.", "Name a program to run.")
        return arguments

    def _built(self, build: Build) -> Path:
        names = list(self.templates)
        recipe = Recipe(
            command=self._arguments(build.command, names),
            cwd=(self._folder / self._expand(build.cwd, names)).resolve(),
            env={name: self._expand(value, names) for name, value in build.env.items()},
            inputs=build.inputs and [self._expand(path, names) for path in build.inputs],
        )
        with masking_errors(self.secrets()):
            return self._products.build(recipe, build.timeout)

    def cwd(self, program: Target | Load | None = None) -> Path:
        """The folder that the target, or the load, runs in, as that program names it."""
        if image := self._image_of(program):
            inside = os.path.join("/", image.workdir, self.expand(self.target.cwd))
            return Path(os.path.normpath(inside))
        folder = self._folder / self.expand((program or self.target).cwd)
        if not (os.path.isdir(folder) and os.access(folder, os.X_OK)):
            raise BadInput(f"Cannot enter the folder {folder}.", "Create it, or correct 'cwd'.")
        return folder

    def environment(self, program: Target | Load | None = None) -> dict[str, str]:
        """The whole environment of the target, or of the load."""
        program = program or self.target
        image = self._image_of(program)
        environment = contained.image_environment(image) if image else inherited_environment()
        if "PWD" in environment and not (image or os.path.samefile(self.cwd(program), ".")):
            environment["PWD"] = os.path.realpath(self.cwd(program))  # as `cd` would
        if isinstance(program, Load):
            return environment | {name: self.expand(value) for name, value in program.env.items()}
        for parameter in self.parameters.values():
            environment.pop(parameter.env or "", None)  # a switch that is off unsets it
        return environment | self.variables()

    def executable(self) -> Path:
        """The absolute path of the target's program in `root`. Raises BadInput if there is none."""
        return self.find(self.command()[0], self.target)

    def find(self, name: str, program: Target | Load) -> Path:
        """The file that `name` means in the folder and environment of the target or the load."""
        search_path = self.environment(program).get("PATH", os.defpath)
        if self._image_of(program):
            contained.check_sources(self.volumes())
            return contained.find_in(self.root(), name, self.cwd(program), search_path)
        return find_program(name, self.cwd(program), search_path)

    def _image_of(self, program: Target | Load | None) -> Image | None:
        return None if isinstance(program, Load) else self.image()

    def stdin(self) -> Path | None:
        """The file that the target reads as standard input, if the job names one."""
        return self._folder / self.expand(self.target.stdin) if self.target.stdin else None
