"""Reviewing a Gramine manifest or an Occlum.json, alone or against profiles."""

from enclavelab.configure.checking.reviewing import check, runtime_of

__all__ = ["check", "runtime_of"]
