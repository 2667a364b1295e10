"""What Port or Shim measured, as far as its text says.

Its two cases are derived from the points at which a port and a shim tie, and they are one fit. Of
the five papers, only this one and SGXGauge give slowdowns over a native run in figures.
"""

from functools import partial

from enclavelab.jobs import Job, Target
from enclavelab.platforms import SettingOptions
from enclavelab.research.suite.kernels import kernel_command
from validation.reproduction import Reproduction


def _kernel(name: str, **arguments: int | str) -> Job:
    return Job(target=Target(command=kernel_command(name, arguments)))


def _scan(loops: int) -> Reproduction:
    return Reproduction(
        f"port-or-shim-{loops}",
        partial(_kernel, "port/combined", outside_loops=loops),
        SettingOptions(platform="skylake"),
        1,
        differs="Our kernel of its Algorithm 4. The shim's time is derived from where a port ties.",
        setup=partial(_kernel, "port/combined", outside_loops=0, inside_loops=0),
        at_published_speed=True,
        in_view=True,
    )


REPRODUCTIONS = [_scan(loops) for loops in (1000, 2000)]

NOT_REPRODUCED = {
    "port-or-shim-ecalls": "It is the source of `skylake`'s `ecall_ns`, and would only repeat it."
}
