"""Six real programs, and running each from its generated manifest under gramine-direct."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import servers
from enclavelab.configure import Configuration, configure
from enclavelab.jobs import Job, Launch
from enclavelab.platforms import resolve_settings
from enclavelab.profiles import Profile
from enclavelab.recording import record
from support import find_free_port, need

PROGRAMS = ("redis", "memcached", "nginx", "lighttpd", "sqlite3", "python")
SETTINGS = resolve_settings(cores=2)
_SQL = "create table t(a);" + "insert into t values(randomblob(900));" * 200
_SCRIPT = """#!/usr/bin/python3 -S
import json, os, threading
def work(n):
    for _ in range(300):
        with open(f"made/{n}.tmp", "w") as file:
            json.dump(open("input.txt").read(), file)
        os.rename(f"made/{n}.tmp", f"made/{n}")
os.mkdir("made")
threads = [threading.Thread(target=work, args=(n,)) for n in range(1)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print("read back", json.load(open("made/0")))
"""


def job_for(name: str, folder: Path) -> Job:
    if name == "nginx":
        # Its port opens before its workers have started, so wait for their answers.
        job = servers.nginx(folder, find_free_port())
        prepare = [need("ab", "apache2-utils"), "-q", "-n", "50", servers.URL]
        return job.model_copy(update={"load": job.load.model_copy(update={"prepare": prepare})})
    if name in servers.SERVERS:
        return servers.SERVERS[name](folder, find_free_port())
    if name == "sqlite3":
        command = [need("sqlite3", "sqlite3"), "made.db", _SQL + "select 'rows', count(*) from t"]
    else:
        need("/usr/bin/python3", "python3")
        (folder / "input.txt").write_text("the input")
        (folder / "job.py").write_text(_SCRIPT)
        (folder / "job.py").chmod(0o755)
        command = ["./job.py"]
    return Job(target={"command": command, "cwd": str(folder), "timeout": 60})


def prepared(job: Job, folder: Path) -> tuple[Profile, Configuration]:
    """Record, remove what the recording made, configure and render."""
    profile = record(job, folder / "app.profile", launch=Launch(output="capture"))
    for file in profile.files:
        if file.created and Path(file.path).is_relative_to(folder) and Path(file.path).is_file():
            Path(file.path).unlink()
    if (folder / "made").is_dir():
        (folder / "made").rmdir()
    configuration = configure("gramine", profile, SETTINGS, folder / "out")
    render = ["gramine-manifest", "-Ddirect=1", "app.manifest.template", "app.manifest"]
    subprocess.run(render, cwd=folder / "out", check=True)
    return profile, configuration


def launch(folder: Path, wrapper: Sequence[str] = ()) -> Launch:
    """The manifest holds the arguments, so the shell drops the job's."""
    words = " ".join([*wrapper, "gramine-direct"])
    return Launch(prefix=["sh", "-c", f'exec {words} "$0"', f"{folder}/out/app"], output="capture")
