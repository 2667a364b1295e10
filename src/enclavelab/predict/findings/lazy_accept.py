"""The run is the first to use much of its VM's memory, and so waits while each page is accepted.

It is reported only with the setting `fresh_guest`.

Fix: boot the guest with `accept_memory=eager`, which lengthens the boot. The gain is that of
`lazy_accept=false`.
"""

from enclavelab.core.units import format_size
from enclavelab.platforms.startup import boot_seconds
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding

ONLY_IN_A_VM = True

_AT_BOOT = Change({"lazy_accept": "false"})


def find(context: Context) -> Finding | None:
    if not context.matters(context.saving(context.added["allocation"])):
        return None
    if not (context.values["lazy_accept"] and (gain := context.worthwhile(_AT_BOOT))):
        return None
    used = context.profile.sizing.used_bytes
    before, after = (
        boot_seconds(each, used) for each in (context.settings, _AT_BOOT.apply(context.settings))
    )
    return Finding(
        id="lazy-accept",
        message="The guest accepts each page when it is first used, which slows the first run "
        "after a boot.",
        fix="Boot the guest's kernel with accept_memory=eager, which accepts all "
        f"{format_size(context.values['guest_bytes'])} (guest_bytes) as it starts.",
        evidence=[context.of_process(context.profile.processes[0], f"uses {format_size(used)}")],
        options=_AT_BOOT.options(),
        gain=gain.model_copy(update={"startup_seconds": gain.startup_seconds + before - after}),
    )
