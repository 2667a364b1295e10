"""From a request to the manifest template."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import KIB, counted
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.sizing import hardware_threads
from enclavelab.profiles.workers import working
from enclavelab.results.configuration import ConfigurationFile, Value
from enclavelab.runtimes.configuring.request import Draft, Request
from enclavelab.runtimes.gramine.data.extracting import Source
from enclavelab.runtimes.gramine.data.plan import private_names
from enclavelab.runtimes.gramine.data.trial_keys import manifests_with_key
from enclavelab.runtimes.gramine.deploying.deployment import with_deployment
from enclavelab.runtimes.gramine.deploying.service import sgx_values
from enclavelab.runtimes.gramine.keys import EDMM, ENCLAVE_SIZE, size_bytes
from enclavelab.runtimes.gramine.writing import guidance, images, on_demand, provisioning
from enclavelab.runtimes.gramine.writing.files import file_entries, identity_entries, variables
from enclavelab.runtimes.gramine.writing.fixes import fixed_variables, with_fixed_keys, with_fixes
from enclavelab.runtimes.gramine.writing.given_keys import given_edmm, with_keys
from enclavelab.runtimes.gramine.writing.layout import RESOLVER, Layout, lay_out
from enclavelab.runtimes.gramine.writing.on_demand import with_locale_data
from enclavelab.runtimes.gramine.writing.program import (
    environment_entries,
    program_of,
    start_entries,
)
from enclavelab.runtimes.gramine.writing.protection import protect, protection_notes
from enclavelab.runtimes.gramine.writing.sizes import sizes, switches
from enclavelab.runtimes.gramine.writing.template import Item, Jinja, KeyEntry, literal, render
from enclavelab.runtimes.gramine.writing.usage import Use, used_paths

_BACKENDS = {"gramine-direct": True, "gramine-sgx": False}
# An allowance: Gramine keeps the manifest's text, its parsed form and a list of the hashes.
_TRUSTED_FILE_BYTES = KIB
_ARENAS = "MALLOC_ARENA_MAX"


def manifest_template(request: Request, edmm: bool | None = None) -> str:
    """The text of NAME.manifest.template. It writes nothing."""
    return draft(request, edmm).files[0].text


def choice_keys(
    settings: Settings, profiles: Sequence[Profile], least_threads: int = 0
) -> dict[str, object]:
    """The keys that follow from the settings and the program's size, as `draft` writes them."""
    request, known = with_fixes(Request(profiles, settings))
    held = _held_bytes_once(request, profiles)
    fixed = {name: pair for name, pair in fixed_variables(known).items() if name == _ARENAS}
    arenas = fixed[_ARENAS][0] if fixed else None
    sized = sizes(settings, request.profiles, held, arenas, least_threads)
    found = {each.key: each.value for each in (*sized.entries, *switches(settings, sized.edmm))}
    fixed |= sized.environment
    return found | {f"loader.env.{name}": text for name, (text, _) in fixed.items()}


def draft(request: Request, edmm: bool | None = None) -> Draft:
    """`edmm` is what a backend will set that key to afterwards. Other keys follow from it."""
    request, known = with_fixes(request)
    direct, given = _is_direct(request), request.env
    uses = with_locale_data(used_paths(request.profiles), request)
    program = program_of(request.profiles)
    protection = protect(request, program, uses, direct)
    start, layout, plan = protection.start, protection.layout, protection.plan
    uses = start.with_files(uses)
    own = {**given, **request.private_env, **dict.fromkeys(request.pass_env, "")}
    fixed = fixed_variables(known)
    usual = images.variables_of(request) | fixed
    arenas = own.get(_ARENAS, usual[_ARENAS][0] if _ARENAS in usual else None)
    sized = sizes(request.settings, request.profiles, _held_bytes(layout), arenas)
    if sized.too_large and request.directory and ENCLAVE_SIZE.name not in request.keys:
        raise sized.too_large
    fixed |= sized.environment
    if on_demand.PYTHON in on_demand.directories(uses, request.root).values():
        reason = "Python's modules are read-only here, so it cannot save their bytecode."
        fixed["PYTHONDONTWRITEBYTECODE"] = ("1", reason)
    chosen = (given_edmm(request.keys), edmm, sized.edmm)
    edmm = next(each for each in chosen if each is not None)
    environment = environment_entries(request, start, uses, fixed)
    if protection.needs_key_server:
        environment = provisioning.with_provisioning(environment, direct)
    entries = [
        *start_entries(request, start.program),
        *environment,
        *with_fixed_keys([*sized.entries, *_features(request, uses, edmm)], known),
        *(identity_entries(plan) if plan and not direct else ()),
        *file_entries(protection),
    ]
    named = ["LD_LIBRARY_PATH", *fixed, *given, *request.pass_env, *request.private_env]
    said = [
        *(note for each in known for note in each.notes()),
        *protection_notes(protection),
        *images.notes(request, uses, layout.secrets),
        *guidance.notes(request, program, uses, layout, named),
        *sized.notes,
    ]
    jinja = variables(protection, bool(request.settings.values["recovery"]))
    if request.keys:
        entries, changes = with_keys(entries, jinja, request)
        said[:0] = changes
    processors = counted(hardware_threads(request.settings), "processor")
    heading = (
        f"A manifest template for Gramine 1.8 or later, written by enclavelab. Its sizes are "
        f"predicted from {counted(len(request.profiles), 'native run')}, for "
        f"{request.settings.platform} with {processors}."
    )
    if jinja:
        heading += " Keep the comments that are in braces: they instruct gramine-manifest."
    text = render([heading, *said], entries, jinja, request.root)
    name = request.name
    files = [ConfigurationFile(name=f"{name}.manifest.template", text=text)]
    only_direct = bool(shutil.which("gramine-direct")) and not shutil.which("gramine-sgx")
    no_sgx = only_direct if direct is None else direct
    if image := request.profiles[0].run.image:
        source = Source(image=image, folders=images.expected_folders(uses, request.root))
        files.append(ConfigurationFile(name=f"{name}.image.json", text=source.text()))
    if plan:
        files.append(ConfigurationFile(name=f"{name}.data.json", text=plan.text()))
    fetches_key = protection.needs_key_server and not no_sgx
    if fetches_key or (protection.needs_key_server and image):  # A container is always for SGX.
        files.append(provisioning.server_script(name))
    commands = guidance.next_commands(request, program, plan, no_sgx, is_fixed=direct is not None)
    trial = []
    blanked = manifests_with_key(plan.store) if plan and not no_sgx else []
    said += (f"Emptied {path}, which held your key." for path in blanked)
    if direct is None and no_sgx:
        said.append("gramine-sgx is not installed here. To see its steps, add --on gramine-sgx.")
    elif direct is None and not plan:  # with data to encrypt, each loader has its own manifest
        trial = ["gramine-direct", *commands[-1][1:]]
    elif direct is None:
        said.append("To try it without SGX first, configure with --on gramine-direct.")
    sized_as = sgx_values(entries)
    written = Draft(
        files,
        [_value(entry) for entry in entries],
        said,
        commands,
        has_keys=True,
        private_files={f"{name}.start": start.script} if start.script else {},
        private_names=private_names(name),
        holds_secrets=bool(plan and plan.has_key),
        enclave_bytes=size_bytes(str(sized_as.get(ENCLAVE_SIZE.name))),
        edmm=sized_as.get(EDMM.name) is True,
        blanked=blanked,
        key_steps=list(guidance.key_steps(request)) if fetches_key else [],
        host_step=None if no_sgx else guidance.host_step(request, commands[-1]),
        other_steps=list(guidance.other_steps(name, plan, no_sgx)),
        encrypted=layout.encrypted_mounts(),
        host_readable=layout.host_readable,
        starts_enclave=not no_sgx,
        trial_command=trial,
    )
    return with_deployment(written, request, entries, protection, sized.least_bytes)


def _is_direct(request: Request) -> bool | None:
    """None if the template is to serve both loaders."""
    if request.settings.calling not in ("exit", "exitless"):
        raise BadInput(
            f"Gramine has no {request.settings.calling} calls.", "Use --calling exit or exitless."
        )
    if request.on is None:
        return None
    if request.on not in _BACKENDS:
        raise BadInput(f"A manifest cannot run on '{request.on}'.", suggest(request.on, _BACKENDS))
    return _BACKENDS[request.on]


def _held_bytes_once(request: Request, profiles: Sequence[Profile]) -> int:
    """Of the settings, only the mounts change it. Inside `working`, the files are laid out once."""

    def make() -> int:
        with suppress(BadInput):  # The files can have no manifest, and configure will say why.
            # With no C library, no module is read for its libraries. Each would add only a KiB.
            program = replace(program_of(profiles), libc=None, supplied=())
            return _held_bytes(lay_out(request, program, used_paths(profiles)))
        return 0

    mounts = (*request.settings.mounts.items(), *request.fixed_paths)
    with working() as workers:
        return workers.once(("held", *map(workers.identity, profiles), mounts), make)


def _held_bytes(layout: Layout) -> int:
    """What the library OS keeps in the enclave for the files."""
    folders = (path for path in layout.trusted if path.endswith("/"))
    below = sum(1 for path in folders for _ in on_demand.files_below(path, layout.root))
    # A tmpfs file's buffer doubles as it grows, and the old one is freed only after the copy.
    return (len(layout.trusted) + below) * _TRUSTED_FILE_BYTES + 3 * layout.tmpfs_bytes


def _value(entry: KeyEntry) -> Value:
    match entry.value:
        case [Item(), *_] as items:
            count = sum(isinstance(i, Item) and i.when != "not has_recovery" for i in items)
            shown = counted(count, "entry", "entries")
        case Jinja() if entry.insecure:
            shown = "(your key)"
        case str(text):
            shown = text
        case other:
            shown = literal(other)
    return Value(key=entry.key, value=shown, reason=entry.reason, insecure=entry.insecure)


def _features(request: Request, uses: Mapping[str, Use], edmm: bool) -> Iterator[KeyEntry]:
    """The keys that turn on what the program was seen to need, or what the user asked for."""
    if any(profile.run.port for profile in request.profiles) or guidance.called(request, "listen"):
        yield KeyEntry(
            "sys.enable_sigterm_injection", True, "Lets the host stop the server cleanly."
        )
    if guidance.called(request, "flock"):
        yield KeyEntry("sys.experimental__enable_flock", True, "The program uses flock.")
    if RESOLVER in uses:
        reason = f"The program resolves names, and Gramine gives it a checked copy of {RESOLVER}."
        yield KeyEntry("sys.enable_extra_runtime_domain_names_conf", True, reason)
    yield from switches(request.settings, edmm or any(p.endswith("/libjvm.so") for p in uses))
    if "eventfd" in request.insecure:
        reason = "As you asked, the host keeps eventfd counters, so that processes can share them."
        yield KeyEntry("sys.insecure__allow_eventfd", True, reason, insecure=True)
    if "debug" in request.insecure:
        yield KeyEntry("sgx.debug", True, "As you asked, the host can read the enclave.", True)
    else:
        yield KeyEntry("sgx.debug", False, "Keep this off: the host can read a debug enclave.")
