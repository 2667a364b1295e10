"""What the source archive and the wheel hold. `make check-package` installs and uses them."""

import ast
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT, need

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def setuptools(folder, *arguments):
    command = [sys.executable, "setup.py", "--quiet", *arguments]
    subprocess.run(command, cwd=folder, check=True)


@pytest.fixture(scope="module")
def tracked():
    if not (ROOT / ".git").exists():
        pytest.skip("only a git checkout says which files belong to the project")
    listed = subprocess.check_output([need("git", "git"), "ls-files", "-z"], cwd=ROOT, text=True)
    return {name for name in listed.split("\0") if name and not name.startswith(".")}


@pytest.fixture(scope="module")
def unpacked(tracked, tmp_path_factory):
    """The source archive of a clean copy, since a checkout remembers what it packed before."""
    folder = tmp_path_factory.mktemp("source")
    for name in tracked:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    setuptools(folder, "sdist")
    (path,) = (folder / "dist").iterdir()
    with tarfile.open(path) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(path.parent)
    return Path(str(path).removesuffix(".tar.gz"))


def test_the_source_archive_has_every_file(tracked, unpacked):
    assert tracked - files_in(unpacked) == set()


@pytest.fixture(scope="module")
def built(unpacked, tmp_path_factory):
    """All that a wheel holds but its compiled files."""
    folder = tmp_path_factory.mktemp("wheel")
    (folder / "enclavelab").mkdir()
    (folder / "enclavelab/left_by_an_earlier_build.py").touch()
    setuptools(unpacked, "build_py", "--build-lib", folder)
    return folder


def test_the_wheel_gets_every_file_of_the_package_and_the_bundle(tracked, built):
    wanted = {name.removeprefix("src/") for name in tracked if name.startswith("src/")}
    assert "enclavelab/py.typed" in wanted
    bundled = ("README.md", "docs/", "examples/", "ports/", "crates/", "Cargo.")
    wanted |= {f"enclavelab/bundled/{name}" for name in tracked if name.startswith(bundled)}
    assert files_in(built) == wanted


def test_an_installed_package_looks_in_its_own_bundle(built):
    code = "from enclavelab.core.installation import bundled_folder; print(bundled_folder())"
    said = subprocess.check_output([sys.executable, "-Bc", code], cwd=built, text=True)
    assert Path(said.strip()) == built.resolve() / "enclavelab/bundled"


def test_every_imported_library_is_declared():
    texts = [*PROJECT["dependencies"], *EXTRAS["cluster"], *EXTRAS["report"]]
    declared = {canonicalize_name(Requirement(text).name) for text in texts}
    imported = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    libraries = {name.partition(".")[0] for name in imported} - {*sys.stdlib_module_names}
    owners = packages_distributions()
    used = {canonicalize_name(owners[name][0]) for name in libraries - {"enclavelab"}}
    assert used - declared == set()


def test_all_brings_every_extra():
    (requirement,) = EXTRAS["all"]
    assert Requirement(requirement).extras == EXTRAS.keys() - {"all", "dev"}


def test_the_lock_file_meets_every_requirement():
    pins = re.findall(r"^(\S+)==(\S+)$", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    locked = {canonicalize_name(name): version for name, version in pins}
    for texts in (PROJECT["dependencies"], *EXTRAS.values()):
        for requirement in map(Requirement, texts):
            if requirement.name != "enclavelab":
                assert locked[canonicalize_name(requirement.name)] in requirement.specifier
