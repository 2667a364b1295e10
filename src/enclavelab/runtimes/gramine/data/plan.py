"""The encrypted copy: what `configure` plans for it, its record, and undoing a change to it."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import TypeVar

from pydantic import TypeAdapter

from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text, write_text
from enclavelab.jobs.root import HOST, ImageUse, Root
from enclavelab.runtimes.configuring.ignoring import GITIGNORE, is_ours
from enclavelab.runtimes.gramine.data.folders import RECORD, as_seen
from enclavelab.runtimes.gramine.data.pf_crypt import KEY_BYTES

_PRIVATE = (
    "manifest manifest.sgx sig data-key start encrypted decrypted key-server key-server.crt "
    "key-server.key root host"
)
"""A certificate is public, but beside one that was committed, no step would make its key."""
_OURS = f"{_PRIVATE} manifest.template data.json key-server.sh image.json"
_Stored = TypeVar("_Stored", "DataPlan", "Record")


@dataclass(frozen=True)
class DataPlan:
    """NAME.data.json. Paths are the program's."""

    application: str
    """The absolute path of the configuration's files, less their endings."""
    has_key: bool
    """Whether the user holds a key."""
    has_start: bool
    sources: list[str]
    """Files and whole folders to copy."""
    skipped: list[str]
    folders: list[str]
    """To make, even if nothing is copied into them."""
    secrets: list[str]
    sealed: list[str]
    """The mounts whose key only the enclave has."""
    mounts: list[str]
    trusted: list[str]
    """Files among the sources that the program goes on reading from the originals."""
    written: list[str] = field(default_factory=list)
    """The files that the program was seen to write, and the folders that it made."""
    product_id: int | None = None
    image: ImageUse | None = None

    @property
    def root(self) -> Root:
        """Where the originals are."""
        return self.image.root if self.image else HOST

    @property
    def store(self) -> "Store":
        return Store(self.application)

    def text(self) -> str:
        fields = asdict(self)
        del fields["image"]
        fields |= {"image": self.image.model_dump()} if self.image else {}
        return json.dumps(fields, indent=2) + "\n"


@dataclass
class Record:
    """Kept in the copy, and so with the data that it describes."""

    made_at: str = ""
    key_digest: str = ""
    was_finished: bool = False
    product_id: int | None = None
    copied: list[str] = field(default_factory=list)
    """The sources of every plan so far."""
    stamps: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Of each file's original and of its copy, when the copy was made."""
    folders: list[str] = field(default_factory=list)
    """Each is copied once, since the program may remove it."""
    written: list[str] = field(default_factory=list)
    modes: dict[str, int] = field(default_factory=dict)
    """Of originals that their owner could not write. Gramine opens every copy for writing."""
    secrets: list[str] = field(default_factory=list)
    sealed: list[str] = field(default_factory=list)
    mounts: list[str] = field(default_factory=list)
    trusted: list[str] = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    """What the copy has been, so that a host which still has one of these loses nothing by it."""
    begun: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    """What a conversion adds and replaces. They count only while the copy is not finished."""


class Store:
    """The files that belong to one configuration."""

    def __init__(self, application: str) -> None:
        self.application = application
        self.folder, self.key_file = self.file("encrypted"), self.file("data-key")
        self.start, self.earlier = f"{self.folder}/start", f"{self.folder}/earlier"
        self.unfinished = f"{self.folder}/unfinished"
        self.finished = f"{self.folder}/enclavelab-encrypt-finished"
        """A folder that is there only while the copy is whole."""

    @classmethod
    def named(cls, application: str | os.PathLike[str]) -> "Store":
        folder, name = os.path.split(application)
        return cls(os.path.join(os.path.realpath(folder), name))

    def file(self, ending: str) -> str:
        return f"{self.application}.{ending}"

    def own_files(self, root: Root) -> set[str]:
        """As the program names them."""
        ignoring = os.path.join(os.path.dirname(self.application), GITIGNORE)
        return as_seen([*map(self.file, _OURS.split()), *filter(is_ours, [ignoring])], root)

    def mark(self, plan: DataPlan) -> str:
        """The manifest mounts this, so Gramine starts only once its plan has been carried out."""
        return f"{self.finished}/{digest(plan.text().encode())[:12]}"

    def copy_of(self, path: str) -> str:
        return f"{self.folder}/files{path}"

    def plan(self) -> DataPlan:
        if not os.path.exists(path := self.file("data.json")):
            raise BadInput(
                f"There is no {path}.",
                "Give the folder and name that 'enclavelab configure' wrote, as in out/app.",
            )
        return _read(DataPlan, path)

    def record(self) -> Record:
        path = f"{self.folder}/{RECORD}"
        return _read(Record, path) if os.path.exists(path) else Record()

    def save(self, record: Record) -> None:
        write_text(f"{self.folder}/{RECORD}", json.dumps(asdict(record), indent=2) + "\n")

    def checked_key(self, record: Record) -> str:
        """The key's digest, once it is known to be the key of what is already encrypted."""
        fix = f"Put back the key that {self.folder} was made with. Nothing else can read it."
        if not os.path.exists(self.key_file):
            raise BadInput(f"There is no {self.key_file}.", fix)
        with open(self.key_file, "rb") as file:
            key = file.read(KEY_BYTES + 1)
        if record.key_digest not in ("", digest(key)):
            raise BadInput(f"{self.key_file} is another key.", fix)
        if len(key) != KEY_BYTES:
            raise BadInput(f"{self.key_file} is not a key.", f"A key is {KEY_BYTES} bytes long.")
        return digest(key)

    @contextmanager
    def locked(self) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise BadInput(f"{self.folder} is being converted.", "Wait for that.") from error
            yield
        finally:
            os.close(descriptor)


def private_names(name: str) -> list[str]:
    """Of a configuration's files, those that do not belong in version control."""
    return [f"{name}.{ending}" for ending in _PRIVATE.split()]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _read(kind: type[_Stored], path: str) -> _Stored:
    """Python's own JSON keeps a name that is not UTF-8."""
    try:
        return TypeAdapter(kind).validate_python(json.loads(read_text(path, "JSON")))
    except ValueError as error:
        raise BadInput(f"{path} is damaged.", "Restore it from a backup.") from error


@contextmanager
def changing(store: Store, record: Record, paths: Sequence[str]) -> Iterator[None]:
    """The block makes `paths`, each after its folder, wholly or not at all.

    Gramine cannot start meanwhile. An encrypted file must be made at its final path, so the one
    that it replaces waits in a folder.
    """
    shutil.rmtree(store.earlier, ignore_errors=True)
    record.replaced = list(filter(os.path.lexists, paths))
    record.begun = [path for path in paths if not os.path.lexists(path)]
    store.save(record)
    try:
        os.mkdir(store.earlier)
        if record.was_finished:
            os.rename(store.finished, store.unfinished)
        for number, path in enumerate(record.replaced):
            os.rename(path, f"{store.earlier}/{number}")
        yield
        record.begun, record.replaced = [], []
        store.save(record)
    finally:
        settle(store)


def settle(store: Store) -> None:
    """Undo a change that was not saved, even after a kill. It needs no room on the disk."""
    record = store.record()
    if record.was_finished and not os.path.exists(store.unfinished):
        os.makedirs(store.finished, exist_ok=True)  # A backup may leave out empty folders.
    if os.path.exists(store.finished) or record.made_at != store.folder:
        return

    def is_inside(path: str) -> bool:
        return path.startswith(f"{store.folder}/") and path == os.path.normpath(path)

    for path in filter(is_inside, reversed(record.begun)):
        with suppress(FileNotFoundError):
            (os.rmdir if os.path.isdir(path) else os.unlink)(path)
    for number, path in enumerate(record.replaced):
        if is_inside(path) and os.path.exists(earlier := f"{store.earlier}/{number}"):
            os.replace(earlier, path)
    shutil.rmtree(store.earlier, ignore_errors=True)
    # A first conversion that failed has no earlier copy to go back to.
    if record.was_finished:
        os.rename(store.unfinished, store.finished)
