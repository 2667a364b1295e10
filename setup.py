"""What pyproject.toml cannot say: the files bundled from outside src/, and the manylinux build."""

import os
import shutil
import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
# The manual and its examples, and what the sgx-sdk backend compiles. Cargo accepts the lock file
# only with every crate of the workspace.
BUNDLED = ("README.md", "docs", "examples", "ports", "crates", "Cargo.toml", "Cargo.lock")
# What running the examples or the port's Makefile leaves in a checkout.
LITTER = shutil.ignore_patterns("__pycache__", "target", "temp", "*.pid", "*.profile")


class BuildWithBundle(build_py):
    def run(self) -> None:
        if self.editable_mode:
            super().run()
            return
        # Otherwise a file that was deleted since the last build would be in the wheel.
        package = Path(self.build_lib, "enclavelab")
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        (package / "bundled").mkdir()
        for name in BUNDLED:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, package / "bundled" / name, ignore=LITTER)
            else:
                shutil.copy(ROOT / name, package / "bundled" / name)


def portable_environment() -> dict[str, str]:
    """Has cargo link with Zig, and keep this machine's paths out of the messages of panics."""
    cargo_home = os.environ.get("CARGO_HOME") or Path.home() / ".cargo"
    rustup_home = os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup"
    flags = [
        *os.environ.get("RUSTFLAGS", "").split(),
        f"-Clinker={ROOT}/tools/portable-cc",
        f"--remap-path-prefix={cargo_home}=cargo",
        f"--remap-path-prefix={rustup_home}=rustup",
    ]
    return {
        # With a target named, the flags leave build scripts and macros alone.
        "CARGO_BUILD_TARGET": "x86_64-unknown-linux-gnu",
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
        "CARGO_ZIGBUILD_PYTHON_PATH": sys.executable,
        # Asked to drop debug information, Zig drops the symbols too. pyproject.toml drops it later.
        "CARGO_PROFILE_RELEASE_STRIP": "none",
    }


# The module uses Python's stable ABI, so one wheel serves 3.11 and every later version.
wheel = {"py_limited_api": "cp311"}
# The Makefile sets this. Without it, as under pip, the build is for this machine and needs no Zig.
if glibc := os.environ.get("ENCLAVELAB_GLIBC"):
    os.environ.update(portable_environment())
    wheel["plat_name"] = f"manylinux_{glibc.replace('.', '_')}_x86_64"

setup(cmdclass={"build_py": BuildWithBundle}, options={"bdist_wheel": wheel})
