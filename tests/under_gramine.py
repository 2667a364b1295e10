"""Six real programs, and running each from its generated manifest under gramine-direct."""

import contextlib
import re
import shutil
import subprocess
import threading
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jinja2
import psutil
import pytest

import programs
import servers
from enclavelab.jobs import Job, Launch, run_job
from enclavelab.platforms import resolve_settings
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.results.configuration import Configuration
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data.encrypting import encrypt
from support import ENCLAVELAB, find_free_port, need

PROGRAMS = ("redis", "memcached", "nginx", "lighttpd", "sqlite3", "python")
SETTINGS = resolve_settings(cores=2)
_INSERT = "insert into t values(randomblob(900));"
_SCRIPT = """#!/usr/bin/python3 -S
import json, os, threading
def work(n):
    for _ in range(ROUNDS):
        with open(f"made/{n}.tmp", "w") as file:
            json.dump(open("input.txt").read(), file)
        os.rename(f"made/{n}.tmp", f"made/{n}")
os.mkdir("made")
threads = [threading.Thread(target=work, args=(n,)) for n in range(1)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print("read back", json.load(open("made/0")))
"""
HAS_GRAMINE = bool(shutil.which("gramine-direct") and shutil.which("gramine-sgx-pf-crypt"))
needs_gramine = pytest.mark.skipif(
    not HAS_GRAMINE, reason="gramine-direct and gramine-sgx-pf-crypt are not on PATH"
)


def shell(folder: Path, script: str) -> Profile:
    """The profile of a script. It is kept beside `folder`."""
    job = Job(target={"command": ["sh", "-c", script], "cwd": str(folder)})
    return record(job, Path(f"{folder}.{len(script)}.profile"))


def rendered(text: str, **gramine: object) -> dict:
    """A template as gramine-manifest would render it, given what it knows of Gramine."""
    template = jinja2.Template(text, undefined=jinja2.StrictUndefined)
    known = {"runtimedir": lambda: Path("/nonexistent"), **gramine}
    return tomllib.loads(template.render(gramine=known))


def job_for(name: str, folder: Path, rounds: int = 200) -> Job:
    """A batch job inserts a row, or replaces a file, `rounds` times."""
    if name == "nginx":
        # Its port opens before its workers have started, so wait for their answers.
        job = servers.nginx(folder, find_free_port())
        prepare = [need("ab", "apache2-utils"), "-q", "-n", "50", servers.URL]
        return job.model_copy(update={"load": job.load.model_copy(update={"prepare": prepare})})
    if name in servers.SERVERS:
        return servers.SERVERS[name](folder, find_free_port())
    if name == "sqlite3":
        sql = f"create table t(a); {_INSERT * rounds} select 'rows', count(*) from t"
        command = [need("sqlite3", "sqlite3"), "made.db", sql]
    else:
        need("/usr/bin/python3", "python3")
        (folder / "input.txt").write_text("the input")
        (folder / "job.py").write_text(_SCRIPT.replace("ROUNDS", str(rounds)))
        (folder / "job.py").chmod(0o755)
        command = ["./job.py"]
    return Job(target={"command": command, "cwd": str(folder), "timeout": 60})


def prepared(job: Job, folder: Path) -> tuple[Profile, Configuration]:
    """Record, remove what the recording made, configure, encrypt and render."""
    profile = record(job, folder / "app.profile", launch=Launch(output="capture"))
    for file in profile.files:
        if file.created and Path(file.path).is_relative_to(folder) and Path(file.path).is_file():
            Path(file.path).unlink()
    if (folder / "made").is_dir():
        (folder / "made").rmdir()
    configuration = configure("gramine", profile, SETTINGS, folder / "out")
    if ["enclavelab", "encrypt", "app"] in configuration.next_commands:
        encrypt(folder / "out/app")
    _render(folder)
    return profile, configuration


def follow(configuration: Configuration, steps: slice = slice(None), **options) -> str:
    """Run the printed commands, each of which must succeed. Returns what the last one printed."""
    for command in configuration.next_commands[steps]:
        words = [*ENCLAVELAB, *command[1:]] if command[0] == "enclavelab" else command
        done = subprocess.run(
            words, cwd=configuration.directory, capture_output=True, timeout=200, **options
        )
        assert done.returncode == 0, (command, done.stdout, done.stderr)
    return done.stdout.decode(errors="surrogateescape")


def contents(folder: Path) -> dict[str, tuple[int, bytes | None]]:
    """The mode of all that is below `folder`, with each file's bytes."""
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            path.read_bytes() if path.is_file() else None,
        )
        for path in folder.rglob("*")
    }


def copy_of(path: Path, out: Path, kind: str = "encrypted/files") -> Path:
    return Path(f"{out}/app.{kind}{path}")


def _render(folder: Path) -> None:
    render = ["gramine-manifest", "-Ddirect=1", "app.manifest.template", "app.manifest"]
    subprocess.run(render, cwd=folder / "out", check=True, timeout=120)


def launch(folder: Path, wrapper: Sequence[str] = ()) -> Launch:
    """The manifest holds the arguments, so the shell drops the job's."""
    words = " ".join([*wrapper, "gramine-direct"])
    return Launch(prefix=["sh", "-c", f'exec {words} "$0"', f"{folder}/out/app"], output="capture")


def reported_sizes(job: Job, folder: Path) -> tuple[int, int]:
    """Run a prepared job. Of any one process: Gramine's VmPeak in bytes, and its host threads.

    Only the program can read VmPeak, so the manifest gains a library that prints it at exit.
    The threads are sampled, and include Gramine's helpers, which take slots too.
    """
    library = programs.build("libpeak", folder / "out")
    template = folder / "out/app.manifest.template"
    text = 'loader.env.LD_PRELOAD = "/libpeak"\n' + template.read_text()
    for key, entry in (
        ("fs.mounts", f'{{ path = "/libpeak", uri = "file:{library}" }}'),
        ("sgx.trusted_files", f'"file:{library}"'),
    ):
        text = text.replace(f"\n{key} = [", f"\n{key} = [{entry},")
    template.write_text(text)
    _render(folder)
    targets, counts, done = [], {0}, threading.Event()

    def sample() -> None:
        while not done.wait(0.002):
            with contextlib.suppress(psutil.Error):
                for first in [psutil.Process(target.pid) for target in targets]:
                    tree = [first, *first.children(recursive=True)]
                    counts.update(process.num_threads() for process in tree)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        printed = folder / "out/printed"
        run_job(job, replace(launch(folder, [f">>{printed} 2>&1"]), watch_process=targets.append))
    finally:
        done.set()
        sampler.join()
    peaks = re.findall(r"VmPeak:\s*(\d+) kB", printed.read_text())
    return max(map(int, peaks)) * 1024, max(counts)
