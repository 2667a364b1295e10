"""The paper's three servers under its loads.

Where a load generator is not installed, the built-in client takes its place and the screen says so.
A server that is not installed leaves its claims untested.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Load
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.servers import Traffic, server_job
from enclavelab.research.suite.workload import Unavailable, installed


class Setup(NamedTuple):
    server: str
    threads: int
    """The paper gives none, so these are the servers' own defaults."""
    generator: str
    """With the paper's threads and connections."""
    stand_in: Callable[[int], Traffic]
    """The generator's default mix, for the built-in client, given the seconds to run for."""


_SETUPS = {
    "memcached": Setup(
        "memcached",
        4,
        "memcaslap -s {host}:{port} -T 16 -c 512 -t SECONDSs",
        lambda seconds: Traffic(20_000 * seconds, 512, 1024, reads=0.9, skew=0),
    ),
    # A thread serves one connection until it closes, so more than 25 would go unanswered.
    "Apache": Setup(
        "apache",
        25,
        "wrk -t 8 -c 24 -d SECONDSs --timeout 30s http://{host}:{port}/index.html",
        lambda seconds: Traffic(10_000 * seconds, 24),
    ),
    "redis": Setup(
        "redis",
        1,
        "memtier_benchmark -s {host} -p {port} -t 16 -c 32 --test-time SECONDS --hide-histogram",
        lambda seconds: Traffic(20_000 * seconds, 512, 32, reads=10 / 11, skew=0),
    ),
}


def paper_job(program: str, folder: Path, seconds: int) -> tuple[Job, str]:
    """The job, and a sentence on its load."""
    setup = _SETUPS[program]
    job = server_job(setup.server, folder, setup.stand_in(seconds), threads=setup.threads)
    generator, *arguments = setup.generator.replace("SECONDS", str(seconds)).split()
    if not (job.load and (path := installed(generator))):
        return job, f"{program} was loaded by the built-in client, as {generator} is not installed."
    load = Load(command=[path, *arguments], prepare=job.load.prepare)
    return job.model_copy(update={"load": load}), f"{program} was loaded by {generator}."


def recorded(program: str, folder: Path, seconds: int) -> tuple[Profile, str]:
    try:
        job, note = paper_job(program, folder / program, seconds)
        return record(job, folder / f"{program}.profile"), note
    except (BadInput, JobFailed) as error:
        raise NoFigure(f"{program} could not be recorded: {error.cause}") from error
    except Unavailable as lack:
        raise NoFigure(f"{program} could not be recorded: {lack}.") from lack
