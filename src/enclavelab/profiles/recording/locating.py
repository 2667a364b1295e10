"""Where this machine has a recorded job's files, once the job has ended."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from enclavelab.jobs import Job, Launch
from enclavelab.processes.copies.copy import in_place


@contextmanager
def locating(job: Job, launch: Launch) -> Iterator[tuple[Launch, Callable[[str], str] | None]]:
    """Yield how to launch `job`, and what finds its paths here if it runs in an image or on a copy.

    What a job writes there is thrown away as it ends, so its perf maps are set aside.
    """
    root = job.root()
    if not (root.is_image or (launch.on_copy and not in_place())):
        yield launch, None
        return
    maps = os.path.join(tempfile.gettempdir(), f"enclavelab-maps-{os.urandom(8).hex()}")

    def locate(path: str) -> str:
        folder, name = os.path.split(path)
        kept = os.path.join(maps, name)
        return kept if folder == "/tmp" and os.path.isfile(kept) else root.host(path)

    try:
        yield replace(launch, perf_maps=maps), locate
    finally:
        shutil.rmtree(maps, ignore_errors=True)
