"""Profiles: what one native run did. The events stay in the file; this is the summary."""

from enclavelab.profiles.ecalls import ecall_problems
from enclavelab.profiles.opening import is_profile, open_profile
from enclavelab.profiles.run import RecordedRun
from enclavelab.profiles.summary import Profile

__all__ = ["Profile", "RecordedRun", "ecall_problems", "is_profile", "open_profile"]
