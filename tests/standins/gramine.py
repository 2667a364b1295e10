"""What the stand-ins for Gramine 1.9's tools share. The messages are Gramine's own.

A launcher's file name picks the loader. Files beside STANDIN_LOG change what it stands for:
`gramine-version` holds a version.
"""

import hashlib
import json
import os
import signal
import sys
import tomllib
from pathlib import Path

LOG = Path(os.environ["STANDIN_LOG"])
ENCRYPTED = b"GRAFS_PF"


def note():
    with LOG.open("a") as log:
        print(json.dumps([Path(sys.argv[0]).name, *sys.argv[1:]]), file=log)


def say(text):
    os.write(2, f"{text}\n".encode())


def digest(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def launch(sgx):
    if sys.argv[1] == "--version":
        chosen = LOG.with_name("gramine-version")
        print(f"Gramine {chosen.read_text() if chosen.exists() else '1.9'} (stand-in)")
        return
    note()
    if "1" in (os.environ.get("GDB"), os.environ.get("PERF")):
        sys.exit("the launcher would have started gdb or perf")
    app, *arguments = sys.argv[1:]
    path = Path(app + (".manifest.sgx" if sgx else ".manifest"))
    manifest = tomllib.loads(path.read_text())
    loader, keys = manifest["loader"], manifest["sgx"]
    if sgx:
        say("Gramine is starting. Parsing TOML manifest file, this may take some time...")
        if Path(f"{app}.sig").read_text() != digest(path):
            sys.exit("error: Initializing enclave failed: Operation not permitted (EPERM)")
        if keys.get("enable_stats") and b"non-debug" in LOG.with_name("loader").read_bytes():
            sys.exit("'sgx.enable_stats = true' is specified in non-debug mode, this is disallowed")
        if keys["max_threads"] < 4:
            sys.exit("error: There are no available TCS pages left for a new thread.")
    for entry in keys["trusted_files"]:
        if digest(name := entry["uri"].removeprefix("file:")) != entry["sha256"]:
            sys.exit(f"Hash of trusted file '{name}' does not match with the reference hash")
    if arguments and not loader.get("insecure__use_cmdline_argv"):
        sys.exit("error: argv handling wasn't configured in the manifest, but cmdline arguments")
    entrypoint = manifest["libos"]["entrypoint"]
    mounts = {mount["path"]: mount.get("uri", "") for mount in manifest["fs"]["mounts"]}
    program = os.path.abspath(mounts.get(entrypoint, entrypoint).removeprefix("file:"))
    env = dict(os.environ) if loader.get("insecure__use_host_env") else {}
    for name, text in loader.get("env", {}).items():
        if isinstance(text, str):
            env[name] = text
        elif text.get("passthrough") and name in os.environ:
            env[name] = os.environ[name]
    os.chdir(manifest["fs"].get("start_dir", "."))
    _run(program, loader.get("argv", [entrypoint, *arguments]), env, keys.get("enable_stats"))


def _run(program, argv, env, statistics):
    if statistics:
        signal.signal(signal.SIGUSR1, lambda *_: _print_statistics(1000))
    if not (pid := statistics and os.fork()):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.dup2(1, 2)
        os.execve(program, argv, env)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    _print_statistics(70)
    sys.exit(status)


def _print_statistics(exits):
    say(
        f"----- Total SGX stats for process {os.getpid()} -----\n"
        f"  # of EENTERs:        {exits + 1}\n"
        f"  # of EEXITs:         {exits}\n"
        "  # of AEXs:           5\n"
        "  # of sync signals:   3\n"
        "  # of async signals:  0"
    )
