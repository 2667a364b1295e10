"""Profiles: what one native run did. The events stay in the file; this is the summary."""

from enclavelab.profiles.opening import is_profile, open_profile, profile_errors
from enclavelab.profiles.run import Run, StoreBypass
from enclavelab.profiles.summary import FileUse, Gap, ProcessUse, Profile, Totals

__all__ = [
    "FileUse",
    "Gap",
    "ProcessUse",
    "Profile",
    "Run",
    "StoreBypass",
    "Totals",
    "is_profile",
    "open_profile",
    "profile_errors",
]
