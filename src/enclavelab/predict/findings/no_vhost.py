"""Much data passes the VM's network device, and the setting `vhost` is off.

Fix: turn vhost on, so that the host's kernel serves the device. The gain is that of `vhost=true`.
"""

from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding

ONLY_IN_A_VM = True

_VHOST = Change({"vhost": "true"})


def find(context: Context) -> Finding | None:
    if context.values["vhost"] or not context.matters(context.saving(context.added["copies"])):
        return None
    if not (gain := context.worthwhile(_VHOST)):
        return None
    return Finding(
        id="no-vhost",
        message="Without vhost, the guest's network traffic makes more exits.",
        fix="Have the host serve the network in its kernel: vhost=on for QEMU's tap device.",
        options=_VHOST.options(),
        gain=gain,
    )
