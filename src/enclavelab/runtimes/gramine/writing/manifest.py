"""From a request to the manifest template."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import KIB, counted
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.sizing import hardware_threads
from enclavelab.results.configuration import ConfigurationFile, Value
from enclavelab.runtimes.configuring.request import Draft, Request
from enclavelab.runtimes.gramine.writing import on_demand, provisioning, steps
from enclavelab.runtimes.gramine.writing.c_library import with_locale_data
from enclavelab.runtimes.gramine.writing.features import feature_entries
from enclavelab.runtimes.gramine.writing.files import file_entries, identity_entries, variables
from enclavelab.runtimes.gramine.writing.given_keys import given_edmm, with_keys
from enclavelab.runtimes.gramine.writing.layout import Layout, lay_out
from enclavelab.runtimes.gramine.writing.notes import notes
from enclavelab.runtimes.gramine.writing.program import (
    environment_entries,
    program_of,
    start_entries,
)
from enclavelab.runtimes.gramine.writing.protection import protect, protection_notes
from enclavelab.runtimes.gramine.writing.sizes import sizes, switches
from enclavelab.runtimes.gramine.writing.template import Entry, Item, literal, render
from enclavelab.runtimes.gramine.writing.usage import used_paths

MAIN_FILE = "{name}.manifest.template"
TAKES_SECRETS = True

_BACKENDS = {"gramine-direct": True, "gramine-sgx": False}
# An allowance: Gramine keeps the manifest's text, its parsed form and a list of the hashes.
_TRUSTED_FILE_BYTES = KIB


@dataclass(frozen=True)
class ManifestOptions:
    """What a backend knows beyond the request."""

    environment: Mapping[str, str] = field(default_factory=dict)
    """The job's own variables, with their values."""
    direct: bool | None = None
    """True for gramine-direct, False for SGX. By default the template decides."""
    edmm: bool | None = None
    """What the backend will set it to afterwards. Other keys follow from it."""


def manifest_template(request: Request, options: ManifestOptions | None = None) -> str:
    """The text of NAME.manifest.template. It writes nothing."""
    return draft(request, options).files[0].text


def choice_keys(
    settings: Settings, profiles: Sequence[Profile], least_threads: int = 0
) -> dict[str, object]:
    """The keys that follow from the settings and the program's size, as `draft` writes them."""
    request, held = Request(profiles, settings), 0
    with suppress(BadInput):  # The files can have no manifest, and configure will say why.
        # With no C library, no module is read for its libraries. Each would add only a KiB.
        program = replace(program_of(profiles[0].run), libc=None)
        held = _held_bytes(lay_out(request, program, used_paths(profiles)))
    sized = sizes(settings, profiles, held, None, least_threads)
    found = {each.key: each.value for each in (*sized.entries, *switches(settings, sized.edmm))}
    return found | {f"loader.env.{name}": text for name, (text, _) in sized.environment.items()}


def draft(request: Request, options: ManifestOptions | None = None) -> Draft:
    options = options or ManifestOptions()
    direct = _is_direct(request, options)
    given = {**options.environment, **request.env}
    uses = with_locale_data(used_paths(request.profiles), request, given)
    program = program_of(request.profiles[0].run)
    start, layout, plan = protect(request, program, uses, given, direct)
    uses = start.with_files(uses)
    known = {**given, **request.private_env, **dict.fromkeys(request.pass_env, "")}
    arenas = known.get("MALLOC_ARENA_MAX")
    sized = sizes(request.settings, request.profiles, _held_bytes(layout), arenas)
    fixed = dict(sized.environment)
    if on_demand.PYTHON in on_demand.directories(uses).values():
        fixed["PYTHONDONTWRITEBYTECODE"] = ("1", "Python cannot write beside trusted modules.")
    chosen = (given_edmm(request.keys), options.edmm, sized.edmm)
    edmm = next(each for each in chosen if each is not None)
    environment = environment_entries(request, start.public_variables, uses, fixed)
    if plan and plan.has_key and not direct:
        environment = provisioning.with_provisioning(environment, direct)
    entries = [
        *start_entries(request, start.program),
        *environment,
        *sized.entries,
        *feature_entries(request, uses, edmm),
        *(identity_entries(plan) if plan and not direct else ()),
        *file_entries(layout, start.program, plan, direct),
    ]
    named = ["LD_LIBRARY_PATH", *fixed, *given, *request.pass_env, *request.private_env]
    said = [
        *protection_notes(start, layout, plan, direct),
        *notes(request, program, uses, layout, named),
        *sized.notes,
    ]
    jinja = variables(layout, start.program, plan, direct)
    if "has_recovery" in jinja and not request.settings.values["recovery"]:
        jinja["has_recovery"] = "false"
    if request.keys:
        entries, changes = with_keys(entries, jinja, request)
        said[:0] = changes
    processors = counted(hardware_threads(request.settings), "processor")
    heading = (
        f"A manifest template for Gramine 1.8 or later, written by enclavelab. Its sizes are "
        f"predicted from {counted(len(request.profiles), 'native run')}, for "
        f"{request.settings.platform} with {processors}."
    )
    text = render([heading, *said], entries, jinja)
    name = request.name
    files = [ConfigurationFile(name=MAIN_FILE.format(name=name), text=text)]
    no_sgx = _only_direct_is_installed() if direct is None else direct
    if plan:
        files.append(ConfigurationFile(name=f"{name}.data.json", text=plan.text()))
    if plan and plan.has_key and not no_sgx:
        files.append(provisioning.server_script(name))
    if direct is None and no_sgx:
        said.append("gramine-sgx is not installed here. For its commands, give --on gramine-sgx.")
    elif direct is None:
        said.append("For the commands to try it without SGX, give --on gramine-direct.")
    return Draft(
        files,
        [_value(entry) for entry in entries],
        said,
        steps.next_commands(request, program, plan, no_sgx, is_fixed=direct is not None),
        has_keys=True,
        private_files={f"{name}.start": start.script} if start.script else {},
        other_steps=list(steps.other_steps(name, plan, no_sgx)),
        encrypted=layout.encrypted_mounts(),
        host_readable=layout.host_readable,
    )


def _only_direct_is_installed() -> bool:
    return bool(shutil.which("gramine-direct")) and not shutil.which("gramine-sgx")


def _is_direct(request: Request, options: ManifestOptions) -> bool | None:
    if request.settings.calling not in ("exit", "exitless"):
        raise BadInput(
            f"Gramine has no {request.settings.calling} calls.", "Use --calling exit or exitless."
        )
    if options.direct is not None or request.on is None:
        return options.direct
    if request.on not in _BACKENDS:
        raise BadInput(f"A manifest cannot run on '{request.on}'.", suggest(request.on, _BACKENDS))
    return _BACKENDS[request.on]


def _held_bytes(layout: Layout) -> int:
    """What the library OS keeps in the enclave for the files."""
    folders = (path for path in layout.trusted if path.endswith("/"))
    below = sum(1 for path in folders for _ in on_demand.files_below(path))
    # A tmpfs file's buffer doubles as it grows, and the old one is freed only after the copy.
    return (len(layout.trusted) + below) * _TRUSTED_FILE_BYTES + 3 * layout.tmpfs_bytes


def _value(entry: Entry) -> Value:
    match entry.value:
        case [Item(), *_] as items:
            count = sum(isinstance(i, Item) and i.when != "not has_recovery" for i in items)
            shown = counted(count, "entry", "entries")
        case str(text):
            shown = text
        case other:
            shown = literal(other)
    return Value(key=entry.key, value=shown, reason=entry.reason, insecure=entry.insecure)
