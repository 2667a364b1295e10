"""Putting a backend's runtime in place: the real one, or the stand-ins in standins/.

A stand-in is a Python script named after its tool. It checks its arguments and files as the tool
would, and runs the target natively. STANDIN_LOG names a file for it to note its calls in.
"""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from enclavelab.measure.backends.registry import backend_class
from enclavelab.runtimes.launching import evidence
from enclavelab.runtimes.launching.base import RealRuntime

STANDINS = Path(__file__).parent / "standins"


def use_standins(folder: Path, monkeypatch: pytest.MonkeyPatch, device: bool = True) -> Path:
    """Put the stand-ins first on PATH, with a plain file as the device. Returns their log."""
    tools = folder / "bin"
    tools.mkdir(parents=True)
    for script in STANDINS.iterdir():
        if script.is_file() and script.suffix != ".py":
            command = shlex.join([sys.executable, "-BES", str(script)])
            (tools / script.name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (tools / script.name).chmod(0o755)
    if device:
        (folder / "sgx_enclave").write_bytes(bytes(4096))
    (folder / "calls").touch()
    monkeypatch.setattr(evidence, "DEVICES", (folder / "sgx_enclave",))
    monkeypatch.setenv("PATH", str(tools), prepend=":")
    monkeypatch.setenv("STANDIN_LOG", str(folder / "calls"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    return folder / "calls"


def use_real(name: str, folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Skip, in CI too, unless the backend's real runtime can run here."""
    backend = backend_class(name)
    if issubclass(backend, RealRuntime):
        if not backend.tools or not all(map(shutil.which, backend.tools)):
            pytest.skip(f"the real {name} is not on PATH")
        if backend.needs_device and not evidence.enclave_device():
            pytest.skip(f"the real {name} needs SGX")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
