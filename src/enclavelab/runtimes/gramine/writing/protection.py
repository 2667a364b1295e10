"""What goes into the encrypted copy, and under which key."""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from enclavelab.core.errors import BadInput
from enclavelab.core.secrets import redact_command
from enclavelab.core.shared_folders import is_shared
from enclavelab.core.units import first_few
from enclavelab.jobs.fields import spelled
from enclavelab.jobs.root import Root
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.data.folders import has_files, stems
from enclavelab.runtimes.gramine.data.pf_crypt import has_converter
from enclavelab.runtimes.gramine.data.plan import DataPlan, Record, Store
from enclavelab.runtimes.gramine.data.trial_keys import refuse_throwaway_data
from enclavelab.runtimes.gramine.writing.layout import Layout, lay_out
from enclavelab.runtimes.gramine.writing.program import Program, Start, scripted, start_of
from enclavelab.runtimes.gramine.writing.usage import Use, ancestors, holder, is_unnamed, normal


@dataclass(frozen=True)
class Protection:
    start: Start
    layout: Layout
    direct: bool | None
    """Whether the template is for gramine-direct. None if it serves both loaders."""
    plan: DataPlan | None = None
    """None if nothing is encrypted, or for a backend, which makes its own copies."""

    @property
    def needs_key_server(self) -> bool:
        return bool(self.plan and self.plan.has_key and not self.direct)


def protect(
    request: Request, program: Program, uses: Mapping[str, Use], direct: bool | None
) -> Protection:
    if request.directory is None:
        return Protection(Start(program, request.env), lay_out(request, program, uses), direct)
    store = Store.named(request.directory / request.name)
    record = store.record()
    if direct is False and has_converter():  # `pack` checks too, whichever loader this is for.
        refuse_throwaway_data(store)

    def planned(start: Start) -> Protection:
        used = start.with_files(uses)
        layout = lay_out(request, start.program, used, store)
        if not (start.script or layout.encrypted_mounts()):
            return Protection(start, layout, direct)
        cwd = normal(request.profiles[0].run.cwd)
        plan = _plan(store, record, layout, {cwd: Use(directory=True), **used}, bool(start.script))
        plan = replace(
            plan,
            image=request.profiles[0].run.image,
            product_id=_product_id(request, store, record),
        )
        return Protection(start, layout, direct, plan)

    made = planned(start_of(request, program))
    if made.needs_key_server and not made.start.program.libc:
        # The key arrives through a preloaded library, which a static program does not load.
        made = planned(scripted(request, program, []))
    if made.needs_key_server:
        _require_key_library(made.start.program, made.layout)
    return made


def _require_key_library(program: Program, layout: Layout) -> None:
    """Gramine builds the library that fetches a key against its own glibc, and no other."""
    if program.libc != "glibc" or program.supplied != ("glibc",):
        raise BadInput(
            f"Under SGX, {first_few(layout.encrypted_mounts() or ['the start script'])} needs your "
            "key, and Gramine can fetch one only for programs that use its glibc.",
            "Link the program against glibc, or build its image on a base with glibc and a shell, "
            "such as Debian. To try it without SGX, add --on gramine-direct.",
        )


def _product_id(request: Request, store: Store, record: Record) -> int:
    """Sealed data depends on sgx.isvprodid, so it is chosen once, and then kept.

    Enclaves with the same signing key and number can read each other's sealed data. So the first
    number comes from the command and the configuration's full path. There are only 65,535, so two
    programs may still get the same one.
    """
    given = spelled(request.keys.get("sgx.isvprodid"))
    planned = store.plan().product_id if os.path.exists(store.file("data.json")) else None
    program = [store.application, *redact_command(request.profiles[0].run.command)]
    fresh = zlib.crc32(ascii(program).encode()) % 0xFFFF + 1
    return next(each for each in (given, planned, record.product_id, fresh) if type(each) is int)


def _plan(
    store: Store, record: Record, layout: Layout, uses: Mapping[str, Use], has_start: bool
) -> DataPlan:
    mounts, root = layout.encrypted_mounts(), layout.root
    data = {path for path in layout.data if not holder(os.path.dirname(path), layout.data)}
    # The copy of a folder does not go into a plain one, so each mount below that is a source too.
    found = {*data, *_companions(data, root), *layout.data.intersection(mounts)}
    sources = sorted(path for path in found if not is_unnamed(path, root))
    plain = [path for path, (kind, _) in layout.mounts.items() if kind != "encrypted"]
    # Trusted files are copied too, so that the folder that comes back is whole.
    skipped = [path for path in plain if path not in layout.trusted and holder(path, layout.data)]
    has_key = bool(has_start or layout.secrets or record.key_digest) or has_files(
        sources, {*plain, *store.own_files(root)}, root
    )
    sealed = _still_sealed(store, record, layout, mounts)
    if sealed:
        has_key = has_key and bool(has_start or record.key_digest or len(sealed) < len(mounts))
        sources = [path for path in sources if holder(path, layout.mounts) not in sealed]
    if not has_key:
        sealed = set(mounts)
        skipped = [path for path in plain if holder(path, layout.data)]
    folders = [
        path
        for path in {*mounts, *uses}
        if (uses[path].directory if path in uses else path not in layout.secrets)
        and layout.mount_type(path) == "encrypted"
        and (root.isdir(path) or (path in layout.mounts and not root.exists(path)))
    ]
    return DataPlan(
        store.application,
        has_key,
        has_start,
        sources,
        skipped,
        sorted(folders),
        layout.secrets,
        sorted(sealed),
        mounts,
        [path for path in plain if path in layout.trusted and holder(path, layout.data)],
        sorted(
            path
            for path, use in uses.items()
            if use.written and layout.mount_type(path) == "encrypted" and not is_unnamed(path, root)
        ),
    )


def _companions(data: set[str], root: Root) -> Iterator[str]:
    """In a shared folder, the journal of shop.db is shop.db-wal, whether or not it was opened."""
    for folder in (each for each in set(map(os.path.dirname, data)) if is_shared(each, root)):
        with suppress(OSError):
            for name in root.listdir(folder):
                path = os.path.join(folder, name)
                if not data.isdisjoint(stems(path)) and root.isfile(path):
                    yield path


def _still_sealed(store: Store, record: Record, layout: Layout, mounts: list[str]) -> set[str]:
    """A mount keeps the sealing key once the program has written under it."""
    held = {path for path in record.sealed if has_files([store.copy_of(path)])}
    above = {folder for path in held for folder in ancestors(path)}
    sealed = {path for path in mounts if path in above or holder(path, held)}
    for secret in layout.secrets:
        if holder(secret, layout.mounts) in sealed:
            raise BadInput(
                f"The secret {secret} needs your own key, but its folder in {store.folder} "
                "already holds data under the sealing key.",
                "Keep the secret in another folder.",
            )
    return sealed


def protection_notes(protection: Protection) -> Iterator[str]:
    start, layout, plan = protection.start, protection.layout, protection.plan
    root = layout.root
    if not plan:
        return
    store, name = plan.store, os.path.basename(plan.application)
    yield (
        f"The program will use an encrypted copy of your data, in {store.folder}. What it writes "
        "goes only there, and not to the originals, so back that folder up."
    )
    if shared := [path for path in layout.encrypted_mounts() if path not in layout.data]:
        taken = [path for path in plan.sources if holder(path, shared) and root.exists(path)]
        yield (
            f"Other programs use {first_few(shared)} too, so only the files and subfolders that "
            f"this one used are copied: {first_few(taken) if taken else 'nothing so far'}. "
            "To copy any other, give it to --secret."
        )
    if start.hidden:
        yield (
            f"Anyone can read a manifest, so {first_few(start.hidden)} went into {name}.start, a "
            "private script that is encrypted with your data. To put a variable that is no secret "
            "in the manifest, use --env NAME=VALUE."
        )
    if protection.needs_key_server:
        yield (
            f"Under SGX, the enclave proves itself to your key server, which then sends it "
            f"{name}.data-key. Never copy that key, the signing key or your plain data to the "
            f"host. The steps gather what the host needs in {name}.host."
        )
    if (
        plan.sealed
        and has_files(plan.sealed, (), root)
        and has_files(map(store.copy_of, plan.sealed))
    ):
        yield (
            f"The copy of {first_few(plan.sealed)} holds sealed data, so no plain file is added "
            f"to it. To start from the originals, move {store.folder} away and configure again."
        )
    if plan.sealed and protection.direct:
        yield (
            f"gramine-direct encrypts {first_few(plan.sealed)} with a key that anyone can read. "
            f"SGX uses another key, so move {name}.encrypted away before you go on to SGX."
        )
    elif plan.sealed:
        yield (
            f"Under SGX, {first_few(plan.sealed)} is sealed to your signing key and this "
            "processor. The data outlives an update of the program. It is lost after a change of "
            "sgx.isvsvn, a microcode update or a move to another machine. To prevent that, give "
            "its folder to --secret before the program first runs."
        )
