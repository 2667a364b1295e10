"""Profiles: what one native run did. The events stay in the file; this is the summary."""

from enclavelab.profiles.ecalls import ecall_library, ecall_problems
from enclavelab.profiles.opening import is_profile, open_profile, profile_errors, shared_files
from enclavelab.profiles.run import Run, StoreBypass
from enclavelab.profiles.summary import (
    EcallUse,
    FileUse,
    Gap,
    ProcessUse,
    Profile,
    SharedFile,
    Totals,
)

__all__ = [
    "EcallUse",
    "FileUse",
    "Gap",
    "ProcessUse",
    "Profile",
    "Run",
    "SharedFile",
    "StoreBypass",
    "Totals",
    "ecall_library",
    "ecall_problems",
    "is_profile",
    "open_profile",
    "profile_errors",
    "shared_files",
]
