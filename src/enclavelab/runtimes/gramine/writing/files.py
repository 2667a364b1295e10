"""The manifest's mounts, file lists and key."""

from collections.abc import Iterator, Mapping

from enclavelab.jobs.root import Root
from enclavelab.runtimes.gramine.data.pf_crypt import THROWAWAY_KEY
from enclavelab.runtimes.gramine.data.plan import DataPlan
from enclavelab.runtimes.gramine.writing import provisioning
from enclavelab.runtimes.gramine.writing.images import HOSTS, HOSTS_COPY, NULL_DEVICE, engine_files
from enclavelab.runtimes.gramine.writing.layout import Layout
from enclavelab.runtimes.gramine.writing.on_demand import data_mounts
from enclavelab.runtimes.gramine.writing.program import RUNTIME_MOUNTS, START_SCRIPT
from enclavelab.runtimes.gramine.writing.protection import Protection
from enclavelab.runtimes.gramine.writing.template import ROOT, Item, Jinja, KeyEntry, uri

_HAS_LIBC = ("has_libc", "has_second_libc")
FINISHED_MARK = "/gramine/encrypted"
SEALING_KEY = "_sgx_mrsigner"
# Gramine 1.8 refuses the parameter, and tells a template nothing of its version.
_HAS_RECOVERY = (
    "gramine.libos is not defined or 'enable_recovery'.encode() in gramine.libos.read_bytes()"
)
# Asked for with -Ddirect=1, or rendered by a Gramine that was built without SGX.
_DIRECT = (
    "(direct | default('') | string | lower) in ['1', 'true'] or (direct is not defined "
    "and gramine.pkglibdir is defined and gramine.pkglibdir.is_dir is defined "
    "and gramine.pkglibdir.is_dir() and not (gramine.pkglibdir / 'sgx').is_dir())"
)


def variables(protection: Protection, recovery: bool) -> dict[str, str]:
    """What the template finds out as it is rendered."""
    program, plan, direct = protection.start.program, protection.plan, protection.direct
    found = {}
    if protection.layout.root.is_image:
        found[ROOT] = f"{ROOT} | default('')"
    for number, libc in enumerate(program.supplied):
        folder = _runtime_folder(libc)
        found[_HAS_LIBC[number]] = f"{folder}.is_dir is not defined or {folder}.is_dir()"
    if encrypted := protection.layout.encrypted_mounts():
        found["has_recovery"] = _HAS_RECOVERY if recovery else "false"
    if direct is None and (plan or encrypted):
        found["no_sgx"] = _DIRECT
    if plan and plan.has_key and direct is not False:
        found["key_file"] = _jinja_text(plan.store.key_file)
    return found


def file_entries(protection: Protection) -> list[KeyEntry]:
    """Without a plan, each encrypted mount is in place and has the sealing key."""
    program, layout = protection.start.program, protection.layout
    plan, direct, root = protection.plan, protection.direct, layout.root
    mounts, trusted = list(_mounts(layout, plan, direct)), _listed(layout.trusted, root)
    if plan and protection.needs_key_server:
        mount, listing = provisioning.certificate_items(plan.store, direct)
        mounts.append(mount)
        trusted.append(listing)
    for libc, place, when in zip(program.supplied, RUNTIME_MOUNTS, _HAS_LIBC, strict=False):
        folder = f"file:{{{{ {_runtime_folder(libc)} }}}}"
        reason = "Gramine's build of the C library, if this installation of Gramine has one."
        mounts.append(Item({"path": place, "uri": Jinja(folder)}, reason, when))
        trusted.insert(0, Item(Jinja(f"{folder}/"), reason, when))
    if "glibc" in program.supplied:
        mounts += data_mounts([*layout.trusted, *layout.allowed], root)
    entries, where = [], "in the image" if root.is_image else "on the host"
    if root.is_image:
        reason = (
            "Where the image's files are. In its container that is /. Anywhere else, give "
            f"gramine-manifest the folder that 'enclavelab extract' makes, as -D{ROOT}=FOLDER."
        )
        entries.append(KeyEntry("fs.root.uri", uri("/", root), reason))
    if HOSTS in engine_files(root):
        reason = f"A container's own {HOSTS} changes at each start, so it could not be trusted."
        mounts.append(Item({"path": HOSTS, "uri": uri(HOSTS_COPY, root)}, reason))
        trusted.append(Item(uri(HOSTS_COPY, root), f"In place of {HOSTS}."))
    reason = (
        "The image links this file to standard output or error. Gramine cannot do that, so what "
        "is written here is discarded."
    )
    mounts += (Item({"path": path, "uri": NULL_DEVICE}, reason) for path in layout.discarded)
    allowed = _listed(layout.allowed, root)
    allowed += [Item(NULL_DEVICE)] if layout.discarded else []
    lists = "sgx.trusted_files" + " or sgx.allowed_files" * bool(allowed)
    reason = (
        f"Files have the same paths as {where}. The program can open only the files listed in "
        f"{lists}, and those on an encrypted or tmpfs mount."
    )
    entries += [KeyEntry("fs.mounts", mounts, reason), *_keys(layout, plan, direct)]
    reason = (
        "These files are read-only, and Gramine checks each against its hash. When one changes, "
        "render and sign the manifest again."
    )
    entries.append(KeyEntry("sgx.trusted_files", trusted, reason))
    if allowed:
        reason = "The host can read and change these files."
        entries.append(KeyEntry("sgx.allowed_files", allowed, reason, insecure=True))
    return entries


def identity_entries(plan: DataPlan) -> list[KeyEntry]:
    """The sealing key derives from the signing key and from both of these."""
    product = (
        "The product's number. Only an enclave with this number can read the data that this one "
        "seals, so never change it. configure keeps it through updates."
    )
    version = (
        "The security version. If you change it, Gramine can no longer read the data that it has "
        "sealed."
    )
    return [KeyEntry("sgx.isvprodid", plan.product_id, product), KeyEntry("sgx.isvsvn", 1, version)]


def _mounts(layout: Layout, plan: DataPlan | None, direct: bool | None) -> Iterator[Item]:
    sealing = {
        True: "throwaway",
        False: SEALING_KEY,
        None: Jinja(f"{{{{ 'throwaway' if no_sgx else '{SEALING_KEY}' }}}}"),
    }[direct]
    sealed = set(plan.sealed if plan else layout.mounts)
    for path, (kind, reason) in layout.mounts.items():
        if kind == "encrypted":
            place = f"file:{plan.store.copy_of(path)}" if plan else uri(path, layout.root)
            mount = _encrypted(path, place, sealing if path in sealed else provisioning.KEY_NAME)
            yield Item({**mount, "enable_recovery": True}, reason, "has_recovery")
            yield Item(mount, when="not has_recovery")
        elif kind == "tmpfs":
            yield Item({"type": kind, "path": path}, reason)
        else:
            yield Item({"path": path, "uri": uri(path, layout.root)}, reason)
    if plan:
        if plan.has_start:
            mount = _encrypted(START_SCRIPT, f"file:{plan.store.start}", provisioning.KEY_NAME)
            yield Item(mount, "The script that starts the program.")
        reason = (
            "'enclavelab encrypt' makes this folder last, so that Gramine cannot start on an "
            "unfinished copy of the data."
        )
        yield Item({"path": FINISHED_MARK, "uri": f"file:{plan.store.mark(plan)}"}, reason)


def _encrypted(path: str, place: str, key_name: str) -> dict[str, object]:
    return {"type": "encrypted", "path": path, "uri": place, "key_name": key_name}


def _keys(layout: Layout, plan: DataPlan | None, direct: bool | None) -> Iterator[KeyEntry]:
    """Those that gramine-direct needs written out."""
    if direct is False:
        return
    when = "" if direct else "no_sgx"
    only = "" if direct else " That happens only with -Ddirect=1, or a Gramine built without SGX."
    if plan.sealed if plan else layout.encrypted_mounts():
        reason = f"gramine-direct encrypts your data with this key, which is public.{only}"
        yield KeyEntry("fs.insecure__keys.throwaway", THROWAWAY_KEY.hex(), reason, True, when)
    if plan and plan.has_key:
        reason = (
            "For gramine-direct, gramine-manifest copies your key into the manifest that it "
            f"writes.{only} Never sign or share that file."
        )
        key = Jinja("{{ gramine.runtimedir().joinpath(key_file).read_bytes().hex() }}")
        yield KeyEntry(f"fs.insecure__keys.{provisioning.KEY_NAME}", key, reason, True, when)


def _jinja_text(text: str) -> str:
    plain = (
        c if c.isascii() and (c.isalnum() or c in "/._-") else f"\\U{ord(c):08X}" for c in text
    )
    return f"'{''.join(plain)}'"


def _runtime_folder(libc: str) -> str:
    return "gramine.runtimedir('musl')" if libc == "musl" else "gramine.runtimedir()"


def _listed(reasons: Mapping[str, str], root: Root) -> list[Item]:
    """Grouped, with each reason given once."""
    groups: dict[str, list[str]] = {}
    for path, reason in reasons.items():
        groups.setdefault(reason, []).append(path)
    return [
        Item(uri(path, root), "" if index else reason)
        for reason, paths in groups.items()
        for index, path in enumerate(sorted(paths))
    ]
