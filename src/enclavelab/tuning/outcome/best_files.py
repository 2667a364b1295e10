"""The best configuration, as files that are ready to use.

best.toml has a [borrow] table that points to the job file for each `env` table, and for each
command or parameter with a secret. A later edit to a borrowed value therefore holds for both. With
no job file to borrow from, best.toml holds the values and only its owner can read it. The same goes
for a filled-in template or keys.toml with a secret, and for whatever comes from a file that others
cannot read.
"""

import os
import re
import stat
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError

from enclavelab import __version__
from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text
from enclavelab.core.secrets import marked, redact_text, secret_positions
from enclavelab.jobs import Job, read_job
from enclavelab.jobs.fields import Value
from enclavelab.jobs.images import absolute_reference
from enclavelab.jobs.parameters import Parameter
from enclavelab.jobs.reading import BORROW, with_borrowed
from enclavelab.jobs.settings import setters
from enclavelab.platforms.resolve import read_overrides
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.outcome.folder import BEST, set_aside, was_written, write_own

_Table = MutableMapping[str, Any]
_KEYS = "keys.toml"
_INSECURE = "# INSECURE: this configuration has "


def write_best(
    evaluation: JobEvaluation,
    config: Mapping[str, Value],
    folder: Path | str,
    study: str = "",
    notify: Callable[[str], None] = lambda _: None,
) -> list[Path]:
    """Write a job file with `config` as its defaults, then its templates filled in and its keys.

    A file that another `study` wrote, or that was edited, gets another name, and `notify` is told.
    One that may hold a secret can be read by its owner alone.
    """
    folder, configured = Path(folder), evaluation.configured(config)
    job = configured.job
    document = _job_document(evaluation, job, folder)
    whole = _borrow_secrets(document, job, folder, evaluation.secrets)
    text = tomlkit.dumps(document)
    text = re.sub(f"(?m)^{_INSECURE}.*\n", "", text)
    if risks := configured.risks:
        text = f"{_INSECURE}{', '.join(risks)}.\n{text}"
    texts = [(BEST, text, not whole or _is_private(job.source))]
    for name, path in job.files().items():
        private = _is_private(job.folder / job.templates[name])
        texts.append((path.name, read_text(path, "template", newline=""), private))
    if configured.keys:
        lines = (f"{key} = {tomlkit.item(v).as_string()}\n" for key, v in configured.keys.items())
        texts.append((_KEYS, "".join(lines), False))
    taken, written = _inputs(evaluation, job), []
    for name, text, private in texts:
        private |= redact_text(text, evaluation.secrets) != text
        written.append(write_own(folder, name, text, study, taken, private, notify))
        taken.add(os.path.realpath(written[-1]))
    if was_written(keys := folder / _KEYS) and os.path.realpath(keys) not in taken:
        set_aside(keys, notify)  # They are not this configuration's.
    return written


def _is_private(source: Path | None) -> bool:
    return bool(source and source.exists() and not source.stat().st_mode & stat.S_IROTH)


def _borrow_secrets(document: _Table, job: Job, folder: Path, known: frozenset[str]) -> bool:
    """Refer to the original for what may be secret. False if some is not there, and so stays."""
    ours = _secret_keys(job, known)
    theirs: Mapping[str, object] = {}
    with suppress(BadInput):
        theirs = _secret_keys(read_job(job.source), known) if job.source else {}
    borrowed = []
    for key in ours:
        part, _, inner = key.partition(".")
        if ours[key] == theirs.get(key) and inner in document.get(part, ()):
            del document[part][inner]
            borrowed.append(key)
    if borrowed and job.source:
        way = os.path.relpath(os.path.realpath(job.source.parent), os.path.realpath(folder))
        document[BORROW] = {os.path.join(way, job.source.name): borrowed}
    return len(borrowed) == len(ours)


def _secret_keys(job: Job, known: frozenset[str]) -> dict[str, object]:
    found: dict[str, object] = {}
    for part, program in ("target", job.target), ("load", job.load), ("build", job.build):
        for key in ("env", "command", "prepare"):
            value = getattr(program, key, None)
            if value and (key == "env" or secret_positions(marked(value, known))):
                found[f"{part}.{key}"] = value
    for name, parameter in job.parameters.items():
        if not parameter.varies and redact_text(parameter.text, known) != parameter.text:
            found[f"parameters.{name}"] = parameter
    return found


def _inputs(evaluation: JobEvaluation, job: Job) -> set[str]:
    paths = [job.source, evaluation.manifest, job.stdin()]
    paths += [job.folder / path for path in job.templates.values()]
    root = job.root()
    paths += [Path(root.host(job.cwd() / word)) for word in job.command()]
    if job.load:
        paths += [job.cwd(job.load) / word for word in job.command(job.load.command)]
    # Beside a template, a file with the name of its result is likely the one it was made from.
    paths += [(job.folder / job.templates[n]).with_name(p.name) for n, p in job.files().items()]
    return {os.path.realpath(path) for path in paths if path and os.path.lexists(path)}


def _job_document(evaluation: JobEvaluation, job: Job, folder: Path) -> tomlkit.TOMLDocument:
    document = tomlkit.document()
    if job.source:
        # If it was moved or spoilt during the search, only its comments are lost.
        with suppress(BadInput, ParseError):
            document = tomlkit.parse(read_text(job.source, "TOML"))
            if BORROW in document:
                document = tomlkit.parse(
                    tomlkit.dumps(with_borrowed(document.unwrap(), job.source))
                )
    wanted = job.model_dump(mode="json", exclude_defaults=True, exclude={"parameters", "tune"})
    wanted["release"] = __version__
    _move(wanted, job, folder)
    if job.target.image and isinstance(target := document.get("target"), dict):
        target["image"] = wanted["target"]["image"]  # Validating the document may open it.
    try:
        written = Job.model_validate(document.unwrap())
    except ValueError:
        document, before = tomlkit.document(), {}
    else:
        before = written.model_dump(mode="json", exclude_defaults=True)
    _update(document, before, wanted)
    parameters = document.setdefault("parameters", tomlkit.table())
    for name, parameter in _parameters(evaluation, job).items():
        _set_parameter(parameters, name, parameter)
    objective = evaluation.plan.objective
    tune = document.setdefault("tune", tomlkit.table())
    tune.pop("minimize" if objective.maximize else "maximize", None)
    _set(tune, "maximize" if objective.maximize else "minimize", objective.metric)
    if objective.limits:
        _set(tune, "limits", list(objective.limits))
    if (job.spaces and tune.get("space") != job.spaces[0]) or len(job.spaces) > 1:
        _set(tune, "space", list(job.spaces))
    return document


def _parameters(evaluation: JobEvaluation, job: Job) -> dict[str, Parameter]:
    """With what the command line set, without which the best would be another configuration."""
    options, parameters = evaluation.settings, dict(job.parameters)
    given: dict[str, Any] = {name: vars(options).get(name) for name in sorted(options.chosen())}
    if isinstance(options.platform, str | Path):
        is_file = os.path.isfile(options.platform)
        given["platform"] = os.path.abspath(options.platform) if is_file else options.platform
    else:
        given.pop("platform", None)  # one made in Python has no name to find it by
    for name, number in read_overrides(options.overrides).items():
        given[options.canonical(name)] = int(number) if number.is_integer() else number
    by_key = {parameter.key: name for name, parameter in parameters.items()}
    places = [("setting", n, v, setters(job).get(n)) for n, v in given.items() if v is not None]
    places += [("key", key, v, by_key.get(key)) for key, v in evaluation.configuration.items()]
    for kind, place, value, setter in places:
        name = setter or "".join(c if c.isalnum() else "_" for c in place)
        while not setter and (name in parameters or name in job.names_used()):
            name += "_"
        parameters[name] = Parameter.model_validate({"default": value, kind: place})
    return parameters


def _move(fields: dict[str, Any], job: Job, new: Path) -> None:
    """Make the job's relative paths start from the folder `new`."""

    def moved(path: str) -> str:
        if os.path.isabs(job.expand(path)):
            return path
        way = os.path.relpath(os.path.realpath(job.folder), os.path.realpath(new))
        return path if way == "." else way if path == "." else os.path.join(way, path)

    on_host = ("load", "build") if job.target.image else ("target", "load", "build")
    if job.target.image:
        fields["target"]["image"] = absolute_reference(job.target.image, job.folder)
    if job.target.volumes:
        fields["target"]["volumes"] = [
            each if each.startswith("~") else moved(each) for each in job.target.volumes
        ]
    for program in (fields[name] for name in on_host if name in fields):
        if (cwd := moved(program.get("cwd", "."))) != ".":
            program["cwd"] = cwd
    if job.target.stdin:
        fields["target"]["stdin"] = moved(job.target.stdin)
    if job.templates:
        fields["templates"] = {name: moved(path) for name, path in job.templates.items()}


def _update(table: _Table, before: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Only what differs is touched, so the rest keeps its spelling and its comments."""
    for key, value in wanted.items():
        if value == before.get(key):
            continue
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            _update(table[key], before.get(key, {}), value)
        else:
            table[key] = value


def _set(table: _Table, key: str, value: object) -> None:
    if table.get(key) != value:
        table[key] = value


def _set_parameter(table: _Table, name: str, parameter: Parameter) -> None:
    fields = parameter.model_dump(mode="json", exclude_defaults=True)
    written = table.get(name)
    if isinstance(written, dict):
        if parameter.varies:
            written["default"] = parameter.value
            return
        if written.get("default") == parameter.value and written.keys() == fields.keys():
            return
    elif isinstance(written, Value) and written == parameter.value:
        return
    inline = tomlkit.inline_table()
    inline.update(fields)
    table[name] = inline
