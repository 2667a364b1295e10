"""Whether a built wheel is whole, deserves its tag, and says nothing of where it was built."""

import json
import os
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

from elftools.elf.elffile import ELFFile

from support import ROOT

COMPILED = ("_native.abi3.so", "enclavelab-interposer", "enclavelab-workloads")


def audit(wheel: Path) -> None:
    _check_tag(wheel)
    with ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    programs = {name for name, content in files.items() if content.startswith(b"\x7fELF")}
    assert programs == {f"enclavelab/{name}" for name in COMPILED}, programs
    for name in programs:
        assert not (unbound := _unversioned_imports(files[name])), f"{name} needs {unbound}"

    for path in (ROOT / "src/enclavelab").rglob("*"):
        if path.is_file() and path.suffix not in (".pyc", ".so"):
            assert str(path.relative_to(ROOT / "src")) in files, f"The wheel lacks {path}"

    local = [ROOT / name for name in ("crates", "src/enclavelab", "target", ".venv")]
    local += [Path.home() / name for name in (".cargo/registry", ".rustup", ".cache/zig")]
    local += filter(None, map(os.environ.get, ("CARGO_HOME", "RUSTUP_HOME", "CARGO_TARGET_DIR")))
    for name, content in files.items():
        assert not (held := [p for p in local if os.fsencode(p) in content]), f"{name} has {held}"


def _check_tag(wheel: Path) -> None:
    """auditwheel reads every compiled file, and gives the oldest glibc that serves them all."""
    show = [sys.executable, "-m", "auditwheel", "show", "--json", wheel]
    deserved = json.loads(subprocess.check_output(show))["overall_tag"]
    claimed = wheel.stem.rpartition("-")[2]
    assert deserved.startswith("manylinux_2_"), deserved
    assert int(deserved.split("_")[2]) <= int(claimed.split("_")[2]), deserved


def _unversioned_imports(content: bytes) -> list[str]:
    """A function that the old glibc lacks is linked with no version, so auditwheel misses it."""
    elf = ELFFile(BytesIO(content))
    symbols, versions = map(elf.get_section_by_name, (".dynsym", ".gnu.version"))
    return [
        symbol.name
        for at, symbol in enumerate(symbols.iter_symbols())
        if (symbol["st_shndx"], symbol["st_info"]["bind"]) == ("SHN_UNDEF", "STB_GLOBAL")
        if not symbol.name.startswith(("Py", "_Py"))
        if not (versions and isinstance(versions.get_symbol(at)["ndx"], int))
    ]
