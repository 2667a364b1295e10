"""The program as it is: the baseline."""

from contextlib import AbstractContextManager, nullcontext

from enclavelab.jobs import Job
from enclavelab.runtimes.backend import Backend, Session


class NativeBackend(Backend):
    """Runs the job as it is, with no protection."""

    basis = "native"
    uses_settings = uses_enclave = False

    def session(self, job: Job) -> AbstractContextManager[Session]:
        return nullcontext(Session(self.launch))


BACKEND = NativeBackend
