"""From a request to the manifest template."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from enclavelab.configure.gramine import on_demand
from enclavelab.configure.gramine.features import feature_entries
from enclavelab.configure.gramine.files import THROWAWAY_KEY, file_entries, is_encrypted, variables
from enclavelab.configure.gramine.given_keys import given_edmm, with_keys
from enclavelab.configure.gramine.layout import Layout, lay_out
from enclavelab.configure.gramine.notes import notes
from enclavelab.configure.gramine.plain_files import plain_files
from enclavelab.configure.gramine.program import environment_entries, program_of, start_entries
from enclavelab.configure.gramine.sizes import sizes
from enclavelab.configure.gramine.template import Entry, Item, literal, render
from enclavelab.configure.gramine.usage import used_paths
from enclavelab.configure.request import Draft, Request
from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import KIB, counted
from enclavelab.results.configuration import ConfigurationFile, Value
from enclavelab.sizing import hardware_threads

MAIN_FILE = "{name}.manifest.template"

_BACKENDS = {"gramine-direct": True, "gramine-sgx": False}
# An allowance: Gramine keeps the manifest's text, its parsed form and a list of the hashes.
_TRUSTED_FILE_BYTES = KIB


@dataclass(frozen=True)
class ManifestOptions:
    """What a backend knows beyond the request."""

    environment: Mapping[str, str] = field(default_factory=dict)
    """The job's own variables, with their values."""
    direct: bool | None = None
    """True for a throw-away key, False for the sealing key. By default the template decides."""
    edmm: bool | None = None
    """What the backend will set it to afterwards. Other keys follow from it."""


def manifest_template(request: Request, options: ManifestOptions | None = None) -> str:
    """The text of NAME.manifest.template. It writes nothing."""
    return draft(request, options).files[0].text


def draft(request: Request, options: ManifestOptions | None = None) -> Draft:
    options = options or ManifestOptions()
    direct = _is_direct(request, options)
    given = {**options.environment, **request.env}
    uses = used_paths(request.profiles)
    program = program_of(request.profiles[0].run)
    layout = lay_out(request, program, uses)
    arenas = "" if "MALLOC_ARENA_MAX" in request.pass_env else given.get("MALLOC_ARENA_MAX")
    sized = sizes(request, _held_bytes(layout), arenas)
    fixed = dict(sized.environment)
    if on_demand.PYTHON in on_demand.directories(uses).values():
        fixed["PYTHONDONTWRITEBYTECODE"] = ("1", "Python cannot write beside trusted modules.")
    chosen = (given_edmm(request.keys), options.edmm, sized.edmm)
    edmm = next(each for each in chosen if each is not None)
    entries = [
        *start_entries(request, program),
        *environment_entries(request, given, uses, fixed),
        *sized.entries,
        *feature_entries(request, uses, edmm),
        *file_entries(layout, program, direct),
    ]
    named = ["LD_LIBRARY_PATH", *fixed, *given, *request.pass_env]
    plain = plain_files(layout, uses)
    said = [*notes(request, program, uses, layout, plain, named), *sized.notes]
    jinja = variables(layout, program, direct)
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
    flags = ["-Ddirect=1"] if no_sgx and direct is None and is_encrypted(layout) else []
    manifest, key_file = f"{name}.manifest", None
    commands = [["gramine-manifest", *flags, files[0].name, manifest]]
    if not no_sgx:
        commands.append(["gramine-sgx-sign", "--manifest", manifest, "--output", f"{manifest}.sgx"])
    elif plain.older:
        key_file = f"{name}.throwaway.key"
        files.append(ConfigurationFile(name=key_file, text=THROWAWAY_KEY))
    if moves := plain.commands(key_file):
        said.append("The commands below keep each plain original, with .plain added to its name.")
    arguments = program.argv[1:] if "argv" in request.insecure else []
    commands += [*moves, ["gramine-direct" if no_sgx else "gramine-sgx", name, *arguments]]
    if direct is None and no_sgx:
        said.append("gramine-sgx is not installed here. For its commands, give --on gramine-sgx.")
    elif direct is None:
        said.append("For the commands to try it without SGX, give --on gramine-direct.")
    return Draft(files, [_value(entry) for entry in entries], said, commands, has_keys=True)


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
    below = sum(1 for path in layout.trusted for _ in on_demand.files_below(path))
    # A tmpfs file's buffer doubles as it grows, and the old one is freed only after the copy.
    return (len(layout.trusted) + below) * _TRUSTED_FILE_BYTES + 3 * layout.tmpfs_bytes


def _value(entry: Entry) -> Value:
    match entry.value:
        case [Item(), *_] as items:
            shown = counted(len(items), "entry", "entries")
        case str(text):
            shown = text
        case other:
            shown = literal(other)
    return Value(key=entry.key, value=shown, reason=entry.reason, insecure=entry.insecure)
