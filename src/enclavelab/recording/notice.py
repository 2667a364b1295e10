"""What `record` says when it is done."""

import shlex

from enclavelab.core.units import format_count, format_seconds, format_size
from enclavelab.profiles import Profile


def notice(profile: Profile) -> str:
    totals, path = profile.totals, shlex.quote(str(profile.path))
    lines = [
        f"Recorded {format_count(totals.syscalls)} syscalls in "
        f"{format_seconds(profile.run.seconds)} (native) to {path}, "
        f"{format_size(profile.path.stat().st_size)}.",
        *(f"Incomplete: {note}" for note in profile.gap_notes()),
        *profile.run.warnings,
        f"Next: enclavelab predict --profile {path}",
    ]
    return "\n".join(lines)
