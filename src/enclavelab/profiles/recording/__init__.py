"""Recording a job natively, under the interposer, into a profile."""

from enclavelab.profiles.recording.recorder import record

__all__ = ["record"]
