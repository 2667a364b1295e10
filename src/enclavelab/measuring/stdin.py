"""Giving every run of a batch job the same input."""

from enclavelab.jobs.inputs import with_repeatable_input

__all__ = ["with_repeatable_input"]
