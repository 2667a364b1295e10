"""Finding instructions that run in the SDK's simulation and fault in a real enclave."""

import re
from collections.abc import Collection
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.units import first_few

# Intel's Software Developer's Manual, volume 3D, "Illegal Instructions Inside an Enclave", as
# objdump spells them. RDTSC and RDTSCP are legal from SGX2 on, but the port must run on SGX1.
_ILLEGAL = re.compile(
    r"cpuid|getsec|rdpmc|rdtscp?|sgdt|sidt|sldt|str|vmcall|vmfunc|syscall|sysenter|int|into|lar"
    r"|verr|verw|l[defgs]s|(in|out)(s?[bwl]?)|(iret|lcall|ljmp|lret)[wlq]?"
)
_FUNCTION = re.compile(r"[0-9a-f]+ <(.+)>:")
_INSTRUCTION = re.compile(r"\s*[0-9a-f]+:\t(?:(?:rep\w*|lock|data16|rex\S*) )*(\w+)")


def illegal_instructions(disassembly: str, exempt: Collection[str] = ()) -> list[tuple[str, str]]:
    """Each function and instruction, once, from `objdump -d --no-show-raw-insn`."""
    function, found = "", []
    for line in disassembly.splitlines():
        if start := _FUNCTION.match(line):
            function = start[1]
        elif (code := _INSTRUCTION.match(line)) and _ILLEGAL.fullmatch(code[1]):
            found.append((function, code[1].upper()))
    return [each for each in dict.fromkeys(found) if each[0] not in exempt]


def check_image(folder: Path) -> None:
    """Refuse a build with such an instruction, unless it is in a function of the SDK's own."""
    symbols = (folder / "sdk.symbols").read_text().splitlines()
    exempt = {line.partition(" ")[0] for line in symbols}
    found = illegal_instructions((folder / "enclave.listing").read_text(), exempt)
    if found:
        places = first_few([f"{code} in {function}" for function, code in found])
        raise BadInput(
            f"The enclave would fault on SGX hardware: {places}.",
            "Make it an OCALL, or fix the processor features that it asks for at compile time.",
        )
