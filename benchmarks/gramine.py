"""Predicted OCALLs, against the gramine-direct that is on PATH.

    .venv/bin/python benchmarks/gramine.py [PROGRAM...]

Host calls are counted with strace: a server's for each operation, a batch job's in all.
"""

import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import under_gramine
from enclavelab.jobs import Job, run_job
from enclavelab.predict import predict

# strace is slow.
LOAD_WORDS = {"20000": "3000"}
# The OCALLs that a host call is under SGX, where that is not one.
OCALLS = {"stat": 3} | dict.fromkeys(("mmap", "munmap", "mprotect", "madvise", "getsockname"), 0)
OCALLS |= dict.fromkeys(("rt_sigreturn", "rt_sigprocmask", "clock_gettime"), 0)


def host_calls(log: Path, start: float, end: float) -> int:
    """A call that the program made itself and Gramine trapped shows too, and is taken off."""
    calls: Counter[str] = Counter()
    for line in log.read_text(errors="replace").splitlines():
        _, when, rest = line.split(None, 2)
        if not start <= float(when) <= end:
            continue
        if trapped := re.search(r"si_syscall=__NR_(\w+)", rest):
            calls[trapped[1]] -= 1
        elif (call := re.match(r"(\w+)\(", rest)) and "</dev/urandom>" not in rest:
            calls["missing" if call[1] == "stat" and "ENOENT" in rest else call[1]] += 1
    return sum(count * OCALLS.get(name, 1) for name, count in calls.items() if count > 0)


def compare(name: str, folder: Path) -> str:
    job = under_gramine.job_for(name, folder)
    if job.load:
        words = [LOAD_WORDS.get(word, word) for word in job.load.command]
        job = Job.model_copy(job, update={"load": job.load.model_copy(update={"command": words})})
    profile, _ = under_gramine.prepared(job, folder)
    prediction = predict(profile, under_gramine.SETTINGS)
    strace = ["strace", "-D", "-f", "-y", "-ttt", "-e", "signal=SIGSYS", "-o", f"{folder}/log"]
    outcome = run_job(job, under_gramine.launch(folder, strace))
    ends = (outcome.window_start_ns, outcome.window_end_ns)
    start, end = (time.time() - time.monotonic() + ns / 1e9 for ns in ends)
    counted = host_calls(folder / "log", start, end) / (outcome.load.operations if job.load else 1)
    predicted = prediction.counts.ocalls / (prediction.operations or 1)
    return f"{name:10} {predicted:10.2f} {counted:10.2f} {predicted / counted - 1:+7.1%}"


if __name__ == "__main__":
    if not (shutil.which("gramine-direct") and shutil.which("strace")):
        sys.exit("This needs gramine-direct and strace on PATH.")
    print("program     predicted no-enclave   error")
    for program in sys.argv[1:] or under_gramine.PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch).chmod(0o777)
            print(compare(program, Path(scratch)), flush=True)
