"""The memory in use does not fit in the EPC, so the kernel pages it in and out.

Fix: use a larger EPC, or smaller caches in the program. The gain is that of an EPC a tenth larger
than the working set and all else that shares the EPC.
"""

from math import ceil

from enclavelab.core.units import MIB, format_count, format_size
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.summary import ProcessUse
from enclavelab.results.finding import Finding

# The working set is sampled.
_MARGIN = 1.1


def find(context: Context) -> Finding | None:
    from_bill = context.saving(context.added["paging"])
    if not context.matters(from_bill):
        return None
    profile, epc_bytes = context.profile, context.values["epc_bytes"]
    used = profile.sizing.used_bytes
    copies, beside = (
        context.values["epc_replicas"],
        context.settings.epc_beside_bytes(profile.sizing),
    )
    enough_mib = ceil(max(copies * used + beside, epc_bytes) * _MARGIN / MIB)
    room = context.settings.epc_room_bytes(profile.sizing)
    shrink = f", or shrink the program's caches and pools to fit in {format_size(room)}"
    change = Change({"epc_bytes": f"{enough_mib}M"})
    largest = sorted(profile.processes, key=lambda process: -process.working_set_bytes)
    return Finding(
        id="epc-paging",
        message=f"The program uses {format_size(used)} and the EPC holds "
        f"{format_size(epc_bytes)}, of which {format_size(room)} is left for it. That "
        f"makes {format_count(context.bill.epc_faults)} EPC faults.",
        fix=f"Use a machine with {format_size(enough_mib * MIB)} of EPC or more"
        f"{shrink if room > 0 else ''}.",
        evidence=[context.of_process(each, _use(each)) for each in largest[:3]],
        places=context.places.of(cause="paging"),
        options=change.options(),
        gain=from_bill if context.serial else context.gain(change),
    )


def _use(process: ProcessUse) -> str:
    used, mapped = format_size(process.working_set_bytes), format_size(process.peak_mapped_bytes)
    return f"uses {used} of the {mapped} that it maps"
