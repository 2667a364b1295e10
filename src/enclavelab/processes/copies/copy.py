"""Making a copy, and starting processes in it."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.processes.spec import ALLOW_NAMESPACES, start_helper

IN_PLACE = "ENCLAVELAB_IN_PLACE"
"""Set to 1, it asks for every run to work on the real files."""

holder: ContextVar[int | None] = ContextVar("holder", default=None)
"""The process whose namespaces each new `Process` enters."""

_MAIN = "from enclavelab.processes.copies.keeper import main; main(*sys.argv[2:])"
_NETWORK = "from enclavelab.processes.copies.keeper import hold_network; hold_network()"
_ON_DISK = "/var/tmp"


def in_place() -> bool:
    return os.environ.get(IN_PLACE) == "1"


@contextmanager
def throwaway_copy(
    named: Iterable[str | Path] = (), offline: bool = False, image: tuple[str, str] = ("", "")
) -> Iterator[None]:
    """Each `Process` that this thread makes in the block sees one and the same copy.

    `named` are the paths that they are known to use. If `offline`, they share a network that has
    only a loopback. `image` is the tree of one that they enter, and the folder for its writable
    layers. Raises BadInput if there can be no copy.
    """
    if in_place():
        yield
        return
    paths = [os.path.realpath(path) for path in named]
    # /tmp is often in memory, and a file that is changed is copied whole.
    on_disk = "TMPDIR" not in os.environ and os.access(_ON_DISK, os.W_OK)
    scratch = tempfile.mkdtemp(prefix="enclavelab-copy-", dir=_ON_DISK if on_disk else None)
    arguments = [os.path.abspath(scratch), "offline" if offline else "online", *image, *paths]
    with _held(_MAIN, arguments, _no_copy):
        yield


def own_network(refusal: Callable[[str], BadInput]) -> AbstractContextManager[None]:
    """Each `Process` that this thread makes in the block is on one network, with only a loopback.

    `refusal` gives the error for the reason why there can be none.
    """
    return _held(_NETWORK, [], refusal)


@contextmanager
def _held(code: str, arguments: list[str], refusal: Callable[[str], BadInput]) -> Iterator[None]:
    pipe = subprocess.PIPE
    with start_helper(code, arguments, stdin=pipe, stdout=pipe, start_new_session=True) as keeper:
        assert keeper.stdout
        said = keeper.stdout.readline().decode(errors="replace").strip()
        if not said.isdecimal():
            raise refusal(said or "its process was killed")
        token = holder.set(int(said))
        try:
            yield
        finally:
            holder.reset(token)


def _no_copy(reason: str) -> BadInput:
    return BadInput(
        "This needs an extra run of the job, which must work on a copy of your files. "
        f"This machine allows no namespace with overlays to make one in ({reason.lower()}).",
        f"{ALLOW_NAMESPACES} "
        "Or run 'enclavelab record', which uses your real files, and give configure its --profile. "
        "With --manifest a real runtime goes on without it, but nothing checks for shared writes. "
        f"Or set {IN_PLACE}=1 to let the extra runs change your real files.",
    )
