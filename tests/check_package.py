"""`make check-package`: install what `make dist` built in each way that docs/install.md shows.

Each installation is outside the checkout, and is used as a new user would. The whole check needs a
package index and compiles the Rust parts again, so pytest does not run it. CI runs `--quick`
(`make check-wheel`), which only installs the wheel with pip.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from installing import FROM_SOURCE, FROM_WHEEL
from support import ROOT
from users import AS_NOBODY, python_for_nobody
from wheel_audit import audit

JOB = """
[target]
command = ["dd", "if=/dev/zero", "of=/dev/null", "bs={block}", "count=2000", "status=none"]

[parameters]
block = [512, 4096]
"""
# The kind of result that each command gives. The first three use every compiled file.
MAIN = {
    "check job.toml": "check",
    "predict job.toml": "prediction",
    "bench gauge/btree --quick": "measurement",
}
OTHERS = {
    "run --runs 2 job.toml": "measurement",
    "tune job.toml --budget 2 --rounds 3": "study",
    "simulate --design ex-l --workers 4": "simulation",
}
# A command for each extra. Its last word is what it makes.
EXTRAS = ("certificates keys", "report predict.json -o page.html")
COMPILER = re.compile(r"(.*-)?(cc|c89|c99|gcc|[cg]\+\+|clang|as|ld|cargo|rustc|rustup)\b.*")


class Installation:
    """A folder to install in. If root made it, its user is one who cannot write to it."""

    def __init__(self, tools: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="an installation ", dir=tools.parent))
        self.folder.chmod(0o755)
        self.path = f"{self.folder}/venv/bin:{self.folder}/bin:{tools}"
        for file in (ROOT / "dist").iterdir():
            shutil.copy(file, self.folder)

    def install(self, commands: str, *, with_compilers: bool = False) -> None:
        print(commands.strip(), flush=True)
        env = os.environ | {"PATH": self.path + f":{os.environ['PATH']}" * with_compilers}
        env |= dict.fromkeys(("PIPX_HOME", "UV_TOOL_DIR"), f"{self.folder}/tools")
        env |= dict.fromkeys(("PIPX_BIN_DIR", "UV_TOOL_BIN_DIR"), f"{self.folder}/bin")
        env |= {"PIPX_MAN_DIR": f"{self.folder}/man", "UV_PYTHON": "python3"}
        _run(["sh", "-ec", commands], cwd=self.folder, env=env)

    def use(self, commands: dict[str, str], *, has_extras: bool = True) -> None:
        """Run the commands, then those of the extras. Without extras, add each as it says."""
        home = Path(tempfile.mkdtemp(prefix="a home ", dir=self.folder))
        home.chmod(0o777)
        (home / "job.toml").write_text(JOB)
        for command, kind in commands.items():
            name = command.split()[0]
            self._enclavelab(f"{command} --json {name}.json", home)
            assert json.loads((home / f"{name}.json").read_text())["kind"] == kind
        for command in EXTRAS:
            if not has_extras:
                self.install(self._enclavelab(command, home, status=2).partition("Run: ")[2])
            self._enclavelab(command, home)
            assert (home / command.split()[-1]).exists()

    def _enclavelab(self, command: str, home: Path, status: int = 0) -> str:
        print(f"  enclavelab {command}", flush=True)
        env = {"PATH": self.path, "LANG": "C.UTF-8", "HOME": str(home)}
        env["PYTHONPYCACHEPREFIX"] = str(self.folder.parent / "bytecode")
        user = AS_NOBODY if os.geteuid() == 0 else {}
        return _run(["enclavelab", *command.split()], status, cwd=home, env=env, **user)


def _run(command: list, status: int = 0, **options) -> str:
    done = subprocess.run(command, input="", capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr


def tools_without_compilers(folder: Path) -> Path:
    python = python_for_nobody() if os.geteuid() == 0 else sys.executable
    assert python, "Install a Python that an ordinary user can run."
    folder.mkdir()
    (folder / "python3").symlink_to(Path(python).resolve())
    for program in (*Path("/usr/bin").iterdir(), *Path("/bin").iterdir()):
        link = folder / program.name
        if not (COMPILER.fullmatch(link.name) or link.is_symlink()):
            link.symlink_to(program)
    return folder


def add_pipx_and_uv(tools: Path) -> None:
    venv = tools.with_name("installers")
    _run([tools / "python3", "-m", "venv", venv])
    _run([venv / "bin/pip", "install", "pipx", "uv"])
    for name in ("pipx", "uv"):
        (tools / name).unlink(missing_ok=True)
        (tools / name).symlink_to(venv / "bin" / name)


def compile_the_bundled_port(wheel: Path) -> None:
    print("Compiling the SDK port's kernels from the wheel", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(wheel, folder, "zip")
        makefile = "enclavelab/bundled/ports/sgx-sdk/Makefile"
        _run(["make", "-f", makefile, f"CARGO_TARGET_DIR={folder}/target", "kernels.a"], cwd=folder)


def check(top: Path, *, quick: bool) -> None:
    (wheel,) = (ROOT / "dist").glob("*.whl")
    audit(wheel)
    tools = tools_without_compilers(top / "no compilers")
    (top / "bytecode").mkdir()
    (top / "bytecode").chmod(0o777)
    os.environ["PIP_COMPILE"] = "false"  # what is imported is compiled into that folder
    if quick:
        os.environ["PIP_CONSTRAINT"] = (ROOT / "requirements.lock").as_uri()
        installation = Installation(tools)
        installation.install(FROM_WHEEL["pip"])
        installation.use(MAIN)
        return

    compile_the_bundled_port(wheel)
    add_pipx_and_uv(tools)
    whole = {}
    for installer, commands in FROM_WHEEL.items():
        whole[installer], bare = Installation(tools), Installation(tools)
        whole[installer].install(commands)
        whole[installer].use(MAIN)
        bare.install(commands.replace("[all]", ""))
        bare.use(MAIN | OTHERS if installer == "pip" else MAIN, has_extras=False)

    os.environ.setdefault("CARGO_TARGET_DIR", f"{top}/target")
    for commands in FROM_SOURCE:
        whole["pip"].install("pip uninstall --yes enclavelab")
        commands = commands.replace("/path/to/enclavelab", quote(str(ROOT)))
        whole["pip"].install(commands, with_compilers=True)
        whole["pip"].use(MAIN)


if __name__ == "__main__":
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="enclavelab package ") as temporary:
        Path(temporary).chmod(0o755)
        check(Path(temporary), quick=sys.argv[1:] == ["--quick"])
    print("Every installation works.")
