"""Recording a job."""

from enclavelab.profiles.recording import record

__all__ = ["record"]
