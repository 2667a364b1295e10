"""Profiles: what one native run did. The events stay in the file; this is the summary."""

from enclavelab.profiles.ecalls import ecall_library, ecall_problems
from enclavelab.profiles.opening import is_profile, open_profile, profile_errors, shared_files
from enclavelab.profiles.run import RecordedRun, StoreBypass
from enclavelab.profiles.summary import (
    EcallUse,
    FileUse,
    Gap,
    ProcessUse,
    Profile,
    RunTotals,
    SharedFile,
)

__all__ = [
    "EcallUse",
    "FileUse",
    "Gap",
    "ProcessUse",
    "Profile",
    "RecordedRun",
    "RunTotals",
    "SharedFile",
    "StoreBypass",
    "ecall_library",
    "ecall_problems",
    "is_profile",
    "open_profile",
    "profile_errors",
    "shared_files",
]
