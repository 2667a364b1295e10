"""The job file that a profile came from. Only that has the values of the job's variables."""

import os
from contextlib import suppress
from typing import Self

from pydantic import BaseModel, ConfigDict

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, read_job


class JobFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    path: str
    options: list[str]
    """Those that overrode it, with their secrets masked."""
    stamp: tuple[int, int]
    """Its size and time. A digest would let whoever has the profile guess a password in it."""

    @classmethod
    def of(cls, job: Job) -> Self | None:
        if job.source and job.options is not None and (stamp := _stamp(str(job.source))):
            with suppress(UnicodeError):
                "".join([str(job.source), *job.options]).encode()  # JSON holds only UTF-8
                return cls(path=str(job.source), options=list(job.options), stamp=stamp)
        return None

    @property
    def is_unchanged(self) -> bool:
        return _stamp(self.path) == self.stamp

    def variables(self, port: int | None) -> tuple[dict[str, str], dict[str, str]]:
        """Those of `target.env`, and of the parameters. Nothing is built or filled in for them."""
        with suppress(BadInput):
            if self.is_unchanged:
                job = read_job(self.path)
                job = job.model_copy(
                    update={"target": job.target.model_copy(update={"port": port})}
                )
                return job.plain_variables(), job.parameter_variables()
        return {}, {}


def _stamp(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None
