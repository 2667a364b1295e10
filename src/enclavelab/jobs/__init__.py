"""Jobs: a target command with an optional load and parameters, and how to run one."""

from enclavelab.jobs.job import Job
from enclavelab.jobs.launch import Launch, Outcome, Progress
from enclavelab.jobs.programs import Load, Target
from enclavelab.jobs.reading import read_job
from enclavelab.jobs.runner import run_job
from enclavelab.jobs.server import serve

__all__ = ["Job", "Launch", "Load", "Outcome", "Progress", "Target", "read_job", "run_job", "serve"]
