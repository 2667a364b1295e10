"""A released name of `jobs.fields`, kept for the code that imports it from here."""

from enclavelab.jobs.fields import spelled

__all__ = ["spelled"]
