"""Reading a tar that may be compressed, damaged or made to exhaust memory."""

import bz2
import gzip
import hashlib
import lzma
import os
import stat
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

import zstandard

from enclavelab.jobs.images.documents import Refused, mismatch
from enclavelab.jobs.images.limits import LARGEST_DOCUMENT

CHUNK = 1 << 20
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True, closefd=False
    ),
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGE = (
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    zstandard.ZstdError,
    EOFError,
    ValueError,
    IndexError,
    OverflowError,
    RecursionError,
)


def decompressor(file: IO[bytes]) -> Any:
    """What reads this file, if it is compressed. Media types are often wrong about that."""
    start = file.read(10)
    file.seek(0)
    return next((make for magic, make in _DECOMPRESSORS.items() if start.startswith(magic)), None)


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 give theirs no number
            raise
        raise Refused(f"{what} is damaged ({error})", "Fetch or save it again.") from None


class Hashed:
    """A stream that is read once, forwards, and must have this digest."""

    def __init__(self, file: IO[bytes], digest: str) -> None:
        self._file, self._digest = file, digest
        self._hash = hashlib.new(digest.partition(":")[0])
        self._position = 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self._hash.update(data)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("an entry overlaps another")
        while self._position < position and self.read(min(CHUNK, position - self._position)):
            pass

    def verify(self) -> None:
        """Call this at the stream's end."""
        if f"{self._hash.name}:{self._hash.hexdigest()}" != self._digest:
            raise mismatch(self._digest)


class _Rationed:
    """tarfile holds an entry's headers in memory, however long they say they are."""

    def __init__(self, file: IO[bytes] | Hashed) -> None:
        self._file, self.tell, self.seek = file, file.tell, file.seek
        self.ration: float = LARGEST_DOCUMENT
        self.last = b""

    def seekable(self) -> bool:
        return True

    def read(self, size: int) -> bytes:
        self.ration -= size
        if size < 0 or self.ration < 0:
            raise tarfile.ReadError("a header is too long")
        self.last = self._file.read(size)
        # Some tools leave out the padding after the last file, and the blocks that end a tar.
        ended = not self.last and size in (1, tarfile.BLOCKSIZE) and self.ration < float("inf")
        return bytes(size) if ended else self.last


def entries(file: IO[bytes] | Hashed) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    source = _Rationed(file)
    tar = tarfile.TarFile(fileobj=cast(IO[bytes], source), encoding="utf-8")
    while entry := tar.next():
        if entry.size < 0 or len(tar.pax_headers) > 100:
            raise tarfile.ReadError("a header is not valid")
        cast(Any, tar).members.clear()
        source.ration = float("inf")
        yield tar, entry
        source.ration = LARGEST_DOCUMENT
    source.ration = float("inf")
    if source.last.strip(b"\0"):  # tarfile takes a broken header for the end
        raise tarfile.ReadError("a header is not valid")


def open_regular(path: str | os.PathLike[str]) -> IO[bytes]:
    """Opening a pipe or a device could wait for ever."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise Refused(f"{os.fspath(path)} is not a regular file", "Save the image to a file.")
    return open(path, "rb")
