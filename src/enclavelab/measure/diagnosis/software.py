"""The runtimes, backends, load generators and servers that are installed."""

import os
import re
import shutil
from functools import partial

from enclavelab.core.errors import BadInput
from enclavelab.core.files import scratch_path
from enclavelab.core.programs import SYSTEM_PATH
from enclavelab.jobs import Job, Launch, Target, run_job
from enclavelab.jobs.loads.reader import generators
from enclavelab.measure.backends.registry import backend_names, open_backend
from enclavelab.measure.diagnosis.trials import Found, TrialCheck
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.processes.copies.copy import throwaway_copy
from enclavelab.profiles.recording import record
from enclavelab.results.diagnosis import Check, Group
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.launching.base import RealRuntime
from enclavelab.runtimes.launching.tools import run_tool
from enclavelab.runtimes.registry import all_runtimes

_SERVERS = ("redis-server", "memcached", "nginx", "lighttpd", "sqlite3")
_DEBIAN_PACKAGES = {
    "ab": "apache2-utils",
    "memcaslap": "libmemcached-tools",
    "redis-benchmark": "redis-tools",
    "skopeo": "skopeo",
    "wrk": "wrk",
    **{server: server for server in _SERVERS},
}
_SOURCES = {
    "memtier_benchmark": "Build it from https://github.com/RedisLabs/memtier_benchmark.",
    "ycsb": "Get it from https://github.com/brianfrankcooper/YCSB.",
}
_QUIET = Launch(output="capture")
_EMPTY_JOB = Job(target=Target(command=["/bin/true"]))


def software_trials() -> list[TrialCheck]:
    default, runtimes = resolve_settings(), [each for each in all_runtimes() if each.programs]
    return [
        TrialCheck("machine", "recording", _record),
        TrialCheck("machine", "throw-away copies", _copy),
        *(TrialCheck("runtimes", each.title, partial(_runtime, each)) for each in runtimes),
        *(
            TrialCheck("backends", name, partial(_backend, name, default))
            for name in backend_names()
        ),
    ]


def program_checks() -> list[Check]:
    return [
        _fetcher(),
        *(_program("loads", generator.name, generator.programs) for generator in generators()),
        *(_program("servers", server, (server,)) for server in _SERVERS),
    ]


def _record() -> Found:
    """A sandbox can forbid what a kernel's version promises, so only a recording tells."""
    with scratch_path() as path:
        record(_EMPTY_JOB, path, launch=_QUIET)
    return Found("Syscall User Dispatch and a constant TSC: a trial recording worked")


def _copy() -> Found:
    with throwaway_copy():
        run_job(_EMPTY_JOB, _QUIET)
    return Found("a run that you did not ask for can be kept from your files")


def _runtime(runtime: Runtime) -> Found:
    path = next(filter(None, map(shutil.which, runtime.programs)), None)
    if path is None:
        raise BadInput("Not on your PATH.", runtime.install)
    said = run_tool([path, "--version"], fix="Install it again.") if runtime.tells_version else ""
    version = re.search(r"\d+\.\d+[\w.~+-]*", said)
    return Found(path, version[0] if version else None)


def _backend(name: str, settings: Settings) -> Found:
    backend = open_backend(name, settings, launch=_QUIET)
    if isinstance(backend, RealRuntime):
        enclave = "" if backend.uses_enclave else "; it uses no enclave"
        return Found(f"passed its checks, but was not run{enclave}")
    with backend.session(_EMPTY_JOB) as session:
        run_job(_EMPTY_JOB, session.launch)
    return Found("a trial run worked")


def _fetcher() -> Check:
    check = _program("images", "skopeo", ("skopeo",))
    needed = f"{check.detail} Only a registry and Podman's store need it."
    return check if check.ok else check.model_copy(update={"detail": needed})


def _program(group: Group, name: str, programs: tuple[str, ...]) -> Check:
    package = _DEBIAN_PACKAGES.get(name)
    check = partial(Check, group=group, name=name, package=package)
    for program in programs:
        if path := shutil.which(program):
            return check(ok=True, detail=path)
        if path := shutil.which(program, path=SYSTEM_PATH):
            fix = f"Give its full path, or add {os.path.dirname(path)} to your PATH."
            return check(ok=True, detail=f"{path}, which is not on your PATH.", fix=fix)
    fix = f"sudo apt install {package}" if package else _SOURCES.get(name, "Install it.")
    return check(ok=False, detail="Not on your PATH.", fix=fix)
