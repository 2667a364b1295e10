"""`make check-package`: install the last commit in each way, and use it as a new user would.

It compiles the Rust parts three times and needs a package index, so pytest does not run it.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from support import ROOT
from users import AS_NOBODY, python_for_nobody

JOB = """
[target]
command = ["dd", "if=/dev/zero", "of=/dev/null", "bs={block}", "count=2000", "status=none"]

[parameters]
block = [512, 4096]
"""
COMMANDS = {
    "predict job.toml": "prediction",
    "run --runs 2 job.toml": "measurement",
    "bench gauge/btree --quick": "measurement",
    "tune job.toml --budget 2 --rounds 3": "study",
    "simulate --design ex-l --workers 4": "simulation",
}
# A command for each extra. Its last word is what it makes.
EXTRAS = {"cluster": "certificates keys", "report": "report predict.json -o page.html"}


@dataclass(frozen=True)
class Installation:
    """A virtual environment. If root made it, its user is one who cannot write to it."""

    folder: Path

    def install(self, requirement: str) -> None:
        print(f"pip install {shlex.quote(requirement)}", flush=True)
        pip = [self.folder / "bin/python", "-m", "pip", "--quiet", "--quiet"]
        subprocess.run([*pip, "uninstall", "--yes", "enclavelab"], check=True)
        subprocess.run([*pip, "install", requirement], check=True)

    def run(self, command: str, home: Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        print(f"  enclavelab {command}", flush=True)
        done = subprocess.run(
            [self.folder / "bin/enclavelab", *command.split()],
            cwd=home,
            env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(home)},
            capture_output=True,
            text=True,
            **(AS_NOBODY if os.geteuid() == 0 else {}),
        )
        assert done.returncode == status, done.stderr
        return done

    def use(self, *, has_extras: bool) -> list[str]:
        """Run every command in a new home. Returns the install commands that were suggested."""
        home = Path(tempfile.mkdtemp(prefix="a home ", dir=self.folder.parent))
        home.chmod(0o777)
        (home / "job.toml").write_text(JOB)
        for command, kind in COMMANDS.items():
            name = command.split()[0]
            self.run(f"{command} --json {name}.json", home)
            assert json.loads((home / f"{name}.json").read_text())["kind"] == kind
        assert json.loads(self.run("schema job", home).stdout)["required"] == ["target"]
        suggested = []
        for extra, command in EXTRAS.items():
            done = self.run(command, home, status=0 if has_extras else 2)
            assert (home / command.split()[-1]).exists() == has_extras
            if not has_extras:
                suggested.append(done.stderr.partition("Run: ")[2])
                assert f"enclavelab[{extra}]" in suggested[-1], done.stderr
        return suggested


def check(top: Path) -> None:
    clone, built = top / "the source", top / "dist"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    print("Building the source archive, and the wheel from it", flush=True)
    build = [sys.executable, "-m", "build", "--quiet", "--no-isolation", "--outdir", built, clone]
    subprocess.run(build, check=True)
    (wheel,) = built.glob("*-cp311-abi3-linux_x86_64.whl")
    (archive,) = built.glob("*.tar.gz")

    python = python_for_nobody() if os.geteuid() == 0 else sys.executable
    assert python, "Install a Python that an ordinary user can run."
    installation = Installation(top / "the environment")
    subprocess.run([python, "-m", "venv", installation.folder], check=True)

    for source in (wheel, archive):
        installation.install(str(source))
        suggested = installation.use(has_extras=False)
    # Only the first, so that [all] still has something to bring.
    print(suggested[0].strip(), flush=True)
    subprocess.run([*shlex.split(suggested[0]), "--quiet"], check=True)
    url = f"git+file://localhost{quote(str(clone))}"  # pip 23 refuses a URL without a host
    for requirement in (f"enclavelab[all] @ {url}", f"{wheel}[all]"):
        installation.install(requirement)
        installation.use(has_extras=True)
    print("Every installation works.")


if __name__ == "__main__":
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="enclavelab package ") as folder:
        Path(folder).chmod(0o755)
        os.environ.setdefault("CARGO_TARGET_DIR", f"{folder}/target")
        check(Path(folder))
