"""Files that several processes write, which Gramine does not keep in step."""

from collections.abc import Callable, Iterator, Sequence

from enclavelab.core.errors import BadInput
from enclavelab.core.units import first_few
from enclavelab.manifests.files import is_host_file
from enclavelab.profiles import Profile


def shared_writes(profiles: Sequence[Profile]) -> Iterator[str]:
    """A profile's summary says which files were written, but not by which process."""
    forking = (profile for profile in profiles if len(profile.processes) > 1)
    files = (file for profile in forking for file in profile.files if file.bytes_written)
    if written := sorted({file.path for file in files if is_host_file(file.path)}):
        yield (
            "Data may be lost with no error: the program has several processes, and under Gramine "
            f"two that write one file overwrite each other, even with >>. At risk: {first_few(written)}"
            ". Let one process write each, as in '(a; b) | cat > FILE'."
        )


def refuse_shared_writes(profile: Profile, kind_of: Callable[[str], str]) -> None:
    """Raises for a run that would lose writes. `kind_of` gives a path's kind of mount."""
    if lost := [file.path for file in profile.files if file.shared and kind_of(file.path)]:
        raise BadInput(
            f"Several processes write {first_few(lost)}, and under Gramine they overwrite each other.",
            "Let one process write each file, as in '(a; b) | cat > FILE'.",
        )
