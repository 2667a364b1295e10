"""The settings of the cost model that a manifest decides."""

from enclavelab.core.errors import BadInput
from enclavelab.platforms import Calling, FileKind, Settings, conflicts
from enclavelab.platforms.catalog import specs
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.keys import BY_SETTING, ENCLAVE_SIZE, RESPONDERS, is_encrypted
from enclavelab.runtimes.gramine.manifest.files import FileRules, is_host_file
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.writing.usage import holder
from enclavelab.runtimes.reading.configuration import place, shown


def with_manifest(settings: Settings, manifest: Manifest) -> tuple[Settings, list[str]]:
    """The settings with the manifest's values, and a sentence for each that was not taken.

    What the user set wins. A manifest decides the sizes of the enclave and the stack, EDMM,
    preheating, exitless calls and their responders, pointer checks, and a mocked `sched_yield`.
    A key that it leaves out has Gramine's default.
    """
    if settings.runtime != "gramine":
        raise BadInput(
            f"{manifest.path} is Gramine's, so it cannot go with the runtime {settings.runtime}.",
            "Use --runtime gramine on an SGX platform, or leave out --manifest.",
        )
    notes, taken, calling = [], {}, settings.calling
    if (responders := manifest.number(RESPONDERS)) is not None:
        wanted: Calling = "exitless" if responders else "exit"
        if calling == "exit" and "calling" not in settings.overridden:
            calling = wanted
        elif calling != wanted:
            notes.append(_contradiction(manifest, f"--calling {calling}", RESPONDERS.name))
    for name, known in BY_SETTING.items():
        key, value = known.name, manifest.number(known)
        if name == "recovery" and not any(map(is_encrypted, manifest.get(key) or ())):
            continue
        if name == "responders" and (calling != "exitless" or value == 0) and value is not None:
            continue
        if name in settings.overridden:
            if value not in (None, settings.values[name]):
                notes.append(_contradiction(manifest, f"--set {name}", key))
        elif value is None:
            notes.append(f"{key} is not known from {manifest.path}, so it is priced as unset.")
        elif not specs()[name].min <= value <= specs()[name].max:
            where = place(manifest.path, manifest.line(key), key)
            raise BadInput(f"{where}: that size cannot be priced.", "Use one that a machine has.")
        else:
            taken[name] = float(value)
    if manifest.edmm and "edmm" not in taken and manifest.line(ENCLAVE_SIZE.name) is None:
        taken.pop("enclave_bytes", None)  # the default of 1024G is for EDMM alone
    changed = settings.model_copy(
        update={
            "calling": calling,
            "values": settings.values | taken,
            "ends": {name: ends for name, ends in settings.ends.items() if name not in taken},
        }
    )
    try:
        conflicts.check(changed)
    except BadInput as error:
        raise BadInput(f"{manifest.path}: {error.cause}", error.fix) from error
    return changed, notes


def with_file_kinds(
    settings: Settings, manifest: Manifest, profile: Profile
) -> tuple[Settings, list[str]]:
    """With a mount for each of the profile's files that would otherwise be priced as another kind.

    The user's own mounts win, and each that contradicts the manifest gets a sentence. A file that
    the manifest does not cover is priced as usual.
    """
    rules, model = FileRules(manifest, profile.run.cwd, profile.root), settings.model()
    mounts: dict[str, FileKind] = {}
    notes = {}
    # A folder comes before what is in it, which takes its kind unless it has a mount of its own.
    for file in sorted(profile.files, key=lambda file: file.path):
        if not (is_host_file(file.path) and (file.found or file.created)):
            continue
        cover = rules.cover(file.path, made=file.created)
        usual = model.file_kind(file.path, file.writable or file.written)
        if own := holder(file.path, settings.mounts):
            if cover and cover.kind != usual and not file.directory:
                notes[own] = (
                    f"--mount {own}={usual} is used in place of "
                    f"{place(manifest.path, manifest.line(cover.key))}, "
                    f"by which {file.path} is {cover.kind}."
                )
            continue
        kind = cover.kind if cover else usual
        if kind != mounts.get(holder(file.path, mounts) or "", usual):
            mounts[file.path] = kind
    return settings.model_copy(update={"mounts": mounts | settings.mounts}), list(notes.values())


def _contradiction(manifest: Manifest, option: str, key: str) -> str:
    value = manifest.written(key)
    stated = f"the default {key}" if value is None else f"{key} = {shown(value)}"
    return f"{option} is used in place of {stated} ({place(manifest.path, manifest.line(key))})."
